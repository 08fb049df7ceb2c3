//! The columns of running sessions, of earlier ones, and of both in one table.

use std::borrow::Borrow;

use super::entries::Entry;
use super::search::FoundPrompt;
use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::present::field::{FieldContext, Fields, Width};
use crate::present::groups::GONE;
use crate::present::{Line, Tone, limits, spell, states};
use crate::tally::now::activity::{self, Cache};
use crate::tally::now::states::{Kind, State};
use crate::tally::profile::avoidable::LARGE_CONTEXT_TOKENS;
use crate::tally::query::{self, Row};
use crate::tally::snapshot::Session;
use crate::tui::context::Context;
use crate::tui::widgets::chart::Chart;
use crate::tui::widgets::columns::project;
use crate::tui::widgets::lines::{gauge, spaces};
use crate::tui::widgets::sort::Sort;
use crate::tui::widgets::table::Table;

/// A cache that goes cold within this time is worth a word, if the context is large enough for that to cost much.
const CACHE_WARNING_MS: i64 = 3 * MINUTE_MS;
const COSTLY_CONTEXT_TOKENS: u64 = 50_000;

/// An entry in sight, added up.
pub struct Shown<'a> {
    pub entry: &'a Entry,
    pub row: Row,
    pub lead: &'a Session,
    pub state: Option<State>,
    /// Only a running session's is of interest, and looking at any other would load its calls.
    pub context: Option<activity::Context>,
    pub found: Option<&'a FoundPrompt>,
    /// Points of its shortest limit in an hour.
    pub pace: Option<f64>,
}

impl<'a> Shown<'a> {
    pub fn new(cx: &'a Context, entry: &'a Entry, row: Row, found: Option<&'a FoundPrompt>) -> Self {
        let state = entry.state(cx);
        let context = state.as_ref().and_then(|_| activity::context(cx.snapshot, entry.most_urgent(cx), cx.now));
        Self { entry, row, lead: entry.lead(cx.snapshot), state, context, found, pace: None }
    }
}

impl Borrow<Row> for Shown<'_> {
    fn borrow(&self) -> &Row {
        &self.row
    }
}

/// What the columns read.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub cx: &'a Context<'a>,
    pub fields: &'a Fields<Row>,
    pub fields_cx: &'a FieldContext<'a>,
    pub sort: &'a Sort,
}

type Columns<'a> = Table<'a, Shown<'a>>;

/// What a session asks gets `request_width` before any chart gets room.
pub fn running(source @ Source { cx, fields, fields_cx, .. }: Source, request_width: usize) -> Columns {
    let last_hour = move |shown: &Shown, width| {
        let span = (cx.now.plus(-HOUR_MS), cx.now);
        vec![Chart::between(cx.snapshot, shown.row.own_bundles(), &shown.row.sum, span, width).sparkline()]
    };
    let table = names(source, Width::Steady("WAITING 10m".len()), move |shown| title(cx, shown))
        .text("PROJECT", 4, Width::Text { least: 9, wanted: 14 }, |shown| project(shown.lead))
        .when(has_several_machines(cx), |table| table.field(fields, "machine", 7, fields_cx))
        .text("DOING", 2, Width::Text { least: request_width.max(22), wanted: request_width.max(32) }, move |shown| {
            doing(cx, shown)
        })
        .field(fields, "top_model", 12, fields_cx)
        .text("CONTEXT", 8, Width::Whole, context)
        .field(fields, "rate", 1, fields_cx)
        .text(&limit_heading(cx), 3, Width::Number, |shown| {
            Vec::from_iter(shown.pace.map(|it| Tone::Rate.of(limits::pace(it))))
        })
        .tokens(fields, 13, cx, fields_cx)
        .drawn("LAST HOUR", 5, [9, 12, 20], last_hour);
    table.cost(fields, 1, cx, fields_cx)
}

pub fn earlier(source @ Source { cx, fields, fields_cx, .. }: Source) -> Columns {
    let has_several_agents = cx.snapshot.sessions.array_windows().any(|[one, next]| one.agent != next.agent);
    let table = names(source, Width::Whole, move |shown| title(cx, shown))
        .text("PROJECT", if cx.search.is_empty() { 3 } else { 10 }, Width::Text { least: 10, wanted: 16 }, |shown| {
            project(shown.lead)
        })
        .when(has_several_machines(cx), |table| table.field(fields, "machine", 6, fields_cx))
        .when(has_several_agents, |table| table.field(fields, "agent", 14, fields_cx))
        .field(fields, "top_model", 12, fields_cx)
        .field(fields, "messages", 15, fields_cx)
        .tokens(fields, 10, cx, fields_cx);
    over_time(table, cx, if cx.search.is_empty() { 2 } else { 13 })
        .cost(fields, 0, cx, fields_cx)
        .bar(11, |shown| shown.row.sum.usd().dollars())
}

/// For a small pane, or an order that the user chose. What a session asks follows its title, if there is room.
pub fn mixed(source @ Source { cx, fields, fields_cx, .. }: Source, width: u16) -> Columns {
    let title_and_request = move |shown: &Shown| {
        let request = shown.state.as_ref().filter(|state| state.kind.needs_user() && width >= 76);
        let request = request.map(|state| [spaces(2), Tone::Warning.of(states::in_words(state, cx.now).text)]);
        title(cx, shown).into_iter().chain(request.into_iter().flatten()).collect()
    };
    let table = names(source, Width::Whole, title_and_request)
        .text("PROJECT", 11, Width::Text { least: 10, wanted: 16 }, |shown| project(shown.lead))
        .field(fields, "top_model", 13, fields_cx)
        .field(fields, "messages", 15, fields_cx)
        .field(fields, "rate", 1, fields_cx)
        .tokens(fields, 12, cx, fields_cx);
    over_time(table, cx, 10).cost(fields, 2, cx, fields_cx).bar(14, |shown| shown.row.sum.usd().dollars())
}

