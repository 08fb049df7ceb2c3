//! The first screen's Limits panel: how much of each limit and budget is used. It follows the flags, but nothing that is
//! typed or opened.

use crate::model::calendar::MINUTE_MS;
use crate::present::layout::{pack, width};
use crate::present::{self, Line, Tone, allowances, spell, wrap};
use crate::tally::now::alerts::Budget;
use crate::tally::now::blocks;
use crate::tally::now::limits::{self, Allowance, Forecast};
use crate::tally::query::{GroupKey, Row};
use crate::tui::context::Context;
use crate::tui::widgets::lines::padded;

/// A reading this old says how old it is.
const STALE_MS: i64 = 15 * MINUTE_MS;

#[derive(Default)]
pub struct Limits {
    budgets: Vec<Budget>,
    /// Claude's open 5-hour window, as its calls show it.
    block: Option<Row>,
    /// The snapshot that the block is from.
    edition: u64,
}

impl Limits {
    /// It is called for each snapshot and each key, and every few seconds.
    pub fn refresh(&mut self, cx: &Context) {
        self.budgets = cx.setup.alerts.budgets(cx.snapshot, cx.now);
        if std::mem::replace(&mut self.edition, cx.edition) != cx.edition {
            self.block = blocks::current(cx.snapshot, &cx.flags(), cx.now);
        }
    }

    /// The most important first, since a short pane cuts them.
    pub fn lines(&self, cx: &Context, room: usize) -> Vec<Line> {
        let all = limits::current(cx.snapshot, cx.now);
        let budget_name = |budget: &Budget| format!("{} budget", allowances::scope_name(budget.scope));
        let names = all.iter().map(|one| name(cx, one)).chain(self.budgets.iter().map(budget_name));
        let name_width = names.map(|name| name.len()).max().unwrap_or(0);
        let bar_width = (room / 8).clamp(4, 16);
        let gauge =
            |name: String, share, value| allowances::gauge(&format!("{name:name_width$}"), share, bar_width, value);
        let mut lines = Vec::new();
        for allowance in &all {
            let percent = allowance.latest.used_percent;
            let gauge = gauge(name(cx, allowance), percent / 100.0, format!("{:>3}%", percent.floor()));
            let outlook = pack(outlook(cx, allowance), ", ", room.saturating_sub(width(&gauge) + 2));
            lines.push([padded(&gauge, width(&gauge) + 2), outlook].concat());
        }
        for budget in &self.budgets {
            lines.push(gauge(budget_name(budget), budget.share(), allowances::spent_of(budget, cx.currency())));
        }
        if !all.iter().any(|allowance| allowance.agent == blocks::AGENT) {
            lines.extend(self.without_readings(cx, lines.is_empty(), room));
        }
        lines
    }

    /// Claude Code gives its percentages only to a status line.
    fn without_readings(&self, cx: &Context, is_alone: bool, room: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        if let Some(Row { key: GroupKey::Block(start), sum, .. }) = &self.block
            && blocks::is_open(*start, cx.now)
        {
            let reset = allowances::moment(&cx.setup.zone, blocks::end(*start), cx.now);
            let cost = present::cost(sum, cx.currency());
            let spent = vec![Tone::Quiet.of("claude 5h  "), cost, Tone::Quiet.of(" so far")];
            lines.push(pack(vec![(0, spent), (1, vec![Tone::Quiet.of(format!("resets {reset}"))])], ", ", room));
        }
        let uses_claude = || cx.snapshot.sessions.iter().any(|session| *session.agent == *blocks::AGENT);
        let advice = match lines.is_empty() {
            _ if cx.snapshot.limits.plan_of(blocks::AGENT, &cx.setup.machine, "").is_some() => {
                "Claude's next reply brings new readings."
            }
            false => "For percentages: tallytop setup",
            true if uses_claude() => "To see how much of Claude's limits is used, run: tallytop setup",
            true if is_alone => "No limit is known now. Codex logs its own, and tallytop setup connects Claude Code.",
            true => return lines,
        };
        [lines, wrap(advice, Tone::Quiet, 0, room)].concat()
    }

    /// The tightest limit or budget, for the one line of a small pane. Each piece has its rank.
    pub fn in_brief(&self, cx: &Context) -> Vec<(u8, Line)> {
        let all = limits::current(cx.snapshot, cx.now);
        let limit = limits::tightest(&all);
        let budget = self.budgets.iter().max_by(|one, other| one.share().total_cmp(&other.share()));
        let gauge = |name: &str, share: f64| allowances::gauge(name, share, 4, format!("{}%", (share * 100.0).floor()));
        match (limit, budget) {
            (Some(limit), _) if budget.is_none_or(|budget| budget.share() * 100.0 < limit.latest.used_percent) => {
                let outlook = outlook(cx, limit).into_iter().min_by_key(|piece| piece.0).map(|piece| (2, piece.1));
                [(0, gauge(&name(cx, limit), limit.latest.used_percent / 100.0))].into_iter().chain(outlook).collect()
            }
            (_, Some(budget)) => {
                vec![(0, gauge(&format!("{} budget", allowances::scope_name(budget.scope)), budget.share()))]
            }
            _ => Vec::new(),
        }
    }
}

/// `claude 5h`
fn name(cx: &Context, allowance: &Allowance) -> String {
    present::limits::name(cx.snapshot, allowance.window)
}

/// Where it is heading, when it resets, and how old the reading is. Each has its rank.
fn outlook(cx: &Context, allowance: &Allowance) -> Vec<(u8, Line)> {
    let zone = &cx.setup.zone;
    let forecast = allowance.forecast.map(|forecast| {
        (if let Forecast::FullAt(_) = forecast { 1 } else { 4 }, allowances::forecast(zone, forecast, cx.now))
    });
    let reset = allowance.latest.resets_at.map(|at| format!("resets {}", allowances::moment(zone, at, cx.now)));
    let age_ms = cx.now.millis_since(allowance.latest.seen_at);
    let age = (age_ms >= STALE_MS).then(|| format!("as of {}", spell::ago(age_ms)));
    let quiet = |rank, words: Option<String>| words.map(|words| (rank, vec![Tone::Quiet.of(words)]));
    [forecast, quiet(2, reset), quiet(3, age)].into_iter().flatten().collect()
}
