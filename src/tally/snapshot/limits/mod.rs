//! The windows of subscriptions' limits, and what used them. All that shows a window takes it from here.
//!
//! Every percentage of a window is one that an agent gave. Only its division among calls is an estimate.

mod accounts;
pub mod forecast;
mod rule;
mod weights;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use self::accounts::Witness;
pub use self::rule::{Division, Worth};
pub use self::window::LimitWindow;
use crate::model::account;
use crate::model::calendar::{CLOCK_SLACK_MS, DAY_MS, Timestamp};
use crate::model::limit::{Course, KeptCourse, Limit, SPENDING, Whose};
use crate::model::text::Name;
use crate::prices::names;
use crate::tally::snapshot::bundle::Labels;
use crate::tally::snapshot::{BundleId, Snapshot};

/// How far back a window learns from: what its points are worth, and which hours the user works.
pub const LEARNING_MS: i64 = 28 * DAY_MS;

/// What a row has to do with a limit.
#[derive(Clone, Copy, Debug)]
pub struct InWindow {
    /// A place in `Limits::windows`.
    pub window: usize,
    /// `None` where the readings are too few.
    pub points: Option<f64>,
}

impl InWindow {
    pub fn of(snapshot: &Snapshot, window: usize, bundles: &[BundleId]) -> Self {
        let division = snapshot.limits.division(snapshot, &snapshot.limits.windows[window]);
        Self { window, points: division.map(|division| division.of_bundles(bundles)) }
    }
}

#[derive(Debug, Default)]
pub struct Limits {
    /// By plan, scope and length, and then oldest first.
    pub windows: Vec<LimitWindow>,
    /// Each with its plan, which is the place here of the plan's first witness.
    witnesses: Vec<(Witness, usize)>,
    /// Each plan's bundles, by the time of their first call.
    bundles: OnceLock<Vec<Vec<BundleId>>>,
    learned: rule::Learned,
}

impl Limits {
    pub fn new(kept: Vec<KeptCourse>, this_machine: &Name, now: Timestamp) -> Self {
        let mut by_witness = BTreeMap::<(Name, Name, Name), Vec<Course>>::new();
        for KeptCourse { agent, machine, mut course } in kept {
            // A clock that was ahead has dated these, and they would outrank all that came after them.
            course.readings.retain(|reading| reading.at <= now.plus(CLOCK_SLACK_MS));
            if !course.readings.is_empty() && course.latest().is_credible() {
                let machine = machine.unwrap_or_else(|| this_machine.clone());
                by_witness.entry((agent, machine, course.account.clone())).or_default().push(course);
            }
        }
        let witness = |((agent, machine, account), courses): ((Name, Name, Name), _)| Witness {
            is_local: machine == *this_machine,
            agent,
            machine,
            account,
            courses,
        };
        let mut all: Vec<Witness> = by_witness.into_iter().map(witness).collect();
        all.sort_by_cached_key(Witness::precedence);

        let mut witnesses: Vec<(Witness, usize)> = Vec::new();
        for witness in all {
            let known = witnesses.iter().find(|(other, _)| witness.shares_plan_with(other));
            let plan = known.map_or(witnesses.len(), |(_, plan)| *plan);
            witnesses.push((witness, plan));
        }
        let mut by_limit = BTreeMap::<(usize, Name, u32), Vec<Course>>::new();
        for (witness, plan) in &mut witnesses {
            for course in witness.courses.drain(..) {
                by_limit.entry((*plan, course.scope.clone(), course.window_minutes)).or_default().push(course);
            }
        }
        let mut windows = Vec::new();
        for ((plan, ..), courses) in by_limit {
            let Witness { agent, account, .. } = &witnesses[plan].0;
            windows.extend(LimitWindow::all_of(agent, plan, account, courses));
        }
        windows.chunk_by_mut(|one, next| (one.plan, &one.scope) == (next.plan, &next.scope)).for_each(end_withdrawn);
        // Until a window opens, Codex reports an empty one that moves along with the clock.
        windows.retain(|window| window.used_percent() > 0.0 || now < window.ends_at);
        Self { windows, witnesses, ..Self::default() }
    }

    /// From one agent's readings of its whole plan on this machine.
    pub fn of_agent(agent: &str, readings: &[Limit], this_machine: &Name, now: Timestamp) -> Self {
        let mut courses = Vec::new();
        readings.iter().for_each(|&reading| Course::add(&mut courses, Whose::default(), reading));
        let kept = courses.into_iter().map(|course| KeptCourse { agent: agent.into(), machine: None, course });
        Self::new(kept.collect(), this_machine, now)
    }

