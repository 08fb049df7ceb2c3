//! Runs what the command line asks for.

mod history;

use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use indicatif::{ProgressBar, ProgressStyle};

use crate::bill::Bill;
use crate::calendar::{Period, Timestamp, Zone};
use crate::cli::{Cli, Command, Flags, PricesAction};
use crate::collect::{Home, Source};
use crate::demo::Demo;
use crate::history::transfer::Disclose;
use crate::prices::update;
use crate::report::groups::{Grouped, Subject};
use crate::report::status::Hook;
use crate::report::{self, Format, Report};
use crate::settings::{Misuse, Settings};
use crate::tally::By;
use crate::tally::filter::Filter;
use crate::tally::snapshot::{Camera, Health, Snapshot};
use crate::tracker::Tracker;
use crate::{live, memory, text, tui};

/// How long to wait for another tallytop to finish writing history.
const PATIENCE: Duration = Duration::from_secs(10);
const LONG_READING_BYTES: u64 = 64 << 20;
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

pub fn run(cli: Cli, home: &Home) -> Result<()> {
    let (Cli { command, flags }, now) = (cli, Timestamp::now());
    check_format(command.as_ref(), &flags)?;
    if command.is_some() {
        // A report's own thread would only wait for the pool, so it joins it. Failing that, the default pool serves.
        let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    }
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    if let Some(Command::Completions { shell }) = command {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "tallytop", &mut script);
        return Ok(io::stdout().write_all(&script)?);
    }
    let demo = flags.demo.then(|| Demo::create(now)).transpose().context("cannot write the demo's logs")?;
    let mut settings = Settings::resolve(&flags, home, demo.as_ref().map(Demo::home), now)?;
    let can_be_live = !flags.json
        && !flags.csv
        && io::stdout().is_terminal()
        && home.variable("TERM").is_none_or(|term| term.as_os_str() != "dumb");
    match command {
        None if can_be_live => {
            memory::use_small_pages();
            let _writer = demo.map(Demo::keep_growing);
            return tui::run(&settings);
        }
        Some(Command::Import { file }) => history::import(&settings, &file)?,
        Some(Command::Forget { yes }) => history::forget(&settings, yes)?,
        Some(Command::Export { titles, paths }) => history::export(&settings, Disclose { titles, paths }, &mut out)?,
        Some(Command::Prices { action: Some(PricesAction::Update { from }), .. }) => {
            let count =
                update::update(from.as_deref().unwrap_or(update::DEFAULT_URL), &settings.prices_path, now.utc_day());
            let count = count.context("the prices stay as they were")?;
            tell(&format!(
                "{} now priced from {}",
                text::counted(count as u64, "model"),
                text::path(&settings.prices_path, &settings.home)
            ));
        }
        Some(Command::Reconcile { file, date_order, decimal }) => {
            let bill = Bill::read(&file, date_order, decimal)?;
            settings.zone = Zone::utc();
            Survey::take(&settings)?.report(&flags, |report| Ok(report::reconcile::write(report, &bill, &mut out)?))?;
        }
        Some(Command::Statusline) => {
            let (hook, mut survey) = (read_hook()?, Survey::take(&settings)?);
            history::keep_limits(&mut survey.tracker, hook.limits(now));
            writeln!(out, "{}", report::status::statusline(&survey.snapshot, &survey.filter, &hook))?;
            survey.leave();
        }
        command => print(command.unwrap_or(Command::Sessions), &flags, &settings, &mut out)?,
    }
    Ok(out.flush()?)
}

fn check_format(command: Option<&Command>, flags: &Flags) -> Result<()> {
    use Command::{Completions, Doctor, Export, Forget, Import, Status, Statusline};
    let is_no_report =
        matches!(command, Some(Completions { .. } | Doctor | Forget { .. } | Import { .. } | Status | Statusline));
    if is_no_report && (flags.json || flags.csv) || matches!(command, Some(Export { .. })) && flags.csv {
        bail!(Misuse("--json and --csv belong to reports, such as `tallytop messages --csv`".into()));
    }
    Ok(())
}

/// The commands that need nothing but the logs.
fn print(command: Command, flags: &Flags, settings: &Settings, out: &mut dyn Write) -> Result<()> {
    let mut survey = Survey::take(settings)?;
    let subject = match command {
        Command::Models => Subject::By(By::Model),
        Command::Projects { by_branch } => Subject::By(if by_branch { By::Branch } else { By::Project }),
        Command::Agents => Subject::By(By::Agent),
        Command::Daily => Subject::By(By::Period(Period::Day)),
        Command::Weekly => Subject::By(By::Period(Period::Week)),
        Command::Monthly => Subject::By(By::Period(Period::Month)),
        Command::Blocks { active } => Subject::Blocks { only_open: active },
        _ => Subject::By(By::Session),
    };
    match command {
        Command::Status => writeln!(out, "{}", report::status::status(&survey.snapshot, &survey.filter))?,
        Command::Doctor => {
            report::doctor::write(settings, &mut survey.tracker, &survey.snapshot, &survey.camera.prices, out)?
        }
        Command::Prices { name, .. } => {
            report::prices::write(
                survey.frame(flags),
                &survey.camera.prices,
                name.as_deref().or(flags.model.as_deref()),
                out,
            )?;
        }
        Command::Messages { dearest } => {
            survey.report(flags, |report| Ok(report::messages::write(report, dearest, out)?))?
        }
        Command::Audit => survey.report(flags, |report| Ok(report::audit::write(report, out)?))?,
        _ => survey.report(flags, |report| {
            Ok(Grouped { report, subject, breakdown: flags.breakdown, fees: &settings.subscriptions }.write(out)?)
        })?,
    }
    survey.leave();
    Ok(())
}

