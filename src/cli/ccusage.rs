//! Tells people who come from ccusage what its flags and commands are called here.

use clap::error::{ContextKind, ErrorKind};

use crate::agents;

/// The spellings of each flag that tallytop lacks, and what to do instead.
const FLAGS: &[(&[&str], &str)] = &[
    (&["-o", "--order"], "use --reverse, or --sort FIELD"),
    (&["-i"], "use --by project for its --instances, or --session ID for its --id"),
    (&["--instances"], "use --by project"),
    (&["--id"], "use `tallytop messages --session ID`"),
    (&["-p"], "use --project"),
    (&["--project-aliases"], "name projects under [projects] in the config"),
    (&["--by-agent"], "use --by agent"),
    (&["--sections"], "use --by, as in `tallytop monthly --by day`"),
    (&["-r", "--recent"], "use --since 3d"),
    (&["--live"], "run `tallytop` without a command for the live view"),
    (&["-O", "--offline", "--no-offline"], "leave it out: only `tallytop prices update` uses the network"),
    (&["-m", "--mode", "--cost-source"], "leave it out: cost is always worked out from tokens, at `tallytop prices`"),
    (&["-d", "--debug", "--debug-samples"], "use `tallytop doctor` or `tallytop audit`"),
    (&["--compact"], "leave it out: tables fit the terminal"),
    (&["--color", "--no-color"], "leave it out: reports have no colour, and NO_COLOR turns off the live view's"),
    (&["--no-cost"], "use --csv or --json, and pick the fields"),
    (&["-q", "--jq"], "pipe --json into jq"),
    (&["-l", "--locale"], "leave it out: dates are ISO, and [currency] in the config sets the currency"),
    (&["--config"], "the config is tallytop/config.toml in XDG_CONFIG_HOME or ~/.config"),
    (&["-w", "--start-of-week"], "weeks start on Monday; choose other days with --since and --until"),
    (&["-n", "--session-length"], "leave it out: `tallytop blocks` follows Claude's five hours"),
    (&["-t", "--token-limit"], "`tallytop status` shows the real limits, and [alerts] in the config warns of them"),
    (
        &["-B", "--visual-burn-rate", "--refresh-interval", "--context-low-threshold", "--context-medium-threshold"],
        "leave it out: `tallytop statusline` always shows the current rate and context",
    ),
];

/// `None` if the mistake is no habit from ccusage.
pub fn advice(mistake: &clap::Error) -> Option<String> {
    match mistake.kind() {
        ErrorKind::UnknownArgument => {
            let typed = mistake.get(ContextKind::InvalidArg)?.to_string();
            let (_, instead) = FLAGS.iter().find(|(spellings, _)| spellings.contains(&&*typed))?;
            Some(format!("{typed} is a flag of ccusage; {instead}"))
        }
        ErrorKind::InvalidSubcommand => {
            let typed = mistake.get(ContextKind::InvalidSubcommand)?.to_string();
            let is_agent = agents::ALL.iter().any(|agent| agent.name == typed);
            is_agent.then(|| format!("an agent is a filter here, as in `tallytop daily --agent {typed}`"))
        }
        _ => None,
    }
}
