//! Runs what the command line asks for.

mod doctor;
mod export;
mod follow;
mod forget;
mod import;
pub mod live;
mod loaded;
mod prices;
mod reports;
mod status;
mod wrapped_line;

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use clap::CommandFactory;

pub use self::loaded::tell;
use crate::cli::flags::{Cli, Command, Flags, PricesAction};
use crate::cli::settings::{Settings, config_path};
use crate::cli::shaping::Shaping;
use crate::demo::Demo;
use crate::history::export::Disclose;
use crate::ingest::Home;
use crate::model::calendar::{Period, Timestamp};
use crate::model::misuse::Misuse;
use crate::report;
use crate::report::bill::Bill;
use crate::report::groups::Subject;
use crate::tally::query::By;
use crate::tally::snapshot::Snapshot;

pub fn run(Cli { command, flags }: Cli, home: &Home) -> Result<()> {
    if command.is_none() && can_be_live(&flags, home) {
        return live::run(&flags, home);
    }
    let command = command.unwrap_or(Command::Sessions);
    if matches!(command, Command::Setup(_)) && (flags.demo || !flags.home.is_empty() || !flags.dir.is_empty()) {
        bail!(Misuse("setup changes your own settings, so it takes no --demo, --home or --dir".into()));
    }
    super::unused_flags::refuse(&command, &flags)?;
    // A report's own thread would only wait for the pool, so it joins it. Failing that, the default pool serves.
    let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
    dispatch(command, || Setup::resolve(&flags, home), home, &mut out)?;
    Ok(out.flush()?)
}

/// `setup` is left to each command, so that a mistake in the config stops only those that read it.
fn dispatch<'a>(
    command: Command,
    setup: impl Fn() -> Result<Setup<'a>>,
    home: &Home,
    out: &mut impl Write,
) -> Result<()> {
    let mut grouped = |subject| reports::grouped(&setup()?, subject, out);
    match command {
        Command::Sessions => grouped(Subject::By(By::Session)),
        Command::Models => grouped(Subject::By(By::Model)),
        Command::Projects { by_branch: false } => grouped(Subject::By(By::Project)),
        Command::Projects { by_branch: true } => grouped(Subject::By(By::Branch)),
        Command::Agents => grouped(Subject::By(By::Agent)),
        Command::Machines => grouped(Subject::By(By::Machine)),
        Command::Daily => grouped(Subject::By(By::Period(Period::Day))),
        Command::Weekly => grouped(Subject::By(By::Period(Period::Week))),
        Command::Monthly => grouped(Subject::By(By::Period(Period::Month))),
        Command::Blocks { active: false } => grouped(Subject::Blocks),
        Command::Blocks { active: true } => grouped(Subject::OpenBlock),
        Command::Limits => grouped(Subject::Limits),
        Command::Messages { costliest } => reports::print(&setup()?, |it| report::messages::write(it, costliest, out)),
        Command::Profile { by_server, opening } => reports::profile(&setup()?, by_server, opening, out),
        Command::Prompts { costliest } => reports::print(&setup()?, |it| report::prompts::write(it, costliest, out)),
        Command::Audit => reports::print(&setup()?, |it| report::audit::write(it, out)),
        Command::Reconcile { file, date_order, decimal } => {
            reports::reconcile(setup()?, &Bill::read(&file, date_order, decimal)?, out)
        }
        Command::Status(style) => status::status(&setup()?, &style, out),
        Command::Statusline { style, command } => match command.split_first() {
            Some((program, arguments)) => wrapped_line::run(program, arguments),
            None => status::statusline(&setup()?, &style, out),
        },
        Command::Setup(flags) => crate::cli::setup::run(flags, home, &config_path(home), out),
        Command::Export { titles, paths, following } if following.follow => {
            let setup = setup()?;
            follow::run(&setup.settings, Disclose { titles, paths }, following, setup.shaping.text)
        }
        Command::Export { titles, paths, .. } => export::run(&setup()?.settings, Disclose { titles, paths }, out),
        Command::Import { file } => import::run(&setup()?.settings, file.as_deref()),
        Command::Forget { yes } => forget::run(&setup()?.settings, yes),
        Command::Prices { name, action: None } => prices::show(&setup()?, name.as_deref(), out),
        Command::Prices { action: Some(PricesAction::Update { from }), .. } => {
            prices::update(&setup()?.settings, from.as_deref())
        }
        Command::Doctor => doctor::run(&setup()?.settings, home, out),
        Command::Completions { shell } => completions(shell, out),
    }
}

/// What a command starts from.
struct Setup<'a> {
    settings: Settings,
    shaping: &'a Shaping,
    /// Its logs last as long as it does.
    demo: Option<Demo>,
}

impl<'a> Setup<'a> {
    fn resolve(flags: &'a Flags, home: &Home) -> Result<Self> {
        let now = Timestamp::now();
        let demo = flags.demo.then(|| Demo::create(now)).transpose().context("cannot write the demo's logs")?;
        let settings = Settings::resolve(flags, home, demo.as_ref().map(Demo::home), now)?;
        Ok(Self { settings, shaping: &flags.shaping, demo })
    }

    /// No log can hold them.
    fn add_demo_limits(&self, snapshot: &mut Snapshot) {
        self.demo.iter().for_each(|demo| demo.allowances().add_to(snapshot, snapshot.taken_at));
    }
}

fn can_be_live(flags: &Flags, home: &Home) -> bool {
    !flags.shaping.asks_for_report()
        && io::stdout().is_terminal()
        && home.variable("TERM").is_none_or(|term| term.as_os_str() != "dumb")
}

fn completions(shell: clap_complete::Shell, out: &mut impl Write) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tallytop", &mut script);
    Ok(out.write_all(&script)?)
}
