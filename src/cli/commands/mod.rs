//! Runs what the command line asks for.

mod export;
mod forget;
mod import;
mod status;
mod survey;

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use clap::CommandFactory;

use self::survey::Survey;
pub use self::survey::tell;
use crate::cli::flags::{Cli, Command, Flags, PricesAction};
use crate::cli::settings::{Misuse, Settings};
use crate::demo::Demo;
use crate::history::export::Disclose;
use crate::ingest::Home;
use crate::model::calendar::{Period, Timestamp, Zone};
use crate::model::text;
use crate::present::spell;
use crate::prices::update;
use crate::report;
use crate::report::bill::Bill;
use crate::report::groups::{Grouped, Subject};
use crate::system::memory;
use crate::tally::By;
use crate::tally::meter::Scope;
use crate::tui;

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
        Some(Command::Import { file }) => import::run(&settings, &file)?,
        Some(Command::Forget { yes }) => forget::run(&settings, yes)?,
        Some(Command::Export { titles, paths }) => export::run(&settings, Disclose { titles, paths }, &mut out)?,
        Some(Command::Prices { action: Some(PricesAction::Update { from }), .. }) => {
            let count =
                update::update(from.as_deref().unwrap_or(update::DEFAULT_URL), &settings.prices_path, now.utc_day());
            let count = count.context("the prices stay as they were")?;
            tell(&format!(
                "{} now priced from {}",
                spell::counted(count as u64, "model"),
                text::path(&settings.prices_path, &settings.home)
            ));
        }
        Some(Command::Reconcile { file, date_order, decimal }) => {
            let bill = Bill::read(&file, date_order, decimal)?;
            settings.zone = Zone::utc();
            let survey = Survey::take(&settings)?;
            survey.report(&flags, |report| Ok(report::reconcile::write(report, &bill, &mut out)?))?;
            survey.leave();
        }
        Some(Command::Status) => status::status(&settings, &mut out)?,
        Some(Command::Statusline) => status::statusline(&settings, &mut out)?,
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
    let mut survey = match command {
        Command::Blocks { .. } | Command::Doctor => Survey::of(settings, Scope::everything(), survey::PATIENCE)?,
        _ => Survey::take(settings)?,
    };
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
        Command::Doctor => {
            survey.tracker.history.read(|store| store.check())?;
            survey.look_again()?;
            report::doctor::write(settings, &mut survey.tracker, &survey.snapshot, &survey.meter.pricer.prices, out)?
        }
        Command::Prices { name, .. } => {
            report::prices::write(
                survey.frame(flags),
                &survey.meter.pricer.prices,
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
