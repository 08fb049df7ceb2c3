//! The fields of a row that is one call.

use std::cell::OnceCell;

use super::currency::Precision;
use super::field::Importance::{Essential, High, Low, Lowest, Medium, VeryHigh, VeryLow};
use super::field::{Audience, Field, FieldContext, Fields, Figures, Section, Summed, Value, Width, sums};
use super::{Amount, Cell, Tone, kinds, spell};
use crate::model::message::Marks;
use crate::model::money::Usd;
use crate::model::record::Tools;
use crate::tally::profile::causes::{Cause, causes};
use crate::tally::query;
use crate::tally::snapshot::item::{Item, ItemId};
use crate::tally::snapshot::sum::Sum;

/// It is made when it is needed, as there can be millions.
pub struct MessageRow {
    id: ItemId,
    sum: Sum,
    cost_as: Option<Usd>,
    cause: OnceCell<Option<Cause>>,
}

impl MessageRow {
    pub fn new(id: ItemId, cx: &FieldContext) -> Self {
        let item = Item::new(cx.snapshot, id);
        let cost_as = cx.price_as.map(|model| model.cost_instead(&item.message));
        Self { id, sum: item.sum(), cost_as, cause: OnceCell::new() }
    }

    fn cause(&self, cx: &FieldContext) -> Option<&Cause> {
        self.cause.get_or_init(|| causes(self.item(cx)).into_iter().next()).as_ref()
    }
}

impl Summed for MessageRow {
    fn figures(&self) -> Figures<'_> {
        Figures { cost_as: self.cost_as, ..Figures::of(&self.sum) }
    }
}

/// A row that is about one call.
pub trait OfCall {
    fn item<'a>(&self, cx: &FieldContext<'a>) -> Item<'a>;
}

impl OfCall for MessageRow {
    fn item<'a>(&self, cx: &FieldContext<'a>) -> Item<'a> {
        Item::new(cx.snapshot, self.id)
    }
}

/// Whose call it was, and why it was expensive, outlast the counts in a narrow terminal.
pub fn fields(cx: &FieldContext) -> Fields<MessageRow> {
    type Own = Field<MessageRow>;
    let key = Own::new("key", "KEY", |row, cx| Value::text(format!("{:016x}", row.item(cx).message.key.0)));
    Fields::new([key.width(Width::Whole)])
        .and(sums::counts(cx))
        .only_on_request(&["messages"])
        .change("lines", |field| field.importance(Lowest))
        .change("tokens", |field| field.importance(High))
        .change("output", |field| field.shown(output))
        .change("cost_usd", |field| field.shown(|row, cx| Amount::cost_of(&row.sum).cell(cx.currency, Precision::Fine)))
        .change("cost_as_usd", |field| {
            field.shown(|row, cx| {
                row.cost_as.map_or_default(|usd| Amount::exact(usd).cell(cx.currency, Precision::Fine))
            })
        })
        .and([
            time().section(Section::Name).importance(Essential),
            title().importance(VeryHigh),
            Own::new("session", "SESSION ID", |row, cx| Value::text(&*row.item(cx).session().thread.id))
                .width(Width::Whole),
            Own::new("agent", "AGENT", |row, cx| Value::text(&*row.item(cx).session().agent)).width(Width::Whole),
            Own::new("machine", "MACHINE", |row, cx| Value::text(&*row.item(cx).bundle.labels.machine))
                .importance(query::has_several_machines(cx.snapshot).then_some(Low))
                .width(Width::WORD),
            Own::new("project", "PROJECT", |row, cx| Value::text(row.item(cx).session().project())).width(Width::WORD),
            Own::new("branch", "BRANCH", |row, cx| Value::unless_empty(&row.item(cx).bundle.labels.branch))
                .width(Width::WORD),
            author().importance(Low),
            Own::new("model", "MODEL", |row, cx| Value::text(&*row.item(cx).bundle.labels.model.id))
                .shown(|row, cx| Tone::Plain.of(spell::short_model(&row.item(cx).bundle.labels.model.id)))
                .importance(Medium)
                .width(Width::WORD),
            Own::new("cache_write_1h", "C.WRITE 1H", |row, cx| {
                Value::Tokens(row.item(cx).message.cache_write_1h.into())
            }),
            Own::new("web_searches", "SEARCHES", |row, cx| Value::Count(row.item(cx).message.web_searches.into())),
            Own::new("unfinished", "UNFINISHED", |row, _| Value::Flag(row.sum.unfinished_messages > 0)),
            Own::new("approximate_time", "APPROXIMATE TIME", |row, cx| {
                Value::Flag(row.item(cx).message.has(Marks::APPROXIMATE_TIME))
            }),
            Own::new("why", "WHY", |row, cx| row.cause(cx).map(|cause| Value::text(cause.reason.to_string())).into())
                .shown(why)
                .section(Section::Remarks)
                .importance(VeryHigh)
                .width(Width::Text { least: 14, wanted: 40 }),
            Own::new("otherwise_usd", "OTHERWISE", |row, cx| {
                row.cause(cx).map(|cause| Value::usd(cause.otherwise)).into()
            }),
        ])
        .and(sums::frame())
        .and(sums::doubts())
        .and([
            Own::new("tools", "DID", |row, cx| {
                Value::text(row.item(cx).record().tools.joined().replace(Tools::SEPARATOR, " "))
            })
            .shown(|row, cx| Tone::Plain.of(did(row.item(cx))))
            .importance(VeryLow)
            .width(Width::Text { least: 14, wanted: 26 }),
            Own::new("prompt_time", "PROMPT TIME", |row, cx| row.item(cx).message.prompt_at.map(Value::Time).into()),
        ])
        .and(sums::closing(cx))
}

