//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, FromArgMatches, Parser, Subcommand};

use super::setup::SetupFlags;
use super::shaping::{Kind, Shaping};
use crate::agents;

const EXAMPLES: &str = "\
Examples:
  tallytop                                        the live view; press ? for its keys
  tallytop setup                                  connect the status lines, limits and alerts
  tallytop --demo                                 the same on simulated logs
  tallytop daily --since 7d --breakdown           the last seven days, split by model
  tallytop models -s 2026-10 -u 2026-10 --csv     October by model
  tallytop projects -s this-week --compare        what made this week more expensive than last
  tallytop profile --since 7d                     where the money went, and what to change
  tallytop messages -s yesterday --dearest 10     the costliest messages, and why
  tallytop audit                                  the same logs counted three ways
  tallytop import                                 collect from the machines in the config";

/// top for the tokens that coding agents spend
#[derive(Debug, Parser)]
#[command(name = "tallytop", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub flags: Flags,
}

impl Cli {
    /// Like `try_parse_from`, with the program's name first, but faster.
    ///
    /// clap copies every global flag into every command, which takes a sixth of a short run. So the first attempt knows
    /// only the commands that the words name, and help and mistakes are left to the second.
    pub fn from_words(words: &[OsString]) -> Result<Self, clap::Error> {
        let all = Command::augment_subcommands(clap::Command::default());
        let is_named = |command: &&clap::Command| {
            let mut names = command.get_all_aliases().chain([command.get_name()]);
            names.any(|name| words.iter().any(|word| word == name))
        };
        let few = Flags::augment_args(clap::Command::default()).subcommands(all.get_subcommands().filter(is_named));
        match few.try_get_matches_from(words) {
            Ok(mut matches) => Self::from_arg_matches_mut(&mut matches),
            Err(_) => Self::try_parse_from(words),
        }
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Usage by session, most recent first
    #[command(visible_alias = "session")]
    Sessions,
    /// Usage by model
    Models,
    /// Usage by project
    Projects {
        /// Split each project by git branch
        #[arg(long)]
        by_branch: bool,
    },
    /// Usage by agent
    Agents,
    /// Usage by machine
    Machines,
    /// Usage by day
    Daily,
    /// Usage by week, from Monday
    Weekly,
    /// Usage by month, beside any subscription fees in the config
    Monthly,
    /// One row per message
    Messages {
        /// Only so many, costliest first
        #[arg(long = "dearest", value_name = "COUNT")]
        costliest: Option<usize>,
    },
    /// Where the money went, by what filled the context, and what to change
    Profile {
        /// One row for all tools of an MCP server
        #[arg(long, conflicts_with = "by")]
        by_server: bool,
        /// One row per part of the opening context: tools, skills, instruction files and so on
        #[arg(long, conflicts_with_all = ["by", "by_server"])]
        opening: bool,
    },
    /// One row per prompt, with all messages that followed from it
    Prompts {
        /// Only so many, costliest first
        #[arg(long = "dearest", value_name = "COUNT")]
        costliest: Option<usize>,
    },
    /// Usage by Claude's 5-hour windows
    Blocks {
        /// Only the window that is open now
        #[arg(short, long)]
        active: bool,
    },
    /// Each window of your plan's limits, and with --by what used it
    Limits,
    /// The same logs counted three ways
    Audit,
    /// Compare the logs with a provider's CSV export
    Reconcile {
        /// Anthropic's cost or usage export, or any file with date, model and cost_usd columns
        file: PathBuf,
        /// How to read dates such as 01/02/2026, where the file leaves it open
        #[arg(long, value_enum)]
        date_order: Option<crate::report::bill::DateOrder>,
        /// How to read numbers such as 1,234, where the file leaves it open
        #[arg(long, value_enum)]
        decimal: Option<crate::report::bill::DecimalMark>,
    },
    /// One line for tmux's status bar
    Status(StatusFlags),
    /// One line for Claude Code's status line, from the JSON on stdin
    Statusline {
        #[command(flatten)]
        style: StatusFlags,
        /// Your own status line: take the limits from the JSON, and print what this command prints for it
        #[arg(last = true, conflicts_with_all = ["format", "color"])]
        command: Vec<OsString>,
    },
    /// Connect Claude Code's status line and tmux's status bar, and write a first config
    Setup(SetupFlags),
    /// Write counts to stdout as JSON Lines, for `import` on another machine
    Export {
        /// Include session titles
        #[arg(long)]
        titles: bool,
        /// Include whole folder paths instead of their names
        #[arg(long)]
        paths: bool,
        #[command(flatten)]
        following: FollowFlags,
    },
    /// Merge an export into history, or collect from every linked machine
    Import {
        /// The export, or - for stdin. Without it, the machines in the config's [machines]
        file: Option<PathBuf>,
    },
    /// Remove the messages that the filters select from history
    Forget {
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// The rates in use; `prices update` fetches newer ones
    #[command(args_conflicts_with_subcommands = true)]
    Prices {
        /// A model id, or part of one. Without it, the models in your logs
        #[arg(value_name = "MODEL")]
        name: Option<String>,
        #[command(subcommand)]
        action: Option<PricesAction>,
    },
    /// What was found, skipped and left unpriced
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn kind(&self, shaping: &Shaping) -> Kind {
        match self {
            // With a grouping, the profile's rows are those groups.
            Self::Profile { .. } if shaping.split().is_some() => Kind::Groups,
            Self::Sessions
            | Self::Models
            | Self::Projects { .. }
            | Self::Agents
            | Self::Machines
            | Self::Daily
            | Self::Weekly
            | Self::Monthly => Kind::Groups,
            Self::Blocks { .. } | Self::Limits => Kind::Blocks,
            Self::Messages { .. } | Self::Prompts { .. } => Kind::List,
            Self::Profile { .. } => Kind::Profile,
            Self::Audit => Kind::Sortable,
            Self::Reconcile { .. } | Self::Prices { .. } => Kind::Table,
            Self::Export { following, .. } if following.follow => Kind::Stream,
            Self::Export { .. } | Self::Status(_) | Self::Statusline { .. } => Kind::Json,
            Self::Setup(_) | Self::Import { .. } | Self::Forget { .. } | Self::Doctor | Self::Completions { .. } => {
                Kind::NoReport
            }
        }
    }
}

#[derive(Debug, Subcommand)]
pub enum PricesAction {
    /// Fetch newer prices
    Update {
        /// A URL or file with genai-prices or LiteLLM data
        #[arg(long, value_name = "URL|FILE")]
        from: Option<String>,
    },
}

#[derive(Debug, Args)]
pub struct FollowFlags {
    /// Go on writing what happens, with states, as a linked machine does. With --text, also prompts and commands
    #[arg(long)]
    pub follow: bool,
    /// Leave out what the other end has already
    #[arg(long, hide = true, requires = "follow")]
    pub after: Option<String>,
    /// End once all messages are written
    #[arg(long, hide = true, requires = "follow")]
    pub once: bool,
}

#[derive(Debug, Args)]
pub struct StatusFlags {
    /// A line of your own, such as '{today} {rate} {five_hour} {waiting}'
    #[arg(long, value_name = "TEXT", conflicts_with = "json", allow_hyphen_values = true)]
    pub format: Option<crate::report::status::Template>,
    /// Colour the line: for tmux in `status` and for Claude Code in `statusline`, unless a style is named
    #[arg(long, value_enum, value_name = "STYLE", num_args = 0..=1, default_missing_value = "always")]
    pub color: Option<Colour>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Colour {
    Always,
    Never,
    Tmux,
    Ansi,
}

#[derive(Debug, Default, Args)]
pub struct Flags {
    /// The first day or moment: 2026-10-01, 2026-10-01T14:30, 2026-10, today, yesterday, this-week, last-month or 7d
    #[arg(short, long, global = true, value_name = "DATE", help_heading = "Filters")]
    pub since: Option<String>,
    /// The last day, included, or the moment to stop at
    #[arg(short, long, global = true, value_name = "DATE", help_heading = "Filters")]
    pub until: Option<String>,
    /// The zone that days are counted in, such as Europe/Berlin or UTC
    #[arg(short = 'z', long, global = true, value_name = "ZONE", allow_hyphen_values = true, help_heading = "Filters")]
    pub timezone: Option<String>,
    /// Only these agents
    #[arg(long, global = true, value_delimiter = ',', ignore_case = true, help_heading = "Filters")]
    #[arg(value_parser = PossibleValuesParser::new(agents::ALL.iter().map(|agent| agent.name)))]
    pub agent: Vec<String>,
    /// Only one machine
    #[arg(long, global = true, value_name = "NAME", help_heading = "Filters")]
    pub machine: Option<String>,
    /// Only these projects, by a folder's name, the end of its path, or a name from the config
    #[arg(long, global = true, value_name = "NAME", help_heading = "Filters")]
    pub project: Vec<String>,
    /// Only one model, or all whose id contains this
    #[arg(long, global = true, help_heading = "Filters")]
    pub model: Option<String>,
    /// Only sessions whose id starts with this
    #[arg(long, global = true, value_name = "ID", help_heading = "Filters")]
    pub session: Option<String>,

    /// Read only this folder or file of any agent's logs, and keep no history
    #[arg(long, global = true, value_name = "PATH", help_heading = "Logs")]
    pub dir: Vec<PathBuf>,
    /// Read only this home folder's logs, and keep no history
    #[arg(long, global = true, value_name = "PATH", help_heading = "Logs")]
    pub home: Vec<PathBuf>,
    /// Read only simulated logs in a temporary folder
    #[arg(long, global = true, conflicts_with_all = ["dir", "home"], help_heading = "Logs")]
    pub demo: bool,

    #[command(flatten)]
    pub shaping: Shaping,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const WORDS: &[&str] = &[
        "daily",
        "session",
        "prices",
        "update",
        "import",
        "status",
        "help",
        "dayly",
        "--model",
        "--json",
        "--csv",
        "--demo",
        "--home",
        "--dearest",
        "messages",
        "3",
        "--color",
        "-s",
        "--",
        "--help",
        "-V",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_short_cut_parses_as_clap_does(words in prop::collection::vec(prop::sample::select(WORDS), 0..4)) {
            let words: Vec<OsString> = ["tallytop"].iter().chain(&words).map(OsString::from).collect();
            let outcome = |parsed: Result<Cli, clap::Error>| parsed.map(|cli| format!("{cli:?}")).map_err(|error| error.to_string());
            prop_assert_eq!(outcome(Cli::from_words(&words)), outcome(Cli::try_parse_from(&words)));
        }
    }
}
