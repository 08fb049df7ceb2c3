//! The ledger, with its index, pages and stored sums, against a plain and slow join of all records.
//!
//! Two made-up agents write lines of five numbers, so that a test decides every key. Each version of their rule halves
//! the output, and version 3 also changes all keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tallytop::cli::flags::Flags;
use tallytop::history::History;
use tallytop::history::export::Import;
use tallytop::ingest::inventory::Inventory;
use tallytop::ingest::json::Raw;
use tallytop::ingest::lines::{self, LineRule};
use tallytop::ingest::tracker::Tracker;
use tallytop::ingest::{Agent, Format, Medium, Root};
use tallytop::ledger::Forgetting;
use tallytop::model::calendar::{MINUTE_MS, Timestamp};
use tallytop::model::message::{Damaged, Key, Marks, Message, Tokens};
use tallytop::model::record::Record;
use tallytop::model::sink::{Place, Sink};
use tallytop::tally::query::{self, By};
use tallytop::tally::snapshot::Snapshot;
use tallytop::tally::snapshot::sum::Sum;

use crate::support::{HISTORY, PATIENCE, Running, Sandbox};

const AGENTS: [&str; 2] = ["ant", "bee"];
/// Messages from this id on have marks.
const FIRST_MARKED: u64 = 2000;

/// A line of a message. Its copies have the same alias, and one of two keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Line {
    pub id: u64,
    pub variant: u64,
    pub thread: u64,
    pub output: u64,
}

impl Line {
    fn message(self, version: u32) -> Message {
        let alias = Key::of(if version < 3 { "old" } else { "new" }).and_numbers([self.id]);
        let at = Timestamp::default().plus(self.id as i64 * 7 * MINUTE_MS);
        let tokens = Tokens { input: 10, output: self.output >> (version - 1), ..Tokens::default() };
        let marks = match self.id % 4 {
            _ if self.id < FIRST_MARKED => Marks::empty(),
            0 => Marks::COPY.when(self.variant == 1),
            1 => Marks::FAMILY_KEY,
            _ => Marks::STAND_IN,
        };
        Message { alias, marks, ..Message::new(alias.and_numbers([self.variant]), at, tokens).unwrap() }
    }

