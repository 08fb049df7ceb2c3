//! The fields of a row that is one prompt.

use super::field::Importance::{Essential, High, Low, Medium, VeryLow};
use super::field::{Audience, Field, FieldContext, Fields, Figures, Section, Summed, Value, Width, sums};
use super::{Cell, Tone};
use crate::model::text::Name;
use crate::tally::profile::prompts::Prompt;
use crate::tally::snapshot::{Session, Snapshot};

impl Summed for Prompt {
    fn figures(&self) -> Figures<'_> {
        Figures { cost_as: self.cost_as, ..Figures::of(&self.sum) }
    }
}

/// Its start, once that has been read from the log.
pub fn text(snapshot: &Snapshot, prompt: &Prompt) -> Option<Name> {
    snapshot.session_of(prompt.bundle()).words().prompt(prompt.asked_at?)
}

fn session<'a>(prompt: &Prompt, cx: &FieldContext<'a>) -> &'a Session {
    cx.snapshot.session_of(prompt.bundle())
}

pub fn fields(with_text: bool, cx: &FieldContext) -> Fields<Prompt> {
    type Own = Field<Prompt>;
    let key = Own::new("key", "KEY", |prompt, cx| {
        Value::text(format!("{}@{}", session(prompt, cx).thread.id, prompt.began_at().millis()))
    });
    let words = Own::new("text", "PROMPT", |prompt, cx| {
        text(cx.snapshot, prompt).map(|text| Value::text(text.to_string())).into()
    });
    Fields::new([key.width(Width::Whole)])
        .and(sums::counts(cx))
        .only_on_request(&["input", "output", "cache_read", "cache_write"])
        .change("messages", |field| field.importance(Medium))
        .and([
            Own::new("time", "TIME", |prompt, _| Value::Time(prompt.began_at()))
                .section(Section::Name)
                .importance(Essential)
                .width(Width::Whole),
            Own::new("title", "SESSION", |prompt, cx| Value::text(cx.snapshot.label(session(prompt, cx))))
                .audience(Audience::People)
                .section(Section::Name)
                .importance(High)
                .width(Width::Text { least: 12, wanted: 22 }),
            Own::new("session", "SESSION ID", |prompt, cx| Value::text(&*session(prompt, cx).thread.id))
                .width(Width::Whole),
            Own::new("agent", "AGENT", |prompt, cx| Value::text(&*session(prompt, cx).agent)).width(Width::Whole),
            Own::new("project", "PROJECT", |prompt, cx| Value::text(session(prompt, cx).project())).width(Width::WORD),
            Own::new("duration_ms", "TOOK", |prompt, _| Value::Millis(prompt.duration_ms())).importance(Low),
            Own::new("subagents", "SUBAGENTS", |prompt, _| Value::Count(prompt.subagents.into()))
                .shown(|prompt, _| match prompt.subagents {
                    0 => Cell::default(),
                    count => Tone::Accent.of(count.to_string()),
                })
                .importance(VeryLow),
            Own::new("prompt_known", "PROMPT KNOWN", |prompt, _| Value::Flag(prompt.asked_at.is_some())),
        ])
        .and_if(with_text, [words.shown(text_cell).section(Section::Name).importance(Essential).width(Width::SENTENCE)])
        .and(sums::frame())
        .and(sums::doubts())
        .and(sums::closing(cx))
}

fn text_cell(prompt: &Prompt, cx: &FieldContext) -> Cell {
    match (text(cx.snapshot, prompt), prompt.asked_at) {
        (Some(text), _) => Tone::Plain.of(&*text),
        (None, None) => Tone::Quiet.of("(no prompt known)"),
        (None, Some(_)) if session(prompt, cx).is_gone => Tone::Quiet.of("(log gone)"),
        (None, Some(_)) => Tone::Quiet.of("…"),
    }
}
