//! The fields of a row that adds up several calls: a session, a model, a day, a block and so on.

use super::currency::{Currency, Precision};
use super::field::Importance::{Essential, High, Low, Medium, VeryHigh, VeryLow};
use super::field::{Audience, Field, FieldContext, Fields, Figures, InParts, Section, Summed, Value, Width, sums};
use super::{Amount, Cell, Tone, at_least, spell, standing, states};
use crate::model::calendar::{Period, Timestamp};
use crate::tally::now::activity::{self, Context, Rate};
use crate::tally::now::blocks;
use crate::tally::now::states::State;
use crate::tally::query::{self, By, GroupKey, Row};
use crate::tally::snapshot::sum::Pricing;
use crate::tally::snapshot::{Session, Snapshot};

/// Marks a session that only history still holds.
pub const GONE: &str = "†";

/// What each row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    By(By),
    Block,
}

impl Summed for Row {
    fn figures(&self) -> Figures<'_> {
        let earlier = self.earlier.as_ref().map(|earlier| &earlier.sum);
        Figures {
            sum: &self.sum,
            earlier,
            cost_as: self.cost_as,
            worth: self.worth.as_deref(),
            limit_points: self.limit.and_then(|it| it.points),
        }
    }
}

impl Summed for query::Totals {
    fn figures(&self) -> Figures<'_> {
        Figures {
            sum: &self.sum,
            earlier: Some(&self.earlier),
            cost_as: self.cost_as,
            worth: self.worth.as_ref(),
            limit_points: None,
        }
    }
}

/// `split` is the second grouping, if there is one.
pub fn fields(kind: GroupKind, split: Option<By>, shows_fees: bool, cx: &FieldContext) -> Fields<Row> {
    let is_session = kind == GroupKind::By(By::Session);
    let is_month = kind == GroupKind::By(By::Period(Period::Month));
    Fields::new([key(kind)])
        .and(split.map(part_key))
        .and(sums::counts(cx))
        .and(match kind {
            GroupKind::By(By::Session) => of_session(cx.snapshot),
            GroupKind::By(by) => of_several_sessions(by),
            GroupKind::Block => of_block(),
        })
        .and([
            Field::new("first_at", "FIRST", |row: &Row, _| row.times().map(|times| Value::Time(*times.start())).into())
                .in_parts(InParts::Split),
            Field::new("last_at", "LAST", |row: &Row, _| row.times().map(|times| Value::Time(*times.end())).into())
                .shown(|row, cx| {
                    let group = Group::of(row, cx);
                    (if group.is_active() { Tone::Active } else { Tone::Quiet }).of(group.age().unwrap_or_default())
                })
                .in_parts(InParts::Split)
                .importance(is_session.then_some(Medium)),
        ])
        .and_if(shows_fees && is_month, of_subscription())
        .and(sums::frame())
        .and(sums::doubts())
        .and_if(is_session, of_running_session())
        .and(sums::closing(cx))
        .and_if(shows_fees, [fee_share().importance((kind == GroupKind::By(By::Project)).then_some(High))])
        .and([Field::new("rate", "NOW", |row, cx| Value::usd(Group::of(row, cx).rate().per_hour()))
            .shown(|row, cx| match Group::of(row, cx).rate() {
                rate if rate.is_spending() => standing::rate(&rate, cx.currency, Precision::Rounded),
                _ => Cell::default(),
            })
            .audience(Audience::People)])
}

pub fn heading(by: By) -> &'static str {
    match by {
        By::Session => "SESSION",
        By::Model => "MODEL",
        By::Project | By::Branch => "PROJECT",
        By::Agent => "AGENT",
        By::Machine => "MACHINE",
        By::Skill => "SKILL",
        By::Subagent => "SUBAGENT",
        By::Period(Period::Day) => "DAY",
        By::Period(Period::Week) => "WEEK",
        By::Period(Period::Month) => "MONTH",
    }
}

pub fn key(kind: GroupKind) -> Field<Row> {
    let key = |heading| Field::new("key", heading, |row: &Row, _| Value::text(row.key.to_string()));
    let name = |heading, width| {
        let field = key(heading).shown(|row, cx| Tone::Plain.of(Group::of(row, cx).name()));
        field.section(Section::Name).importance(Essential).width(width)
    };
    match kind {
        GroupKind::By(By::Session) => key("ID")
            .shown(|row, cx| Tone::Quiet.of(cx.snapshot.short_id(session(row, cx))))
            .importance(Low)
            .width(Width::Whole),
        GroupKind::By(by @ By::Period(_)) => name(heading(by), Width::Whole),
        GroupKind::By(by) => name(heading(by), Width::NAME),
        GroupKind::Block => name("BLOCK", Width::Whole),
    }
}

/// Names the part that a line of CSV is about.
pub fn part_key(by: By) -> Field<Row> {
    let field = Field::new(by.noun(), heading(by), |part: &Row, _| Value::text(part.key.to_string()));
    field.audience(Audience::Csv).in_parts(InParts::Split).width(Width::NAME)
}

