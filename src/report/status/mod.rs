//! Where things stand, in one line for tmux's status bar or Claude Code's, or as JSON.

mod hook;
mod json;
mod markup;
mod template;

pub use self::hook::Hook;
pub use self::markup::Markup;
pub use self::template::Template;
use self::template::{Field, Piece};
use crate::model::calendar::{Period, Timestamp, Window};
use crate::model::limit::Limit;
use crate::present::currency::{Currency, Precision};
use crate::present::groups::Group;
use crate::present::{self, Line, Tone, allowances, spell, standing};
use crate::tally::now::activity::Rate;
use crate::tally::now::alerts::Rules;
use crate::tally::now::blocks;
use crate::tally::now::limits::{self, Allowance, Forecast};
use crate::tally::now::states::{self, Kind};
use crate::tally::now::today::Today;
use crate::tally::query::filter::Filter;
use crate::tally::query::{self, Row};
use crate::tally::snapshot::Snapshot;
use crate::tally::snapshot::sum::Sum;

const FIVE_HOURS: u32 = 300;
const WEEK: u32 = 10_080;

pub struct Status<'a> {
    snapshot: &'a Snapshot,
    filter: &'a Filter,
    /// Only `statusline` has one.
    hook: Option<&'a Hook>,
    now: Timestamp,
    currency: Currency,
    /// Today's, unless the filter has dates.
    spent: Sum,
    rate: Rate,
    block: Option<Row>,
    allowances: Vec<Allowance<'a>>,
    alerts: &'a Rules,
    kinds: Vec<Kind>,
}

