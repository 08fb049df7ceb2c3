//! The header's lines for what is used up: limits first, then budgets, the open block and subscriptions.

use crate::model::calendar::MINUTE_MS;
use crate::present::groups::Group;
use crate::present::layout::{pack, width};
use crate::present::{Line, Tone, allowances, standing};
use crate::tally::now::limits::{self, Allowance, Forecast};
use crate::tui::state::{App, Billing};

/// A reading this old says how old it is.
const STALE_MS: i64 = 5 * MINUTE_MS;
const GAP: &str = "   ";

/// Ranked pieces that share a line, and are parted by one space.
type Topic = Vec<(u8, Line)>;

pub fn lines(app: &App, room: usize) -> Vec<Line> {
    let all = limits::current(&app.snapshot, app.now);
    let by_agent: Vec<&[Allowance]> = all.chunk_by(|one, next| one.agent == next.agent).collect();
    let must_name_agent = by_agent.len() > 1 || all.iter().any(|allowance| allowance.agent != "claude");
    let name_rank = if must_name_agent { 0 } else { 4 };
    let name_width = all.iter().map(|allowance| allowance.agent.len()).max().unwrap_or(0);
    let topic = |own: &&[Allowance]| {
        let name = (name_rank, vec![Tone::Plain.of(format!("{:name_width$}", own[0].agent))]);
        [vec![name], limits(app, own, room)].concat()
    };
    let mut topics: Vec<Topic> = by_agent.iter().map(topic).collect();
    if app.has_tabs() || app.opened.is_empty() && (app.height >= 12 || topics.is_empty()) {
        topics.push(spending(app, &all, room));
    }
    let mut lines: Vec<Line> = Vec::new();
    for line in topics.into_iter().filter(|topic| !topic.is_empty()).map(|topic| pack(topic, " ", room)) {
        match lines.last_mut() {
            Some(last) if width(last) + 2 * GAP.len() + width(&line) <= room => {
                last.push(Tone::Plain.of(GAP.repeat(2)));
                last.extend(line);
            }
            _ => lines.push(line),
        }
    }
    lines
}

pub fn bar_width(room: usize) -> usize {
    match room {
        ..56 => 4,
        56..90 => 6,
        _ => 10,
    }
}

/// Sets a piece further apart from the one before it.
fn apart(piece: Line, room: usize) -> Line {
    [vec![Tone::Plain.of(if room < 56 { " " } else { "  " })], piece].concat()
}

fn limits(app: &App, allowances: &[Allowance], room: usize) -> Topic {
    let zone = &app.setup.zone;
    let is_narrow = room < 56;
    let mut pieces = Topic::new();
    for (index, allowance) in allowances.iter().enumerate() {
        let limit = &allowance.latest;
        let percent = if is_narrow { format!("{}%", limit.used_percent.floor()) } else { allowances::percent(limit) };
        let gauge = allowances::gauge(&allowances::window(limit), limit.used_percent / 100.0, bar_width(room), percent);
        pieces.push((0, if index == 0 { gauge } else { apart(gauge, room) }));
        if let Some(forecast) = allowance.forecast {
            let rank = match forecast {
                Forecast::FullAt(_) => 2,
                Forecast::PercentAtReset(_) if index > 0 => 6,
                Forecast::PercentAtReset(_) => 8,
            };
            // Without a gap it would read as "74% full".
            let gap = vec![Tone::Plain.of(" ")];
            pieces.push((rank, [gap, allowances::forecast(zone, forecast, app.now)].concat()));
        }
        if let Some(at) = limit.resets_at {
            let words =
                format!("{} {}", if is_narrow { "till" } else { "resets" }, allowances::moment(zone, at, app.now));
            pieces.push((if index == 0 { 1 } else { 7 }, vec![Tone::Quiet.of(words)]));
        }
    }
    let age_ms = allowances::age_ms(allowances, app.now);
    pieces.extend((age_ms >= STALE_MS).then(|| (3, vec![Tone::Quiet.of(allowances::age(age_ms))])));
    pieces
}

/// A pane without tabs has room only for the budgets.
fn spending(app: &App, allowances: &[Allowance], room: usize) -> Topic {
    let mut pieces = Topic::new();
    let begin = |pieces: &mut Topic, rank: u8, piece: Line| {
        pieces.push((rank, if pieces.is_empty() { piece } else { apart(piece, room) }));
    };
    for budget in &app.overview.budgets {
        begin(&mut pieces, 0, allowances::budget_gauge(budget, bar_width(room), app.setup.currency));
    }
    if !app.has_tabs() {
        return pieces;
    }
    if let Some(row) = &app.block {
        let block = Group { snapshot: &app.snapshot, row, now: app.now };
        let has_gauge =
            allowances.iter().any(|one| one.latest.opened_at().is_some_and(|at| Some(at) == block.block_start()));
        begin(
            &mut pieces,
            1,
            standing::spent(if has_gauge { "block" } else { "claude 5h block" }, &row.sum, app.setup.currency),
        );
        let reset = block.block_reset().filter(|_| !has_gauge);
        pieces.extend(reset.map(|words| (2, vec![Tone::Quiet.of(format!(" {words}"))])));
        pieces.extend(
            block.block_projection(app.setup.currency).map(|words| (3, vec![Tone::Quiet.of(format!(" {words}"))])),
        );
    }
    if let Some(Billing { first_day, worth }) = &app.overview.billing {
        let label = match *first_day {
            Some(day) if day == day.first_of_month() => day.format("%b "),
            Some(day) => day.format("from %b %-d "),
            None => "plans ".into(),
        };
        begin(&mut pieces, 4, vec![Tone::Quiet.of(label), Tone::Plain.of(standing::worth(worth, app.setup.currency))]);
    }
    pieces
}