pub fn time<R: OfCall>() -> Field<R> {
    Field::new("time", "TIME", |row: &R, cx| Value::Time(row.item(cx).message.at))
        .shown(|row, cx| {
            let message = row.item(cx).message;
            let doubt = if message.has(Marks::APPROXIMATE_TIME) { "~" } else { "" };
            Tone::Plain.of(format!("{doubt}{}", cx.time(message.at)))
        })
        .width(Width::Whole)
}

/// What people know its session by.
pub fn title<R: OfCall>() -> Field<R> {
    Field::new("title", "SESSION", |row: &R, cx| Value::text(cx.snapshot.label(row.item(cx).session())))
        .audience(Audience::People)
        .width(Width::Text { least: 12, wanted: 22 })
}

pub fn author<R: OfCall>() -> Field<R> {
    Field::new("by", "BY", |row: &R, cx| Value::text(row.item(cx).author()))
        .shown(|row, cx| match row.item(cx).author() {
            "main" => Tone::Quiet.of("main"),
            subagent => Tone::Accent.of(subagent),
        })
        .width(Width::WORD)
}

fn output(row: &MessageRow, cx: &FieldContext) -> Cell {
    if cx.marks_undercounts && row.sum.undercounted.tokens > 0 {
        let [first, last] = [row.sum.first_line.output, row.sum.tokens.output].map(spell::grouped);
        return Tone::Undercount.of(format!("{first} → {last}"));
    }
    Tone::Plain.of(kinds::output(&row.sum, |count| cx.tokens(count)))
}

fn why(row: &MessageRow, cx: &FieldContext) -> Cell {
    let message = row.item(cx).message;
    if message.has(Marks::SUBTOTAL) {
        Tone::Quiet.of(format!("total of {}", spell::counted(message.calls.into(), "call")))
    } else if message.has(Marks::ESTIMATED_SHARE) {
        Tone::Quiet.of("share of a total")
    } else {
        row.cause(cx).map_or_default(|cause| Tone::Warning.of(cause.reason.to_string()))
    }
}

/// `Edit cart.py` for each tool that a message called, or the tool's name alone until its log has been read.
pub fn calls(item: Item<'_>) -> impl Iterator<Item = String> {
    item.record().tools.names().enumerate().map(move |(call, name)| {
        let subject = item.session().words().subject(item.record(), call);
        subject.map_or_else(
            || spell::tool(name).into(),
            |subject| format!("{} {}", spell::tool(name), without_cd(&subject)),
        )
    })
}

/// Many commands begin by changing to the same long path, which would be all that a column has room for.
fn without_cd(subject: &str) -> &str {
    subject.split_once(" && ").filter(|(first, _)| first.starts_with("cd ")).map_or(subject, |(_, rest)| rest)
}

/// The first call, and how many follow it. Empty for a message that called no tool.
pub fn did(item: Item) -> String {
    match (calls(item).next(), item.record().tools.count()) {
        (Some(first), count @ 2..) => format!("{first} +{}", count - 1),
        (first, _) => first.unwrap_or_default(),
    }
}