fn read_hook() -> Result<Hook> {
    if io::stdin().is_terminal() {
        bail!(Misuse(
            "statusline reads Claude Code's JSON on stdin; for a line of your own, use `tallytop status`".into()
        ));
    }
    let mut bytes = Vec::new();
    io::stdin().take(1 << 20).read_to_end(&mut bytes)?;
    Ok(Hook(
        serde_json::from_str(&crate::collect::json::decode(&bytes))
            .context("stdin is not Claude Code's status JSON")?,
    ))
}

/// A message for the user. It is dropped if nobody is listening.
pub fn tell(message: &str) {
    let lines: Vec<_> = message.trim_end().lines().map(text::clean).collect();
    let _ = writeln!(io::stderr(), "tallytop: {}", lines.join("\n"));
}

fn read_with_progress(tracker: &mut Tracker, unread: Vec<Source>) {
    let total_bytes = unread.iter().map(|source| tracker.unread_bytes(source)).sum();
    if total_bytes > LONG_READING_BYTES {
        memory::use_small_pages();
    }
    let (started, mut done_bytes, mut bar) = (Instant::now(), 0, None);
    tracker.read(unread, |bytes| {
        done_bytes += bytes;
        // The bar draws on stderr, and only if that is a terminal.
        if started.elapsed() > PROGRESS_DELAY && done_bytes < total_bytes {
            let style = || {
                ProgressStyle::with_template("reading logs {wide_bar} {bytes}/{total_bytes}")
                    .unwrap_or(ProgressStyle::default_bar())
            };
            bar.get_or_insert_with(|| ProgressBar::new(total_bytes).with_style(style())).set_position(done_bytes);
        }
    });
    bar.iter().for_each(ProgressBar::finish_and_clear);
}

/// History and the logs, brought up to date once.
struct Survey {
    tracker: Tracker,
    camera: Camera,
    snapshot: Snapshot,
    filter: Filter,
    places: Option<Vec<String>>,
}

impl Survey {
    fn take(settings: &Settings) -> Result<Self> {
        let (mut tracker, (mut camera, price_fault)) = (settings.tracker(PATIENCE), settings.camera()?);
        // Reading and saving can each bring in another process's work, which then has to be caught up with.
        for round in 0..3 {
            let unread = tracker.unread();
            if round > 0 && unread.is_empty() {
                break;
            }
            read_with_progress(&mut tracker, unread);
            tracker.save();
        }
        tracker.history_fault.iter().chain(&price_fault).for_each(|fault| tell(fault));
        let health = Health { price_fault, ..live::health(&tracker) };
        let snapshot = camera.snapshot(&mut tracker.ledger, Timestamp::now(), health);
        let filter = settings.filter(snapshot.zone.day(snapshot.taken_at));
        let places = (snapshot.sessions.is_empty() && snapshot.health.log_count == 0).then(|| settings.places());
        Ok(Self { tracker, camera, snapshot, filter, places })
    }

    fn frame(&self, flags: &Flags) -> Report<'_> {
        let width = || {
            io::stdout()
                .is_terminal()
                .then(crossterm::terminal::size)?
                .ok()
                .map(|size| size.0.into())
                .filter(|&width| width > 0)
        };
        let format = match flags {
            Flags { json: true, .. } => Format::Json,
            Flags { csv: true, .. } => Format::Csv,
            _ => Format::Table(width()),
        };
        Report { snapshot: &self.snapshot, filter: &self.filter, format }
    }

    /// Says first why a report may be empty or short.
    fn report(&self, flags: &Flags, write: impl FnOnce(Report) -> Result<()>) -> Result<()> {
        if let Some(places) = self.places.as_ref().filter(|_| !flags.json && !flags.csv) {
            tell(&format!("no logs in {}; to see how it would look, add --demo", places.join(", ")));
        }
        self.filter.unknown_names(&self.snapshot).iter().for_each(|sentence| tell(sentence));
        if let Some(left_out) = crate::columns::standing::left_out(&self.snapshot.health).filter(|_| flags.csv) {
            tell(&format!("{left_out}; see `tallytop doctor`"));
        }
        write(self.frame(flags))
    }

    /// The process is about to end, which frees everything far faster than dropping it would.
    fn leave(self) {
        std::mem::forget(self);
    }
}