/// A pace is in a session's shortest limit. The heading names that, if it is the same for every agent.
fn limit_heading(cx: &Context) -> String {
    let all = crate::tally::now::limits::current(cx.snapshot, cx.now);
    let shortest =
        all.chunk_by(|one, next| one.agent == next.agent).flat_map(|own| own.iter().min_by_key(|it| it.window.minutes));
    let mut names: Vec<String> = shortest.map(|allowance| limits::short_name(allowance.window)).collect();
    names.dedup();
    if let [name] = &names[..] { format!("{} LIMIT", name.to_uppercase()) } else { "LIMIT".into() }
}

fn has_several_machines(cx: &Context) -> bool {
    query::has_several_machines(cx.snapshot)
}

/// Its state or age, and its title.
fn names<'a>(source: Source<'a>, state_width: Width, title: impl Fn(&Shown) -> Line + 'a) -> Columns<'a> {
    let Source { cx, sort, .. } = source;
    // The prompts that a search found need all the room they can get.
    let wanted = if cx.search.is_empty() { 38 } else { 80 };
    Table::sorted(sort)
        .text("", 0, state_width, move |shown| state(cx, shown))
        .as_name()
        .text("", 0, Width::Text { least: 20, wanted }, move |shown| title(shown))
        .as_name()
}

/// Rows share the time axis of a day or a week. Over a longer time, each would be a single mark on it.
fn over_time<'a>(table: Columns<'a>, cx: &'a Context, rank: u8) -> Columns<'a> {
    let zone = &cx.setup.zone;
    let days = cx.filter.window.since.zip(cx.filter.window.until).filter(|(first, last)| *last < first.plus(7));
    let heading = match days {
        Some((first, last)) if first == last => "0:00 TO 24:00".into(),
        Some((first, last)) => format!("{} TO {}", first.format("%a"), last.format("%a")).to_uppercase(),
        None => "START TO END".into(),
    };
    let shared = days.map(|(first, last)| (zone.start(first), zone.start(last.plus(1)).plus(-1)));
    table.drawn(&heading, rank, [12, 14, 24], move |Shown { row, .. }, width| {
        let span = shared.unwrap_or((row.sum.first_at, row.sum.last_at));
        vec![Chart::between(cx.snapshot, row.own_bundles(), &row.sum, span, width).sparkline()]
    })
}

/// `WAITING 2m`, `working`, `3h ago`
fn state(cx: &Context, shown: &Shown) -> Line {
    let Some(state) = &shown.state else {
        let at = shown.entry.last_at;
        return vec![Tone::Quiet.of(match cx.now.millis_since(at) / DAY_MS {
            ..7 => spell::ago(cx.now.millis_since(at)),
            7..300 => cx.setup.zone.format(at, "%b %-d"),
            _ => cx.setup.zone.format(at, "%b %Y"),
        })];
    };
    states::with_age(state, cx.now)
}

fn title(cx: &Context, shown: &Shown) -> Line {
    let words = shown.entry.title(cx.snapshot);
    let mut line = match (shown.found, &shown.entry.team) {
        (Some(found), _) => {
            let start = [Tone::Plain.of(spell::shorten(words, 24)), Tone::Quiet.of(" › ")];
            [&start[..], &found.excerpt(cx)].concat()
        }
        (None, Some(team)) => vec![Tone::Accent.of(format!("▸ team of {} ", team.len())), Tone::Plain.of(words)],
        (None, None) => vec![Tone::Plain.of(words)],
    };
    if shown.lead.is_gone {
        line.insert(0, Tone::Quiet.of(format!("{GONE} ")));
    }
    line
}

/// What it asks, repeats or runs, and whether its cache is about to go cold meanwhile.
fn doing(cx: &Context, shown: &Shown) -> Line {
    let Some(state) = &shown.state else { return Line::new() };
    let mut line = vec![states::in_words(state, cx.now)];
    // The count comes first, where a long command cannot push it out.
    if let (Kind::Repeating, Some((call, count))) = (state.kind, line[0].text.rsplit_once(" ×")) {
        line = vec![Tone::Danger.of(format!("{count}× ")), Tone::Plain.of(call)];
    }
    if let Some(activity::Context { tokens: COSTLY_CONTEXT_TOKENS.., cache: Some(Cache::Warm { for_ms }) }) =
        shown.context
        && for_ms <= CACHE_WARNING_MS
        && !state.kind.is_spending()
    {
        let gap = if line[0].text.is_empty() { "" } else { " · " };
        line.push(Tone::Warning.of(format!("{gap}cache cold in {}", spell::duration(for_ms))));
    }
    line
}

/// `━━╸── 96k`
fn context(shown: &Shown) -> Line {
    let Some(activity::Context { tokens, .. }) = shown.context else { return Line::new() };
    let tone = if tokens >= LARGE_CONTEXT_TOKENS { Tone::Warning } else { Tone::Accent };
    let count = if tokens < 999_500 { format!("{}k", (tokens + 500) / 1000) } else { spell::compact(tokens) };
    [gauge(tokens as f64 / LARGE_CONTEXT_TOKENS as f64, 4, tone), vec![Tone::Plain.of(format!(" {count:>4}"))]].concat()
}
