//! The commands that print a tally.

use std::io::Write;

use anyhow::Result;

use super::Setup;
use super::survey::{PATIENCE, Survey, tell};
use crate::model::calendar::Zone;
use crate::present::standing;
use crate::report::bill::Bill;
use crate::report::groups::{self, Subject};
use crate::report::{self, Format, Report};
use crate::tally::By;
use crate::tally::meter::Scope;

/// Runs a report on the sessions that the flags' dates can select.
pub fn print(setup: &Setup, write: impl FnOnce(Report) -> Result<()>) -> Result<()> {
    print_from(Survey::take(&setup.settings)?, setup, write)
}

pub fn grouped(setup: &Setup, subject: Subject, out: &mut dyn Write) -> Result<()> {
    setup.shaping.check_split(subject)?;
    let settings = &setup.settings;
    let mut survey = match subject {
        Subject::By(_) => Survey::take(settings)?,
        // Where a block starts depends on all that came before it.
        Subject::Blocks | Subject::OpenBlock => Survey::of(settings, Scope::everything(), PATIENCE)?,
    };
    if matches!(subject, Subject::By(By::Session) | Subject::Blocks | Subject::OpenBlock) {
        survey.add_states(&mut settings.presence());
    }
    print_from(survey, setup, |report| groups::write(report, subject, &settings.subscriptions, out))
}

pub fn reconcile(mut setup: Setup, bill: &Bill, out: &mut dyn Write) -> Result<()> {
    setup.settings.zone = Zone::utc();
    print(&setup, |report| Ok(report::reconcile::write(report, bill, out)?))
}

fn print_from(survey: Survey, setup: &Setup, write: impl FnOnce(Report) -> Result<()>) -> Result<()> {
    let options = setup.shaping.options();
    let report = survey.report(setup.shaping.format(), &options);
    tell_why_short(report, setup);
    write(report)?;
    survey.leave();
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
