//! Grouped reports as JSON and CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::{Entry, Figures, Grouped, Subject};
use crate::model::calendar::{Period, Timestamp};
use crate::present::change;
use crate::report::Format;
use crate::report::amounts::{Amounts, Totals, priced};
use crate::report::data::{Dollars, Shown};
use crate::tally::now::blocks;
use crate::tally::now::states::State;
use crate::tally::query::subscriptions::Worth;
use crate::tally::query::{By, GroupKey};

#[derive(Serialize)]
pub(super) struct Row<'a> {
    key: String,
    /// In CSV with a second grouping: its name, and the key of the line's part.
    #[serde(flatten)]
    part: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    numbers: Numbers,
    #[serde(flatten)]
    own: Own<'a>,
    first_at: Option<Shown<Timestamp>>,
    last_at: Option<Shown<Timestamp>>,
    #[serde(flatten)]
    subscription: Option<Subscription>,
    /// In JSON with a second grouping: the name of its list, and the parts.
    #[serde(flatten)]
    parts: BTreeMap<&'static str, Vec<Part>>,
}

#[derive(Serialize)]
struct Part {
    key: String,
    #[serde(flatten)]
    numbers: Numbers,
}

#[derive(Serialize)]
struct TotalsRow {
    #[serde(flatten)]
    numbers: Numbers,
    #[serde(flatten)]
    subscription: Option<Subscription>,
}

#[derive(Serialize)]
struct Numbers {
    #[serde(flatten)]
    amounts: Amounts,
    #[serde(flatten)]
    previous: Option<Previous>,
}

#[derive(Serialize)]
struct Previous {
    previous_cost_usd: Option<Dollars>,
    previous_tokens: u64,
    change_usd: Option<f64>,
}

/// The fields that depend on the subject.
#[derive(Serialize)]
#[serde(untagged)]
enum Own<'a> {
    Session(Session<'a>),
    Branch { project: &'a str, branch: Option<&'a str>, sessions: u64 },
    Other { sessions: u64 },
    Block(Block),
}

#[derive(Default, Serialize)]
struct Session<'a> {
    title: Option<&'a str>,
    agent: &'a str,
    machine: &'a str,
    project: &'a str,
    folder: Option<&'a str>,
    top_model: &'a str,
    active: bool,
    log_gone: bool,
    #[serde(flatten)]
    now: Now,
}

/// What a session is doing, if it runs.
#[derive(Default, Serialize)]
struct Now {
    state: Option<&'static str>,
    doing: Option<String>,
    state_since: Option<Shown<Timestamp>>,
}

impl From<State> for Now {
    fn from(state: State) -> Self {
        let doing = state.doing.map(|doing| doing.name().into());
        Self { state: Some(state.kind.name()), doing, state_since: Some(Shown(state.since)) }
    }
}

#[derive(Default, Serialize)]
struct Block {
    resets_at: Shown<Timestamp>,
    active: bool,
    cost_per_hour_usd: Option<Dollars>,
    projected_cost_usd: Option<Dollars>,
}

#[derive(Default, Serialize)]
struct Subscription {
    subscription_usd: Option<Dollars>,
    subscription_value_usd: Option<Dollars>,
}

impl Subscription {
    fn of(worth: Option<Worth>) -> Self {
        let Some(Worth { fee, usage, .. }) = worth else { return Self::default() };
        Self { subscription_usd: Some(Dollars(fee)), subscription_value_usd: priced(&usage, usage.usd()) }
    }
}

impl Row<'_> {
    /// Amounts that cannot be split stand on a row's first line only, so that columns add up.
    fn clear_unsplit_amounts(&mut self) {
        if let Some(subscription) = &mut self.subscription {
            *subscription = Subscription::default();
        }
        if let Own::Block(block) = &mut self.own {
            block.cost_per_hour_usd = None;
            block.projected_cost_usd = None;
        }
    }
}

impl<'a> Grouped<'a> {
    pub(super) fn write_data(&self, out: &mut dyn Write, entries: &[Entry], totals: &Figures) -> io::Result<()> {
        let head =
            Totals { totals: TotalsRow { numbers: self.numbers(totals), subscription: self.subscription(totals) } };
        let mut blank = self.blank_row();
        let entries = entries.iter().copied();
        match self.split() {
            None => self.report.write_rows(out, head, &blank, entries.map(|entry| self.whole_row(entry))),
            Some(by) if self.report.format == Format::Json => {
                self.report.write_rows(out, head, &blank, entries.map(|entry| self.row_with_parts(entry, by)))
            }
            Some(by) => {
                blank.part.insert(by.noun(), String::new());
                self.report.write_rows(out, head, &blank, entries.flat_map(|entry| self.csv_lines(entry, by)))
            }
        }
    }