fn session<'a>(row: &Row, cx: &FieldContext<'a>) -> &'a Session {
    cx.snapshot.session_of(row.bundles[0])
}

fn top_model() -> Field<Row> {
    Field::new("top_model", "MODEL", |row: &Row, cx| Value::text(row.top_model(cx.snapshot)))
        .shown(|row, cx| Tone::Plain.of(spell::short_model(row.top_model(cx.snapshot))))
        .width(Width::WORD)
}

fn of_session(snapshot: &Snapshot) -> Vec<Field<Row>> {
    let has_several_agents = snapshot.sessions.array_windows().any(|[one, next]| one.agent != next.agent);
    vec![
        Field::new("title", "SESSION", |row, cx| session(row, cx).known_label().map(Value::text).into())
            .shown(|row, cx| Tone::Plain.of(Group::of(row, cx).name()))
            .section(Section::Name)
            .importance(Essential)
            .width(Width::NAME),
        Field::new("agent", "AGENT", |row, cx| Value::text(&*session(row, cx).agent))
            .shown(|row, cx| Tone::Quiet.of(&*session(row, cx).agent))
            .importance(has_several_agents.then_some(VeryLow))
            .width(Width::Whole),
        Field::new("machine", "MACHINE", |row: &Row, cx| Value::text(row.machine(cx.snapshot)))
            .importance(query::has_several_machines(snapshot).then_some(High))
            .width(Width::WORD),
        Field::new("project", "PROJECT", |row, cx| Value::text(session(row, cx).project()))
            .shown(|row, cx| Tone::Accent.of(session(row, cx).project()))
            .importance(High)
            .width(Width::WORD),
        Field::new("folder", "FOLDER", |row, cx| session(row, cx).folder.as_deref().map(Value::text).into())
            .width(Width::NAME),
        top_model().importance(Medium),
        Field::new("active", "ACTIVE", |row, cx| Value::Flag(Group::of(row, cx).is_active())),
        Field::new("log_gone", "LOG GONE", |row, cx| Value::Flag(session(row, cx).is_gone)),
    ]
}

fn of_running_session() -> [Field<Row>; 5] {
    fn state(row: &Row, cx: &FieldContext) -> Option<State> {
        Group::of(row, cx).state()
    }
    fn cache(row: &Row, cx: &FieldContext) -> Option<Cell> {
        Group::of(row, cx).context()?.cache.as_ref().map(states::cache)
    }
    [
        Field::new("state", "STATE", |row, cx| state(row, cx).map(|state| Value::text(state.kind.name())).into())
            .shown(|row, cx| match (state(row, cx), Group::of(row, cx).age()) {
                (Some(state), _) => states::word(state.kind),
                (None, Some(age)) if age.starts_with(|first: char| first.is_ascii_digit()) => {
                    Tone::Quiet.of(age + " ago")
                }
                (None, age) => Tone::Quiet.of(age.unwrap_or_default()),
            })
            .width(Width::Steady("REPEATING".len())),
        Field::new("doing", "DOING", |row, cx| {
            state(row, cx).and_then(|state| state.doing).map(|doing| Value::text(doing.name().to_owned())).into()
        })
        .shown(|row, cx| state(row, cx).map_or_default(|state| states::doing(&state, cx.now)))
        .width(Width::Steady("permission 2m".len())),
        Field::new("state_since", "STATE SINCE", |row, cx| state(row, cx).map(|state| Value::Time(state.since)).into()),
        Field::new("context", "CONTEXT", |row, cx| {
            Group::of(row, cx).context().map(|context| Value::Tokens(context.tokens)).into()
        })
        .audience(Audience::People),
        Field::new("cache", "CACHE", |row, cx| cache(row, cx).map(|cell| Value::text(cell.text)).into())
            .shown(|row, cx| cache(row, cx).unwrap_or_default())
            .audience(Audience::People),
    ]
}

fn of_several_sessions(by: By) -> Vec<Field<Row>> {
    let mut fields = Vec::new();
    if by == By::Branch {
        fields.extend([
            Field::new("project", "PROJECT", |row, cx| Value::text(session(row, cx).project())).width(Width::WORD),
            Field::new("branch", "BRANCH", |row: &Row, cx| {
                Value::unless_empty(&cx.snapshot.bundle(row.bundles[0]).labels.branch)
            })
            .width(Width::WORD),
        ]);
    }
    fields.extend([
        top_model().audience(Audience::People),
        Field::new("sessions", "SESSIONS", |row: &Row, cx| Value::Count(cx.snapshot.session_count(row.own_bundles())))
            .in_parts(InParts::Split)
            .importance((!matches!(by, By::Model | By::Period(_))).then_some(VeryLow)),
    ]);
    fields
}