    pub fn text(self) -> String {
        format!("{}\n", json!(self))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Rule<const VERSION: u32>;

impl<const VERSION: u32> LineRule for Rule<VERSION> {
    type Line<'a> = Raw<'a>;

    fn is_candidate(line: &[u8]) -> bool {
        !line.is_empty()
    }

    fn take(&mut self, line: &Raw, _: &Path, sink: &mut dyn Sink) -> Result<(), Damaged> {
        let line: Line = line.parse().ok_or(Damaged)?;
        let thread = format!("t{}", line.thread);
        // The last thread is a subagent, which only its lines from some point on say.
        if line.thread == 2 && line.id.is_multiple_of(3) {
            sink.thread(&thread).set_parent("t0");
        }
        if line.id >= FIRST_MARKED && line.output.is_multiple_of(5) {
            sink.thread("t1").set_forked_from("t0");
        }
        if line.id >= FIRST_MARKED && line.output.is_multiple_of(7) {
            for thread in ["t0", "t1", "t2"] {
                sink.thread(thread).set_listed_from(Some(line.message(VERSION).at));
            }
        }
        sink.add_line(Place { thread: &thread, model: "claude-opus-5-5", ..Place::default() }, line.message(VERSION));
        Ok(())
    }
}

/// A running tallytop that knows only the made-up agents, at one version of their rule.
pub fn start(home: &Sandbox, version: u32) -> Running {
    let read = [lines::read::<Rule<1>>, lines::read::<Rule<2>>, lines::read::<Rule<3>>][version as usize - 1];
    let format =
        Format { name: "lines", state_version: 1, medium: Medium::Lines, is_named: |_, _| true, signature: &[], read };
    let formats = &*vec![format].leak();
    let agent = |name| {
        &*Box::leak(Box::new(Agent { name, reader_version: version, formats, ..tallytop::agents::gemini::AGENT }))
    };
    let agents = &*AGENTS.map(agent).to_vec().leak();
    let roots = agents.iter().map(|agent| Root::of(agent, home.home.join(agent.name), &[""])).collect();
    let Running { tracker, meter } =
        Running::new(&home.settings(Flags { home: vec![home.home.clone()], ..Flags::default() }));
    let rules = tracker.rules().clone();
    let history = History::new(Some(home.home.join(HISTORY)), PATIENCE, rules.progress.clone());
    let mut tracker = Tracker::new(Inventory::new(roots, agents), history, rules, PATIENCE);
    tracker.start(|_| {}).unwrap();
    Running { tracker, meter }
}

/// The number of messages and their output, by agent, from comparing the stored records with each other.
fn plain_join(running: &mut Running) -> BTreeMap<String, (u64, u64)> {
    let pages = running
        .tracker
        .view(|store| store.page_ids()?.into_iter().map(|id| store.page(id)).collect::<Result<Vec<_>, _>>());
    // Every record of a made-up message has the same time, so records at other times need no comparing.
    let mut alike = BTreeMap::<(Arc<str>, Timestamp), Vec<Record>>::new();
    for page in pages.unwrap().into_iter().flatten() {
        page.records
            .into_iter()
            .for_each(|record| alike.entry((page.agent.clone(), record.message.at)).or_default().push(record));
    }
    let mut totals = BTreeMap::<String, (u64, u64)>::new();
    for ((agent, at), mut rest) in alike {
        let notes = running.tracker.view(|store| store.notes_on(&agent, "t1")).unwrap();
        let is_listed = notes.iter().any(|note| note.thread.listed_from.is_some_and(|from| from <= at));
        if is_listed && rest[0].message.has(Marks::STAND_IN) {
            continue;
        }
        let is_fork = notes.iter().any(|note| note.thread.forked_from.is_some());
        let family =
            |one: &Record| if is_fork && &*one.origin.thread == "t1" { "t0".into() } else { one.origin.thread.clone() };
        let are_joined = |one: &Record, other: &Record| {
            let shares_aliases = !one.message.has(Marks::FAMILY_KEY) || family(one) == family(other);
            one.message.key == other.message.key
                || shares_aliases && one.message.alias == other.message.alias
                || one.reader_version != other.reader_version && one.origin.thread == other.origin.thread
        };
        while let Some(first) = rest.pop() {
            let mut copies = vec![first];
            while let Some(next) = rest.iter().position(|one| copies.iter().any(|copy| are_joined(one, copy))) {
                copies.push(rest.remove(next));
            }
            let newest = copies.iter().map(|copy| copy.reader_version).max().unwrap();
            let newest_lines: u32 =
                copies.iter().filter(|copy| copy.reader_version == newest).map(|copy| copy.message.lines).sum();
            let believed =
                copies.iter().filter(|copy| copy.reader_version == newest || copy.message.lines > newest_lines);
            let total = totals.entry(agent.to_string()).or_default();
            total.0 += 1;
            total.1 += u64::from(believed.map(|copy| copy.message.tokens.output).max().unwrap());
        }
    }
    totals
}

fn rows(snapshot: &Snapshot, by: By) -> Vec<(String, Sum)> {
    let rows = query::group(snapshot, &snapshot.bundle_ids().collect::<Vec<_>>(), by);
    rows.into_iter().map(|row| (format!("{:?}", row.key), row.sum)).collect()
}

/// The agent and id of each message that a snapshot lists.
pub fn listed(snapshot: &Snapshot) -> Vec<(Arc<str>, u64, Key)> {
    let of_bundle = |id| {
        let id_of = move |message: Message| {
            (snapshot.session_of(id).agent.clone(), (message.at.millis() / (7 * MINUTE_MS)) as u64, message.key)
        };
        snapshot.bundle(id).records().iter().map(move |record| id_of(record.message))
    };
    snapshot.bundle_ids().flat_map(of_bundle).collect()
}

/// An agent's index, and the number of one of its logs.
type LogName = (usize, u8);

#[derive(Clone, Debug)]
enum Step {
    Append(LogName, Line),
    /// More lines than a page holds, from this id on.
    Flood(LogName, Line),
    Truncate(LogName, usize),
    Delete(LogName),
    Move(LogName),
    Import(usize, Line, u32),
    /// The messages whose id leaves this remainder.
    Forget(u64),
    RaiseVersion,
    /// One of two processes reads the logs.
    Look(usize),
}

/// A story with marks keeps to the first rule, since the plain join cannot weigh families and traces against each other.
fn step(has_marks: bool) -> impl Strategy<Value = Step> {
    let log = || (0..2usize, 0..3u8);
    let line = move || {
        let id = if has_marks {
            (FIRST_MARKED..FIRST_MARKED + 6).boxed()
        } else {
            prop_oneof![0..6u64, 508..516u64].boxed()
        };
        (id, 0..2u64, 0..3u64, 8..999u64).prop_map(|(id, variant, thread, output)| Line { id, variant, thread, output })
    };
    prop_oneof![
        16 => (log(), line()).prop_map(|(log, line)| Step::Append(log, line)),
        1 => (log(), line()).prop_map(|(log, line)| Step::Flood(log, line)),
        2 => (log(), 0..4usize).prop_map(|(log, lines)| Step::Truncate(log, lines)),
        1 => log().prop_map(Step::Delete),
        1 => log().prop_map(Step::Move),
        2 => (0..2usize, line(), 1..if has_marks { 2 } else { 4u32 }).prop_map(|(agent, line, version)| Step::Import(agent, line, version)),
        1 => (0..3u64).prop_map(Step::Forget),
        1 => Just(if has_marks { Step::Look(0) } else { Step::RaiseVersion }),
        8 => (0..2usize).prop_map(Step::Look),
    ]
}

fn export_of(agent: &str, line: Line, version: u32) -> Import {
    let message = line.message(version);
    let marks: Vec<String> = message.marks.iter_names().map(|(name, _)| name.to_lowercase()).collect();
    let record = json!({
        "version": 1, "id": format!("{:016x}", message.key.0), "alias": format!("{:016x}", message.alias.0),
        "time": message.at.to_string(), "machine": "box", "agent": agent, "reader_version": version,
        "session": format!("t{}", line.thread), "branch": "", "provider": "", "model": "claude-opus-5-5", "messages": 1,
        "input": 10, "output": message.tokens.output, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0,
        "web_searches": 0, "lines": 1, "first_line": message.tokens, "every_line": message.tokens, "marks": marks,
    });
    Import::read(record.to_string().as_bytes()).unwrap()
}

fn may_be_superseded(id: u64) -> bool {
    Line { id, variant: 0, thread: 0, output: 0 }.message(1).has(Marks::STAND_IN)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, max_shrink_iters: 200, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_story_gives_what_a_plain_join_gives_in_every_process(steps in any::<bool>().prop_flat_map(|has_marks| vec(step(has_marks), 1..45))) {
        let home = Sandbox::new();
        let path = |(agent, log): LogName| format!("{}/{log}.jsonl", AGENTS[agent]);
        let mut version = 1;
        let mut processes = [start(&home, version), start(&home, version)];
        // What history must hold: all that any process has seen, and nobody has forgotten.
        let mut owed = BTreeSet::<(Arc<str>, u64)>::new();
        let mut forgotten = BTreeSet::new();
        for (number, step) in steps.into_iter().chain([Step::Look(0), Step::Look(1)]).enumerate() {
            match step {
                Step::Append(log, line) => home.append(path(log), line.text()),
                Step::Flood(log, line) => home.append(path(log), (line.id..line.id + 530).map(|id| Line { id, ..line }.text()).collect::<String>()),
                Step::Truncate(log, count) => {
                    let text = fs::read_to_string(home.path(path(log))).unwrap_or_default();
                    home.write(path(log), text.split_inclusive('\n').take(count).collect::<String>());
                }
                Step::Delete(log) => _ = fs::remove_file(home.path(path(log))),
                Step::Move(log) => _ = fs::rename(home.path(path(log)), home.path(path((log.0, 3 + number as u8)))),
                Step::Import(agent, line, version) => {
                    let import = export_of(AGENTS[agent], line, version);
                    processes[1].tracker.change(|ledger| ledger.import(&import)).unwrap();
                    owed.insert((AGENTS[agent].into(), line.id));
                }
                Step::Forget(remainder) => {
                    let mut chosen = listed(&processes[0].look());
                    chosen.retain(|(_, id, _)| id % 3 == remainder);
                    let forgetting = Forgetting { messages: chosen.iter().map(|(agent, _, key)| (agent.clone(), *key)).collect(), sessions: Vec::new() };
                    processes[0].tracker.change(|ledger| ledger.forget(&forgetting)).unwrap();
                    prop_assert!(listed(&processes[1].look()).iter().all(|(_, id, _)| id % 3 != remainder));
                    // The two agents share their keys, and history keeps only the keys of what is forgotten.
                    forgotten.extend(chosen.into_iter().flat_map(|(_, id, _)| AGENTS.map(|agent| (agent.into(), id))));
                }
                Step::RaiseVersion => {
                    version = (version + 1).min(3);
                    processes = [start(&home, version), start(&home, version)];
                }
                Step::Look(process) => {
                    let snapshot = processes[process].look();
                    for agent in AGENTS {
                        let logs = fs::read_dir(home.home.join(agent)).into_iter().flatten();
                        for text in logs.map(|log| fs::read_to_string(log.unwrap().path()).unwrap()) {
                            owed.extend(text.lines().map(|line| (agent.into(), serde_json::from_str::<Line>(line).unwrap().id)));
                        }
                    }
                    let messages = listed(&snapshot);
                    let held: BTreeSet<_> = messages.iter().map(|(agent, id, _)| (agent.clone(), *id)).collect();
                    prop_assert!(owed.difference(&forgotten).all(|message| held.contains(message) || may_be_superseded(message.1)));

                    let by_agent = query::group(&snapshot, &snapshot.bundle_ids().collect::<Vec<_>>(), By::Agent);
                    let totals: BTreeMap<_, _> = by_agent.iter().map(|row| (row.key.to_string(), (row.sum.messages, row.sum.tokens.output))).collect();
                    prop_assert_eq!(totals.values().map(|total| total.0).sum::<u64>(), messages.len() as u64);
                    prop_assert_eq!(totals, plain_join(&mut processes[process]));
                }
            }
        }
        let running = rows(&processes[0].look(), By::Session);
        if home.path(HISTORY).exists() {
            rusqlite::Connection::open(home.path(HISTORY)).unwrap().execute_batch("DELETE FROM edition").unwrap();
        }
        prop_assert_eq!(running, rows(&start(&home, version).look(), By::Session), "sums made anew");
    }
}
