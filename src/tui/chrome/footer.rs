//! The bottom of the screen: what is wrong, and the keys for the selected row.

use crate::model::remote::Reach;
use crate::model::text;
use crate::present::layout::pack;
use crate::present::{Line, Tone, audit, spell, standing};
use crate::tally::snapshot::sum::Sum;
use crate::tui::app::{App, Mode};
use crate::tui::context::Context;
use crate::tui::handover;
use crate::tui::view::Hint;
use crate::tui::widgets::columns::UNDERCOUNT;
use crate::tui::widgets::lines::spread;

pub fn lines(app: &App, cx: &Context, room: usize, screen_height: usize) -> Vec<Line> {
    let totals = app.page().view.totals().filter(|_| cx.switches.marks_undercounts && screen_height >= 12);
    let trouble = trouble(app, cx).filter(|_| screen_height >= 8).map(|words| vec![Tone::Warning.of(words)]);
    totals.map(|totals| undercount(&totals, room)).into_iter().chain(trouble).chain([keys(app, cx, room)]).collect()
}

/// Says as much as fits of whose mistake the undercount is.
fn undercount(totals: &Sum, room: usize) -> Line {
    let missed = totals.undercounted;
    let (tokens, share) = (spell::compact(missed.tokens), spell::share(missed.tokens, totals.tokens.output));
    let too_high = audit::ratio(totals.every_line.total(), totals.tokens.total()).unwrap_or(1.0);
    let first_lines = format!("Tools that read only a call's first log line miss {tokens} output tokens ({share})");
    let wordings = [
        format!("{first_lines}; those that add up every line count {too_high:.1}× too much. tallytop does neither."),
        format!("{first_lines}. tallytop counts them."),
        format!("Other tools can miss {tokens} output tokens ({share}). tallytop counts them."),
        format!("Other tools can miss {share} of the output."),
    ];
    let fitting = wordings.iter().find(|words| words.len() + 2 <= room).unwrap_or(&wordings[3]);
    vec![Tone::Undercount.of(format!("{UNDERCOUNT} ")), Tone::Plain.of(fitting)]
}

fn trouble(app: &App, cx: &Context) -> Option<String> {
    if let Some(fault) = &app.config_fault {
        return Some(format!("! Config not applied: {}", text::clean(fault)));
    }
    let health = &cx.snapshot.health;
    let lost_links = cx.snapshot.links.iter().filter_map(|link| match &link.reach {
        Reach::Lost { reason, .. } => Some(format!("{}: {reason}", link.machine)),
        Reach::Connecting | Reach::Connected => None,
    });
    let faults = [
        standing::left_out(health),
        health
            .history_fault
            .as_ref()
            .map(|fault| fault.sentence.replace(&format!(" at {}", cx.setup.history_path.display()), "")),
        health.watch_fault.as_ref().map(|_| "no file events, so polling".into()),
        health.price_fault.as_ref().map(|_| "fetched prices unreadable".into()),
    ];
    let faults: Vec<String> = faults.into_iter().flatten().chain(lost_links).collect();
    (!faults.is_empty()).then(|| format!("! {}; see tallytop doctor", text::clean(&faults.join("; "))))
}

fn keys(app: &App, cx: &Context, room: usize) -> Line {
    let (page, gap) = (app.page(), if room >= 100 { "   " } else { "  " });
    let search = vec![Tone::Key.of("/"), Tone::Strong.of(text::clean(&page.search))];
    let spelled = |hint: Hint| (hint.rank, vec![Tone::Key.of(hint.key), Tone::Quiet.of(format!(" {}", hint.words))]);
    if app.mode == Mode::Typing {
        let progress = cx.jobs.is_recalling().then(|| (1, vec![Tone::Warning.of("reading prompts…")]));
        let hints = [Hint::new(2, "enter", "done"), Hint::new(3, "esc", "clear")].map(spelled);
        let hints = pack(progress.into_iter().chain(hints).collect(), gap, room / 2);
        return spread(&[search, vec![Tone::Key.of("▏")]].concat(), &hints, room);
    }
    if let Some(notice) = &app.notice {
        return vec![Tone::Strong.of(notice)];
    }
    let mut hints = Vec::new();
    if !page.search.is_empty() || cx.is_opened {
        hints.push(Hint::new(1, "esc", if page.search.is_empty() { "back" } else { "clear" }));
    }
    hints.extend(page.view.hints(cx));
    if let Some(session) = page.view.selected_session(cx) {
        let rank = if cx.is_opened { 9 } else { 4 };
        hints.push(match handover::pane(cx, session) {
            Ok(_) if cx.setup.desktop.tmux.is_some() => Hint::new(2, "o", "go to pane"),
            _ => Hint::new(rank, "c", "copy resume"),
        });
    }
    hints.extend((page.view.can_search() && page.search.is_empty()).then_some(Hint::new(3, "/", "search")));
    // A view can give `p` a meaning of its own.
    if cx.dates.is_some() && !cx.is_opened && hints.iter().all(|hint| hint.key != "p") {
        hints.push(Hint::new(6, "p", "period"));
        hints.extend(app.shared.period.map(|_| Hint::new(5, "[ ]", "earlier, later")));
    }
    let switches = cx.switches;
    hints.extend(switches.marks_undercounts.then_some(Hint::new(2, "n", "next")));
    hints.retain(|hint| !(hint.key == "u" && switches.marks_undercounts || hint.key == "z" && switches.only_zero_cost));

    // A switch that is on always shows, with the key that turns it off.
    let on = [
        (switches.marks_undercounts, " u undercount "),
        (switches.only_zero_cost, " z free only "),
        (switches.shows_kinds && page.view.totals().is_some(), " b by kind "),
    ];
    let on = on.into_iter().filter(|switch| switch.0).map(|switch| (0, vec![Tone::Chosen.of(switch.1)]));
    let search = (!page.search.is_empty()).then_some((0, search));
    let last = [Hint::new(0, "?", "help"), Hint::new(9, "q", "quit")];
    pack(search.into_iter().chain(on).chain(hints.into_iter().chain(last).map(spelled)).collect(), gap, room)
}
