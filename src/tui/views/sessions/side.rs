//! The panel beside the sessions in a wide pane: all about the selected one.

use ratatui::layout::Rect;

use super::columns::Shown;
use crate::model::text::Name;
use crate::present::{Line, Tone, spell, states, wrap};
use crate::tally::query::By;
use crate::tally::snapshot::words::Wanted;
use crate::tui::context::Context;
use crate::tui::widgets::canvas::{Canvas, Panel};
use crate::tui::widgets::columns::project;
use crate::tui::widgets::details::{self, fact, section};
use crate::tui::widgets::lines::when;

const PROMPTS_SHOWN: usize = 6;

pub fn draw(cx: &Context, canvas: &mut Canvas, area: Rect, shown: &Shown) {
    let (room, Shown { entry, row, lead, .. }) = (canvas.room(area), shown);
    let mut lines = wrap(entry.title(cx.snapshot), Tone::Strong, 0, room);
    if let Some(state) = &shown.state {
        lines.push(states::with_age(state, cx.now));
        let words = states::in_words(state, cx.now);
        lines.extend(wrap(&words.text, words.tone, 0, room).into_iter().take(if words.text.is_empty() {
            0
        } else {
            4
        }));
    }
    lines.extend([Line::new(), fact("project", &project(lead))]);
    let labels = &cx.snapshot.bundle(row.bundles[row.bundles.len() - 1]).labels;
    let facts = [
        ("branch", labels.branch.to_string()),
        ("agent", format!("{} {}", lead.agent, cx.snapshot.short_id(lead))),
        ("machine", if labels.machine == cx.setup.machine { String::new() } else { labels.machine.to_string() }),
        ("when", row.times().map_or_default(|it| when(&cx.setup.zone, (*it.start(), *it.end()), cx.now))),
        ("context", shown.context.as_ref().map_or_default(|it| format!("{} tokens", spell::compact(it.tokens)))),
    ];
    lines.extend(facts.into_iter().filter(|it| !it.1.is_empty()).map(|(label, it)| fact(label, &[Tone::Plain.of(it)])));
    lines.extend(details::amounts(&row.sum, cx.currency()));
    if let Some(found) = shown.found {
        lines.extend(section(
            "The prompt that matched",
            wrap(&found.excerpt(cx).into_iter().map(|cell| cell.text).collect::<String>(), Tone::Plain, 0, room)
                .into_iter()
                .take(8)
                .collect(),
        ));
    }
    if row.sum.messages > 0 {
        lines.extend(section("By kind of token", details::by_kind(&row.sum, cx.currency(), room)));
        lines.extend(section("By model", details::parts(cx, row, By::Model, room)));
    }
    if entry.team.is_some() {
        lines.extend(section("The team", details::parts(cx, row, By::Session, room)));
    } else {
        cx.recall([*lead], Wanted::Prompts);
        let prompt =
            |(at, text): (_, Name)| vec![Tone::Quiet.of(cx.setup.zone.format(at, "%H:%M  ")), Tone::Plain.of(&*text)];
        lines.extend(section(
            "Last prompts",
            lead.words().last_prompts(PROMPTS_SHOWN).into_iter().map(prompt).collect(),
        ));
    }
    canvas.panel(area, &Panel::new(if entry.team.is_some() { "Selected team" } else { "Selected session" }), &lines);
}