fn of_block() -> Vec<Field<Row>> {
    fn outlook(row: &Row, cx: &FieldContext) -> Option<blocks::Outlook> {
        blocks::outlook(cx.snapshot, row, cx.now)
    }
    vec![
        Field::new("resets_at", "RESETS", |row, cx| {
            Group::of(row, cx).block_start().map(|start| Value::Time(blocks::end(start))).into()
        }),
        Field::new("active", "ACTIVE", |row, cx| {
            Value::Flag(Group::of(row, cx).block_start().is_some_and(|start| blocks::is_open(start, cx.now)))
        }),
        Field::new("cost_per_hour_usd", "PER HOUR", |row, cx| {
            outlook(row, cx).map(|outlook| Value::Amount(Amount::of(&row.sum, outlook.per_hour))).into()
        })
        .in_parts(InParts::Once),
        Field::new("projected_cost_usd", "PROJECTED", |row, cx| {
            outlook(row, cx).map(|outlook| Value::Amount(Amount::of(&row.sum, outlook.cost_at_end))).into()
        })
        .in_parts(InParts::Once),
    ]
}

/// Only whole billing periods have one, so that an invoice never shares out a part of a fee as if it were all.
fn fee_share() -> Field<Row> {
    Field::of_sum("fee_share_usd", "FEE SHARE", |it, _| {
        it.worth.filter(|worth| !worth.is_cut).map(|worth| Value::usd(worth.fee)).into()
    })
}

fn of_subscription() -> [Field<Row>; 3] {
    [
        Field::of_sum("subscription_usd", "FEE", |it, _| it.worth.map(|worth| Value::usd(worth.fee)).into()),
        Field::of_sum("subscription_value_usd", "VALUE", |it, _| {
            it.worth.map(|worth| Value::Amount(Amount::cost_of(&worth.usage))).into()
        }),
        Field::of_sum("subscription", "SUBSCRIPTION", |it, cx| {
            it.worth.map(|worth| Value::text(standing::worth(worth, cx.currency))).into()
        })
        .audience(Audience::People)
        .importance(VeryHigh),
    ]
    .map(|field| field.in_parts(InParts::Once))
}

/// A row at one moment.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub snapshot: &'a Snapshot,
    pub row: &'a Row,
    pub now: Timestamp,
}

impl<'a> Group<'a> {
    pub fn of(row: &'a Row, cx: &FieldContext<'a>) -> Self {
        Self { snapshot: cx.snapshot, row, now: cx.now }
    }

    /// For a row of sessions, its session.
    pub fn session(self) -> &'a Session {
        self.snapshot.session_of(self.row.bundles[0])
    }

    /// How long ago its last call was.
    fn age(self) -> Option<String> {
        Some(spell::age(self.now.millis_since(*self.row.times()?.end())))
    }

    pub fn is_active(self) -> bool {
        activity::is_active(&self.row.sum, self.now)
    }

    pub fn rate(self) -> Rate {
        Rate::of_row(self.snapshot, self.row, self.now)
    }

    /// For a row of sessions, what its session is doing if it runs.
    pub fn state(self) -> Option<State> {
        let session = matches!(self.row.key, GroupKey::Session { .. }).then(|| self.session())?;
        session.evidence.as_ref()?.state(self.now)
    }

    /// Only a running session's is of interest, and looking at any other would load its messages.
    fn context(self) -> Option<Context> {
        self.state().and_then(|_| activity::context(self.snapshot, self.session(), self.now))
    }

    pub fn block_start(self) -> Option<Timestamp> {
        if let GroupKey::Block(start) = self.row.key { Some(start) } else { None }
    }

    /// `resets 17:00 (in 2h28m)`, for an open block.
    pub fn block_reset(self) -> Option<String> {
        let end = blocks::end(self.block_start()?);
        let left = spell::duration(end.millis_since(self.now));
        Some(format!("resets {} (in {left})", self.snapshot.zone.format(end, "%H:%M")))
    }

    /// `heading for $17.81`, for an open block that is being spent from.
    pub fn block_projection(self, currency: Currency) -> Option<String> {
        let sum = &self.row.sum;
        let is_telling = self.rate().is_spending() && sum.pricing() != Pricing::Unpriced;
        let outlook = blocks::outlook(self.snapshot, self.row, self.now).filter(|_| is_telling)?;
        Some(format!("heading for {}", at_least(sum, outlook.cost_at_end, currency)))
    }

    pub fn name(self) -> String {
        match &self.row.key {
            GroupKey::Session { .. } => self.snapshot.label(self.session()).into(),
            GroupKey::Period(Period::Day, day) => day.format("%Y-%m-%d %a"),
            GroupKey::Block(start) => {
                let zone = &self.snapshot.zone;
                format!("{}–{}", zone.format(*start, "%Y-%m-%d %H:%M"), zone.format(blocks::end(*start), "%H:%M"))
            }
            key => key.to_string(),
        }
    }
}