    /// The windows of each limit, oldest first.
    pub fn series(&self) -> impl Iterator<Item = &[LimitWindow]> {
        self.windows.chunk_by(LimitWindow::is_like)
    }

    /// The place of one of `windows`.
    pub fn place_of(&self, window: &LimitWindow) -> usize {
        self.windows.element_offset(window).unwrap_or_default()
    }

    /// The last reset among an agent's windows that were full at an instant.
    pub fn full_until(&self, agent: &str, at: Timestamp) -> Option<Timestamp> {
        let own = self.windows.iter().filter(|window| *window.agent == *agent && self.is_local(window.plan));
        own.filter(|window| window.span().contains(&at) && window.percent_at(at) >= 100.0).map(|it| it.ends_at).max()
    }

    /// Whether an agent on this machine has reported on a plan. The others are known only from imports.
    pub fn is_local(&self, plan: usize) -> bool {
        self.witnesses[plan].0.is_local
    }

    pub fn machine_of(&self, plan: usize) -> &str {
        &self.witnesses[plan].0.machine
    }

    /// The plan of the calls that a machine made under a name for an account.
    pub fn plan_of(&self, agent: &str, machine: &str, account: &str) -> Option<usize> {
        let likeness = |witness: &Witness| {
            let (is_same_machine, is_same_name) = (*witness.machine == *machine, *witness.account == *account);
            // A machine without readings of its own is taken to share this one's plan.
            let is_near = is_same_machine || witness.is_local;
            let is_possible = is_same_name || account::may_be_one(account, &witness.account);
            (*witness.agent == *agent && is_near && is_possible).then_some((is_same_machine, is_same_name))
        };
        let candidates = self.witnesses.iter().rev().filter_map(|(witness, plan)| Some((likeness(witness)?, *plan)));
        candidates.max_by_key(|(likeness, _)| *likeness).map(|(_, plan)| plan)
    }

    pub fn plan_of_bundle(&self, snapshot: &Snapshot, id: BundleId) -> Option<usize> {
        let Labels { machine, account, .. } = &*snapshot.bundle(id).labels;
        uses_plan(snapshot, id).then(|| self.plan_of(&snapshot.session_of(id).agent, machine, account))?
    }

    /// The bundles that count towards a window's limit and reach into a span of time, in the snapshot's order.
    pub fn bundles(&self, snapshot: &Snapshot, window: &LimitWindow, span: &Range<Timestamp>) -> Vec<BundleId> {
        let by_plan = self.bundles.get_or_init(|| {
            let mut by_plan = vec![Vec::new(); self.witnesses.len()];
            for id in snapshot.bundle_ids() {
                self.plan_of_bundle(snapshot, id).into_iter().for_each(|plan| by_plan[plan].push(id));
            }
            by_plan.iter_mut().for_each(|own| own.sort_by_cached_key(|&id| snapshot.bundle(id).first_at));
            by_plan
        });
        let own = &by_plan[window.plan];
        let place = |at: Timestamp| own.partition_point(|&id| snapshot.bundle(id).first_at < at);
        // No bundle outlasts a day.
        let near = &own[place(span.start.plus(-2 * DAY_MS))..place(span.end.max(span.start))];
        let scope = names::normal(&window.scope.replace(' ', "-"));
        let counts = |&id: &BundleId| {
            let bundle = snapshot.bundle(id);
            bundle.last_at >= span.start
                && (scope.is_empty() || names::normal(&bundle.labels.model.id).contains(&scope))
        };
        let mut bundles: Vec<BundleId> = near.iter().copied().filter(counts).collect();
        bundles.sort_unstable();
        bundles
    }

    /// How a window's use divides among its calls. `None` where the readings are too few to say.
    pub fn division<'a>(&'a self, snapshot: &Snapshot, window: &'a LimitWindow) -> Option<&'a Division> {
        if *window.scope == *SPENDING {
            return None;
        }
        if window.division.get().is_none() {
            // Not `get_or_init`: the work is shared among threads that may ask for this window meanwhile.
            let _ = window.division.set(rule::divide(snapshot, window));
        }
        window.division.get()?.as_ref()
    }
}

pub fn uses_plan(snapshot: &Snapshot, id: BundleId) -> bool {
    let bundle = snapshot.bundle(id);
    bundle.labels.uses_plan && !bundle.is_unlogged()
}

/// Ends the windows that a plan no longer has. `windows` are those of one plan and scope.
fn end_withdrawn(windows: &mut [LimitWindow]) {
    let latest = windows.iter().filter(|window| window.names_all).max_by_key(|window| window.seen_at());
    let Some(named_at) = latest.map(LimitWindow::seen_at) else { return };
    windows.iter_mut().filter(|window| window.seen_at() < named_at).for_each(|window| window.end_by(named_at));
}
