//! Where things stand, in one line for tmux's status bar or Claude Code's, or as JSON.

mod hook;
mod json;
mod markup;
mod template;

pub use self::hook::Hook;
pub use self::markup::Markup;
pub use self::template::Template;
use self::template::{Field, Piece};
use crate::model::calendar::{DAY_MS, Period, Timestamp, Window};
use crate::model::limit::{Course, FIVE_HOURS, Limit, WEEK};
use crate::present::currency::{Currency, Precision};
use crate::present::groups::Group;
use crate::present::layout::pack;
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
use crate::tally::snapshot::limits::LimitWindow;
use crate::tally::snapshot::sum::Sum;

/// What tmux gives its status on the right, unless it is told otherwise.
const TMUX_WIDTH: usize = 40;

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
    /// Those of the hook's own account come first.
    allowances: Vec<Allowance<'a>>,
    /// The windows that the hook sent.
    sent: Vec<Allowance<'a>>,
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
        let courses = hook.map_or_default(|hook| hook.courses(snapshot));
        let sent: Vec<Allowance> = courses.iter().filter_map(|course| as_known(snapshot, course)).collect();
        // Two accounts can take turns in one config folder, where nothing but their resets tells them apart.
        allowances.retain(|one| !sent.iter().any(|own| own.window.is_like(one.window)));
        allowances.splice(..0, sent.iter().copied().filter(|own| now < own.window.ends_at));
        let own_plan = sent.first().map(|own| own.window.plan);
        allowances.sort_by_key(|Allowance { window, .. }| {
            (Some(window.plan) != own_plan, window.plan, window.scope.clone(), window.minutes)
        });
        allowances.retain(|one| filter.admits_agent(one.agent));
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
            sent,
            alerts,
            kinds: states::kinds(snapshot, filter, now),
        }
    }

    /// The template's own text is the user's, and is written as it stands.
    pub fn line(&self, template: Option<&Template>, markup: Markup) -> String {
        let Some(Template(pieces)) = template else {
            return markup.write(&if self.hook.is_some() { self.line_of_session() } else { self.line_for_tmux() });
        };
        let write = |piece: &Piece| match piece {
            Piece::Text(letter) => letter.to_string(),
            Piece::Field(field) => markup.write(&self.field(*field).unwrap_or_default()),
        };
        pieces.iter().map(write).collect()
    }

    fn labelled(&self, label: &str, field: Field) -> Option<Line> {
        Some([vec![Tone::Quiet.of(format!("{label} "))], self.field(field)?].concat())
    }

    /// `today $41.20`
    fn value(&self) -> Option<Line> {
        let window = self.filter.window;
        let period = if window == Window::default() { "today".into() } else { window.describe(&self.snapshot.zone) };
        self.labelled(&period, Field::Today)
    }

    /// `block $5.38 (2h28m left)`
    fn block_and_countdown(&self) -> Option<Line> {
        let left = self.field(Field::Left)?;
        Some(
            [self.labelled("block", Field::Block)?, vec![Tone::Quiet.of(" (")], left, vec![Tone::Quiet.of(" left)")]]
                .concat(),
        )
    }

    fn warning(&self) -> Option<Line> {
        self.snapshot.history_error().map(|_| vec![Tone::Warning.of("! history missing")])
    }

    fn line_of_session(&self) -> Line {
        let parts = [
            self.field(Field::Model),
            self.labelled("session", Field::Session),
            self.value(),
            self.field(Field::Rate),
            self.block_and_countdown(),
            self.labelled("context", Field::Context),
        ];
        let limits = self.sent.iter().map(|own| allowances::brief(own.window));
        join(parts.into_iter().flatten().chain(limits).chain(self.warning()), " · ").unwrap_or_default()
    }

    /// Who needs the user comes first. What matters least is left out, until the line fits.
    fn line_for_tmux(&self) -> Line {
        let needy: Vec<Kind> = self.kinds.iter().copied().filter(|kind| kind.needs_user()).collect();
        let who = match &present::states::counts(&needy).collect::<Vec<_>>()[..] {
            [] => None,
            [(_, only)] => Some(vec![only.clone()]),
            [(first, _), ..] => Some(vec![present::states::tone(*first).of(format!("{} need you", needy.len()))]),
        };
        let working = present::states::counts(&self.kinds).find(|(kind, _)| *kind == Kind::Working);
        let tightest = limits::tightest(&self.allowances);
        let parts = [
            (0, who),
            (1, self.warning()),
            (2, tightest.map(|allowance| self.limit_and_countdown(allowance))),
            (3, self.value()),
            (4, working.map(|(_, count)| vec![count])),
            (5, self.field(Field::Rate).filter(|_| self.rate.is_spending())),
            (6, self.block_and_countdown().filter(|_| tightest.is_none())),
        ];
        let line = pack(parts.into_iter().filter_map(|(rank, part)| Some((rank, part?))).collect(), " · ", TMUX_WIDTH);
        // Dates can take all the room.
        if line.is_empty() { self.field(Field::Today).unwrap_or_default() } else { line }
    }

    /// `5h 74% (2h28m)`, or `codex week 91% (3d)` where the agent is not the obvious one.
    fn limit_and_countdown(&self, Allowance { agent, window, .. }: &Allowance) -> Line {
        let is_obvious =
            *agent == blocks::AGENT && self.allowances.iter().all(|other| other.window.plan == window.plan);
        let owner = (!is_obvious).then(|| Tone::Quiet.of(present::limits::owner(self.snapshot, window) + " "));
        let left = window.resets_at.map(|at| match at.millis_since(self.now) {
            millis @ ..DAY_MS => spell::duration(millis),
            millis => format!("{}d", (millis + DAY_MS / 2) / DAY_MS),
        });
        owner
            .into_iter()
            .chain(allowances::brief(window))
            .chain(left.map(|left| Tone::Quiet.of(format!(" ({left})"))))
            .collect()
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
                let by_agent = self.allowances.chunk_by(|one, next| one.window.plan == next.window.plan);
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
        let mut words = vec![vec![Tone::Quiet.of(present::limits::owner(self.snapshot, own[0].window))]];
        for allowance in own {
            words.push(allowances::brief(allowance.window));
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
        let alike =
            self.allowances.iter().filter(|one| one.window.minutes == window_minutes && one.window.scope.is_empty());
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

/// A window that Claude Code has sent, with the newest percentage that any session has had of it.
fn as_known<'a>(snapshot: &'a Snapshot, sent: &Course) -> Option<Allowance<'a>> {
    let limits = &snapshot.limits;
    let is_same = |window: &&LimitWindow| {
        let is_covered = sent.resets_at.is_none()
            && window.minutes == sent.window_minutes
            && window.span().contains(&sent.latest().seen_at);
        *window.agent == *blocks::AGENT
            && window.scope == sent.scope
            && limits.is_local(window.plan)
            && (is_covered || sent.takes(&window.latest()))
    };
    let window = limits.windows.iter().filter(is_same).max_by_key(|window| window.account == sent.account)?;
    Some(Allowance::of(snapshot, window, snapshot.taken_at))
}

fn join(parts: impl Iterator<Item = Line>, separator: &str) -> Option<Line> {
    Some(parts.collect::<Vec<_>>().join(&Tone::Plain.of(separator))).filter(|line| !line.is_empty())
}
