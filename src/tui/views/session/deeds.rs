//! What a session did, in a few lines: its prompts and calls, the files it edited, the commands it ran, and its subagents.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::model::text::base_name;
use crate::present::currency::Currency;
use crate::present::layout::{pack, width};
use crate::present::{self, Line, Tone, spell};
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, By};
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::bundle::ThreadId;
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::sum::Sum;

/// What agents call the tools that change a file, in lower case and without `_`.
const EDITING_TOOLS: &[&str] = &[
    "applydiff",
    "applypatch",
    "create",
    "createfile",
    "edit",
    "editfile",
    "multiedit",
    "notebookedit",
    "patch",
    "replace",
    "replacefilecontent",
    "replaceinfile",
    "searchreplace",
    "strreplace",
    "strreplacefile",
    "write",
    "writefile",
    "writetofile",
];
/// They say little without their first argument.
const TOOLBOXES: &[&str] =
    &["bun", "cargo", "docker", "gh", "git", "go", "kubectl", "make", "npm", "npx", "pnpm", "poetry", "uv", "yarn"];

/// Names with how often each occurs, the most frequent first.
type Tally = Vec<(String, u64)>;

pub struct Deeds {
    totals: Sum,
    prompts: u64,
    edited: Tally,
    commands: Tally,
    /// All other tools. Until the log has been read for words, those that edit and run are among them.
    tools: Tally,
    /// By type, with how many there were of it.
    subagents: Vec<(String, u64, Sum)>,
}

impl Deeds {
    pub fn of(snapshot: &Snapshot, filter: &Filter) -> Self {
        let bundles = filter.select(snapshot);
        let mut prompts = BTreeSet::new();
        let [mut edited, mut commands, mut tools]: [HashMap<String, u64>; 3] = Default::default();
        for item in bundles.iter().flat_map(|&id| ItemId::all_in(snapshot, id)).map(|id| Item::new(snapshot, id)) {
            if item.bundle.labels.thread == ThreadId::MAIN {
                prompts.extend(item.message.prompt_at);
            }
            for (place, tool) in item.record().tools.names().enumerate() {
                let call = item.session().words().call(item.record(), place).filter(|call| !call.subject.is_empty());
                let (tally, name) = match call {
                    Some(call) if is_editing(tool) => (&mut edited, base_name(&call.subject).to_owned()),
                    Some(call) if call.is_command() => (&mut commands, program(&call.subject)),
                    _ => (&mut tools, spell::tool(tool).into_owned()),
                };
                *tally.entry(name).or_default() += 1;
            }
        }
        let of_type = |row: query::Row| {
            let threads: BTreeSet<ThreadId> = row.bundles.iter().map(|&id| snapshot.bundle(id).labels.thread).collect();
            (!threads.contains(&ThreadId::MAIN)).then(|| (row.key.to_string(), threads.len() as u64, row.sum))
        };
        let [edited, commands, tools] = [edited, commands, tools].map(|counts| {
            let mut tally: Tally = counts.into_iter().collect();
            tally.sort_by(|one, other| (Reverse(one.1), &one.0).cmp(&(Reverse(other.1), &other.0)));
            tally
        });
        Self {
            totals: query::sum(snapshot, &bundles),
            prompts: prompts.len() as u64,
            edited,
            commands,
            tools,
            subagents: query::group(snapshot, &bundles, By::Subagent).into_iter().filter_map(of_type).collect(),
        }
    }

    /// The most telling first, since a short panel cuts them.
    pub fn lines(&self, currency: Currency, room: usize) -> Vec<Line> {
        let sum = &self.totals;
        let counts = [
            (self.prompts > 0).then(|| spell::counted(self.prompts, "prompt")),
            Some(spell::counted(sum.messages, "call")),
            Some(format!("{} tokens", spell::compact(sum.tokens.total()))),
            Some(format!("in {}", spell::duration(sum.last_at.millis_since(sum.first_at)))),
        ];
        let counts = counts.into_iter().flatten().map(|words| vec![Tone::Plain.of(words)]);
        let mut lines = vec![pack((0..).zip(counts).collect(), ", ", room)];
        let counted = |(name, count): &(String, u64)| {
            vec![Tone::Plain.of(name), Tone::Quiet.of(if *count > 1 { format!(" ×{count}") } else { String::new() })]
        };
        let subagent = |(name, count, sum): &(String, u64, Sum)| {
            let cost = present::cost(sum, currency).text;
            [counted(&(name.clone(), *count)), vec![Tone::Quiet.of(format!(" {cost}"))]].concat()
        };
        let lists: [(String, Vec<Line>); 4] = [
            (
                format!("edited {}:", spell::counted(self.edited.len() as u64, "file")),
                self.edited.iter().map(|(name, _)| vec![Tone::Plain.of(name)]).collect(),
            ),
            ("ran".into(), self.commands.iter().map(counted).collect()),
            ("subagents".into(), self.subagents.iter().map(subagent).collect()),
            ("used".into(), self.tools.iter().map(counted).collect()),
        ];
        for (label, items) in lists.into_iter().filter(|list| !list.1.is_empty()) {
            lines.push(listed(&label, &items, room));
        }
        lines
    }
}

/// As many items as fit, but at least the first.
fn listed(label: &str, items: &[Line], room: usize) -> Line {
    let mut line = [vec![Tone::Quiet.of(format!("{label} "))], items[0].clone()].concat();
    for item in &items[1..] {
        if width(&line) + width(item) + ", , …".chars().count() > room {
            line.push(Tone::Quiet.of(", …"));
            break;
        }
        line.push(Tone::Quiet.of(", "));
        line.extend_from_slice(item);
    }
    line
}

fn is_editing(tool: &str) -> bool {
    EDITING_TOOLS.contains(&&*tool.to_lowercase().replace('_', ""))
}

/// What a command line runs, past any change of folder and any variables: `npm test`, `pytest`.
fn program(command: &str) -> String {
    let mut steps = command.split(['&', ';']).map(str::trim).filter(|step| !step.is_empty());
    let step = steps.find(|step| !step.starts_with("cd ")).unwrap_or(command);
    let mut words = step.split_whitespace().skip_while(|word| word.contains('='));
    let name = base_name(words.next().unwrap_or(step));
    match words.find(|&word| word != "run") {
        Some(argument) if TOOLBOXES.contains(&name) && !argument.starts_with('-') => format!("{name} {argument}"),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_known_by_what_it_runs() {
        let commands = ["cd web && CI=1 npm run test -- cart", "/usr/bin/pytest -q tests", "git -C api log", "cd web"];
        assert_eq!(commands.map(program), ["npm test", "pytest", "git", "cd"]);
    }
}
