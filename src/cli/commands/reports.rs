//! The commands that print a tally.

use std::io::Write;

use anyhow::{Result, bail};

use super::Setup;
use super::loaded::{Loaded, PATIENCE, tell};
use crate::cli::settings::Settings;
use crate::cli::shaping::Shaping;
use crate::meter::Scope;
use crate::meter::digest::Distinctions;
use crate::model::calendar::{DAY_MS, Period, Timestamp, Zone};
use crate::model::misuse::Misuse;
use crate::present::currency::Currency;
use crate::present::standing;
use crate::report::bill::Bill;
use crate::report::groups::{self, Subject};
use crate::report::profile::Rows;
use crate::report::{self, Format, Report};
use crate::tally::profile::LOOKBACK_MS;
use crate::tally::query::By;
use crate::tally::query::compare::Comparison;
use crate::tally::query::filter::Filter;

/// Runs a report on the sessions that the flags' dates can select.
pub fn print(setup: &Setup, write: impl FnOnce(Report) -> Result<()>) -> Result<()> {
    print_from(Loaded::for_dates(&setup.settings)?, setup, None, write)
}

pub fn grouped(setup: &Setup, subject: Subject, out: &mut dyn Write) -> Result<()> {
    setup.shaping.check_split(subject)?;
    write_groups(setup, subject, out)
}

fn write_groups(setup: &Setup, subject: Subject, out: &mut dyn Write) -> Result<()> {
    let settings = &setup.settings;
    let now = Timestamp::now();
    let comparison = setup.shaping.compare.then(|| comparison(settings, subject, now)).transpose()?;
    let filter = settings.filter(settings.zone.day(now));
    let scope = match subject {
        Subject::By(by) => {
            let scope = settings.scope_with(filter.window, comparison);
            // A share of a fee depends on all use in its billing period.
            let margin_ms = if settings.subscriptions.is_empty() { 0 } else { 32 * DAY_MS };
            let (first, last) = (scope.span.start().plus(-margin_ms), scope.span.end().plus(margin_ms));
            let span = first.max(Timestamp::MIN)..=last.min(Timestamp::MAX);
            Scope { digest: distinctions(setup, by, &filter), span, ..scope }
        }
        // Where a block starts depends on all that came before it.
        Subject::Blocks | Subject::OpenBlock | Subject::Limits => Scope::everything(),
    };
    let mut loaded = Loaded::of(settings, scope, PATIENCE)?;
    if matches!(subject, Subject::By(By::Session) | Subject::Blocks | Subject::OpenBlock) {
        loaded.add_states(&mut settings.presence());
    }
    print_from(loaded, setup, comparison, |report| groups::write(report, subject, &settings.subscriptions, out))
}

/// What a report tells apart, unless it needs single sessions or messages.
fn distinctions(Setup { settings, shaping, .. }: &Setup, by: By, filter: &Filter) -> Option<Distinctions> {
    // Every flag is named, so that a new one does not compile until it is known to need neither.
    let Shaping {
        json: _,
        csv: _,
        markdown: _,
        columns: _,
        sort: _,
        reverse: _,
        last: _,
        text: _,
        by: _,
        breakdown: _,
        compare: false,
        price_as: None,
    } = shaping
    else {
        return None;
    };
    // A billing period can begin on any day.
    let billing = (!settings.subscriptions.is_empty()).then_some(By::Period(Period::Day));
    Distinctions::of(filter, [by].into_iter().chain(shaping.split()).chain(billing))
}

fn comparison(settings: &Settings, subject: Subject, now: Timestamp) -> Result<Comparison> {
    let rows = if let Subject::By(By::Period(period)) = subject { Some(period) } else { None };
    let needs_dates = || Misuse("--compare needs a period to compare, such as --since this-week or --since 30d".into());
    Ok(Comparison::of(&settings.dates, rows, now, &settings.zone).ok_or_else(needs_dates)?)
}

pub fn profile(setup: &Setup, by_server: bool, opening: bool, out: &mut dyn Write) -> Result<()> {
    if let Some(by) = setup.shaping.split() {
        return write_groups(setup, Subject::By(by), out);
    }
    let (settings, now) = (&setup.settings, Timestamp::now());
    let comparison = setup.shaping.compare.then(|| comparison(settings, Subject::By(By::Agent), now)).transpose()?;
    let scope = settings.scope_with(settings.filter(settings.zone.day(now)).window, comparison);
    // Findings ask what was in use before the period, and what has been since.
    let first = scope.span.start().plus(-LOOKBACK_MS).max(Timestamp::MIN);
    let loaded = Loaded::of(settings, Scope { span: first..=Timestamp::MAX, ..scope }, PATIENCE)?;
    let rows = match (opening, by_server) {
        (true, _) => Rows::Opening,
        (false, true) => Rows::Servers,
        (false, false) => Rows::Sources,
    };
    print_from(loaded, setup, comparison, |report| report::profile::write(report, rows, out))
}

pub fn reconcile(mut setup: Setup, bill: &Bill, out: &mut dyn Write) -> Result<()> {
    setup.settings.zone = Zone::utc();
    if setup.settings.filter(Timestamp::now().utc_day()).window.has_times() {
        bail!(Misuse("a bill has whole days, so reconcile takes no time of day in --since or --until".into()));
    }
    // A bill is in dollars, and is compared as it stands.
    setup.settings.currency = Currency::Dollars;
    print(&setup, |report| report::reconcile::write(report, bill, out))
}

fn print_from(
    mut loaded: Loaded,
    setup: &Setup,
    comparison: Option<Comparison>,
    write: impl FnOnce(Report) -> Result<()>,
) -> Result<()> {
    setup.add_demo_limits(&mut loaded.snapshot);
    let options = setup.shaping.options(&loaded.meter.pricer.prices, setup.settings.currency, comparison)?;
    let report = loaded.report(setup.shaping.format(), &options);
    tell_why_short(report, setup);
    write(report)?;
    loaded.leave();
    Ok(())
}

/// Says why a report may be empty or short, where its format has no place for that.
fn tell_why_short(Report { snapshot, filter, format, .. }: Report, setup: &Setup) {
    let health = &snapshot.health;
    if health.is_empty && health.log_count == 0 && matches!(format, Format::Table(_)) {
        tell(&format!("no logs in {}; to see how it would look, add --demo", setup.settings.places().join(", ")));
    }
    filter.unknown_names(snapshot).iter().for_each(|sentence| tell(sentence));
    if let Some(left_out) = standing::left_out(health).filter(|_| format == Format::Csv) {
        tell(&format!("{left_out}; see `tallytop doctor`"));
    }
}
