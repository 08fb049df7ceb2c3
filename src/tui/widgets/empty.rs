//! What a list says when it has no rows.

use crate::present::{Line, Tone, wrap};
use crate::tui::context::Context;

pub fn lines(cx: &Context, is_waiting: bool, room: usize) -> Vec<Line> {
    let say = |words: &str, tone| wrap(words, tone, 0, room);
    if cx.is_reading() {
        return say("Reading logs…", Tone::Quiet);
    }
    if is_waiting {
        return say("Adding up…", Tone::Quiet);
    }
    if cx.snapshot.sessions.is_empty() {
        let found = if cx.snapshot.health.log_count == 0 { "No logs yet." } else { "No usage in the logs yet." };
        return [
            say(&format!("{found} For a look around, run tallytop --demo"), Tone::Strong),
            say("Watching for them in:", Tone::Plain),
            say(&cx.setup.places.join(", "), Tone::Quiet),
        ]
        .concat();
    }
    if !cx.search.is_empty() && cx.jobs.is_recalling() {
        return say("Searching the logs…", Tone::Quiet);
    }
    let ways_out = [
        (!cx.search.is_empty(), "Esc clears the search."),
        (cx.switches.only_zero_cost, "z shows paid usage again."),
        (cx.dates.is_some() && cx.filter.window != Default::default(), "p, [ and ] change the period."),
        (cx.is_opened && cx.search.is_empty(), "Esc goes back."),
    ];
    let ways_out = ways_out.into_iter().filter(|way| way.0).map(|way| way.1.to_owned());
    let advice: Vec<String> = ways_out.chain(cx.flags().unknown_names(cx.snapshot)).collect();
    [say("Nothing matches.", Tone::Strong), say(&advice.join(" "), Tone::Quiet)].concat()
}