    fn numbers(&self, Figures { sum, earlier, cost_as, .. }: &Figures) -> Numbers {
        let options = self.report.options;
        Numbers {
            amounts: Amounts::repriced(sum, options.price_as.as_ref().map(|_| *cost_as)),
            previous: options.comparison.map(|_| Previous {
                previous_cost_usd: priced(earlier, earlier.usd()),
                previous_tokens: earlier.tokens.total(),
                change_usd: change::difference(sum, earlier),
            }),
        }
    }

    fn subscription(&self, figures: &Figures) -> Option<Subscription> {
        self.worths.as_ref().map(|_| Subscription::of(figures.worth))
    }

    pub(super) fn blank_row(&self) -> Row<'a> {
        Row {
            key: String::new(),
            part: BTreeMap::new(),
            numbers: self.numbers(&Figures::default()),
            own: match self.subject {
                Subject::By(By::Session) => Own::Session(Session::default()),
                Subject::By(By::Branch) => Own::Branch { project: "", branch: None, sessions: 0 },
                Subject::By(_) => Own::Other { sessions: 0 },
                Subject::Blocks | Subject::OpenBlock => Own::Block(Block::default()),
            },
            first_at: None,
            last_at: None,
            subscription: self.subscription(&Figures::default()),
            parts: BTreeMap::new(),
        }
    }

    pub(super) fn whole_row(&self, entry: Entry) -> Row<'a> {
        self.row(entry, entry)
    }

    /// With the names of `entry`, and the counts of `counted`, which is the entry itself or one of its parts.
    fn row(&self, entry: Entry, counted: Entry) -> Row<'a> {
        let time = |at| (!counted.row.is_placeholder()).then_some(Shown(at));
        Row {
            key: entry.row.key.to_string(),
            part: BTreeMap::new(),
            numbers: self.numbers(&counted.figures()),
            own: self.own_fields(entry, counted),
            first_at: time(counted.row.sum.first_at),
            last_at: time(counted.row.sum.last_at),
            subscription: self.subscription(&self.figures(entry)),
            parts: BTreeMap::new(),
        }
    }

    fn row_with_parts(&self, entry: Entry, by: By) -> Row<'a> {
        let part = |part: Entry| Part { key: part.row.key.to_string(), numbers: self.numbers(&part.figures()) };
        let parts = self.entries(&self.parts(entry)).into_iter().map(part).collect();
        Row { parts: [(list_name(by), parts)].into(), ..self.whole_row(entry) }
    }

    fn csv_lines(&self, entry: Entry, by: By) -> Vec<Row<'a>> {
        let line = |counted: Entry, key: String| Row { part: [(by.noun(), key)].into(), ..self.row(entry, counted) };
        let parts = self.parts(entry);
        let mut lines: Vec<Row> =
            self.entries(&parts).iter().map(|&part| line(part, part.row.key.to_string())).collect();
        lines.iter_mut().skip(1).for_each(Row::clear_unsplit_amounts);
        if lines.is_empty() {
            lines.push(line(entry, String::new()));
        }
        lines
    }

    fn own_fields(&self, entry: Entry, counted: Entry) -> Own<'a> {
        let snapshot = self.report.snapshot;
        let row = entry.row;
        let session = snapshot.session_of(row.bundles[0]);
        let sessions = || snapshot.session_count(counted.row.own_bundles());
        match row.key {
            GroupKey::Session { .. } => Own::Session(Session {
                title: session.known_label(),
                agent: &session.agent,
                machine: row.machine(snapshot),
                project: session.project(),
                folder: session.folder.as_deref(),
                top_model: row.top_model(snapshot),
                active: self.group(row).is_active(),
                log_gone: session.is_gone,
                now: self.group(row).state().map(Now::from).unwrap_or_default(),
            }),
            GroupKey::Branch { .. } => Own::Branch {
                project: session.project(),
                branch: Some(&*snapshot.bundle(row.bundles[0]).labels.branch).filter(|branch| !branch.is_empty()),
                sessions: sessions(),
            },
            GroupKey::Block(start) => {
                let outlook = blocks::outlook(snapshot, row, snapshot.taken_at);
                Own::Block(Block {
                    resets_at: Shown(blocks::end(start)),
                    active: blocks::is_open(start, snapshot.taken_at),
                    cost_per_hour_usd: outlook.as_ref().and_then(|outlook| priced(&row.sum, outlook.per_hour)),
                    projected_cost_usd: outlook.as_ref().and_then(|outlook| priced(&row.sum, outlook.cost_at_end)),
                })
            }
            _ => Own::Other { sessions: sessions() },
        }
    }
}

fn list_name(by: By) -> &'static str {
    match by {
        // `sessions` is their count.
        By::Session => "by_session",
        By::Model => "models",
        By::Project => "projects",
        By::Branch => "branches",
        By::Agent => "agents",
        By::Machine => "machines",
        By::Skill => "skills",
        By::Subagent => "subagents",
        By::Period(Period::Day) => "days",
        By::Period(Period::Week) => "weeks",
        By::Period(Period::Month) => "months",
    }
}