impl<'a> Status<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        filter: &'a Filter,
        alerts: &'a Rules,
        currency: Currency,
        hook: Option<&'a Hook>,
    ) -> Self {
        let now = snapshot.taken_at;
        let Today { spent, rate } = Today::of(snapshot, filter, now);
        let is_dated = filter.window != Window::default();
        let mut allowances = limits::current(snapshot, now);
        allowances.retain(|one| filter.agents.is_empty() || filter.agents.iter().any(|agent| agent == one.agent));
        Self {
            snapshot,
            filter,
            hook,
            now,
            currency,
            spent: if is_dated { query::sum(snapshot, &filter.select(snapshot)) } else { spent },
            rate,
            block: blocks::current(snapshot, filter, now),
            allowances,
            alerts,
            kinds: states::kinds(snapshot, filter, now),
        }
    }

    /// The template's own text is the user's, and is written as it stands.
    pub fn line(&self, template: Option<&Template>, markup: Markup) -> String {
        let Some(Template(pieces)) = template else { return markup.write(&self.usual_line()) };
        let write = |piece: &Piece| match piece {
            Piece::Text(letter) => letter.to_string(),
            Piece::Field(field) => markup.write(&self.field(*field).unwrap_or_default()),
        };
        pieces.iter().map(write).collect()
    }

    fn usual_line(&self) -> Line {
        let labelled =
            |label: &str, field| Some([vec![Tone::Quiet.of(format!("{label} "))], self.field(field)?].concat());
        let period = if self.filter.window == Window::default() {
            "today".into()
        } else {
            self.filter.window.describe(&self.snapshot.zone)
        };
        let block = labelled("block", Field::Block).zip(self.field(Field::Left));
        let block =
            block.map(|(cost, left)| [cost, vec![Tone::Quiet.of(" (")], left, vec![Tone::Quiet.of(" left)")]].concat());
        let mut parts = vec![
            self.field(Field::Model),
            labelled("session", Field::Session),
            labelled(&period, Field::Today),
            self.field(Field::Rate),
            block,
            labelled("context", Field::Context),
        ];
        match self.hook {
            Some(hook) => parts.extend(self.hook_limits(hook).map(|limit| Some(allowances::brief(&limit)))),
            None => parts.extend([self.field(Field::Limits), self.field(Field::States)]),
        }
        parts.push(self.snapshot.history_error().map(|_| vec![Tone::Warning.of("! history missing")]));
        join(parts.into_iter().flatten(), " · ").unwrap_or_default()
    }

    /// The windows that Claude Code sent, each with the newest percentage of any session.
    fn hook_limits(&self, hook: &Hook) -> impl Iterator<Item = Limit> {
        hook.limits(self.snapshot).into_iter().map(|sent| {
            let known =
                self.allowances.iter().find(|one| one.agent == blocks::AGENT && one.latest.shares_window_with(&sent));
            known.map_or(sent, |allowance| allowance.latest)
        })
    }

    /// `None` where there is nothing to say.
    fn field(&self, field: Field) -> Option<Line> {
        let cell = match field {
            Field::Today => present::cost(&self.spent, self.currency),
            Field::Tokens => Tone::Plain.of(spell::compact(self.spent.tokens.total())),
            Field::Month => present::cost(&self.month(), self.currency),
            Field::Rate => standing::rate(&self.rate, self.currency, Precision::Cents),
            Field::Block => present::cost(&self.block.as_ref()?.sum, self.currency),
            Field::Reset => Tone::Plain.of(self.snapshot.zone.format(self.reset()?, "%H:%M")),
            Field::Left => Tone::Plain.of(spell::duration(self.reset()?.millis_since(self.now))),
            Field::FiveHour | Field::Week => {
                let limit = self.limit(if field == Field::Week { WEEK } else { FIVE_HOURS })?;
                allowances::tone(&limit).of(allowances::percent(&limit))
            }
            Field::Limits => {
                let by_agent = self.allowances.chunk_by(|one, next| one.agent == next.agent);
                return join(by_agent.map(|own| self.limits_of_agent(own)), " · ");
            }
            Field::Budgets => {
                return join(
                    self.alerts
                        .budgets(self.snapshot, self.now)
                        .iter()
                        .map(|one| allowances::budget_gauge(one, 6, self.currency)),
                    " · ",
                );
            }
            Field::States => return join(present::states::counts(&self.kinds).map(|(_, count)| vec![count]), " · "),
            Field::Count(kind) => match self.count(kind) {
                0 => Tone::Plain.of("0"),
                count => present::states::tone(kind).of(count.to_string()),
            },
            Field::Model => Tone::Plain.of(&*self.hook?.model()?),
            Field::Session => present::cost(&self.session()?, self.currency),
            Field::Context => Tone::Plain.of(format!("{:.0}%", self.hook?.context_percent()?)),
        };
        Some(vec![cell])
    }

    /// `claude 5h 74% (full at 15:40) week 41% (3m ago)`
    fn limits_of_agent(&self, own: &[Allowance]) -> Line {
        let mut words = vec![vec![Tone::Quiet.of(own[0].agent)]];
        for allowance in own {
            words.push(allowances::brief(&allowance.latest));
            let full = allowance.forecast.filter(|forecast| matches!(forecast, Forecast::FullAt(_)));
            let words_for = |full| allowances::forecast(&self.snapshot.zone, full, self.now);
            words.extend(
                full.map(|full| [vec![Tone::Quiet.of("(")], words_for(full), vec![Tone::Quiet.of(")")]].concat()),
            );
        }
        words.push(vec![Tone::Quiet.of(allowances::age(allowances::age_ms(own, self.now)))]);
        words.join(&Tone::Plain.of(" "))
    }

    /// Claude's, or else that of the first agent that has such a window.
    fn limit(&self, window_minutes: u32) -> Option<Limit> {
        let alike = self.allowances.iter().filter(|one| one.latest.window_minutes == window_minutes);
        alike.min_by_key(|one| one.agent != blocks::AGENT).map(|one| one.latest)
    }

    fn open_block(&self) -> Option<Group<'_>> {
        Some(Group { snapshot: self.snapshot, row: self.block.as_ref()?, now: self.now })
    }

    fn reset(&self) -> Option<Timestamp> {
        let of_block = self.open_block().and_then(Group::block_start).map(blocks::end);
        of_block.or_else(|| self.limit(FIVE_HOURS)?.resets_at)
    }

    fn count(&self, kind: Kind) -> u64 {
        self.kinds.iter().filter(|&&one| one == kind).count() as u64
    }

    fn month(&self) -> Sum {
        let month = Period::Month.window(self.snapshot.zone.day(self.now), 0);
        query::sum(self.snapshot, &self.filter.over(month).select(self.snapshot))
    }

    fn session(&self) -> Option<Sum> {
        let bundles = self.hook?.session(self.snapshot)?.bundles.clone();
        Some(bundles.map(|id| self.snapshot.bundle(id).sum()).collect())
    }
}

fn join(parts: impl Iterator<Item = Line>, separator: &str) -> Option<Line> {
    Some(parts.collect::<Vec<_>>().join(&Tone::Plain.of(separator))).filter(|line| !line.is_empty())
}
