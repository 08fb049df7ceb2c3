//! Which rates a model charges, by the time, the size of the prompt and the service.

use std::collections::BTreeSet;
use std::iter::once;
use std::ops::RangeInclusive;

use super::catalog::{Offer, RATE_NAMES, Rate};
use super::corrections::Factor;
use super::rates::{Doubt, ListedRates, Rates};
use super::schedule::{self, Days, Schedule};
use crate::model::calendar::Timestamp;
use crate::model::message::{Marks, Message};

/// The ways of being served that have rates of their own, by their names in lists and on screen.
pub const SERVICES: [(&str, Marks); 6] = [
    ("fast", Marks::FAST),
    ("ultrafast", Marks::ULTRAFAST),
    ("flex", Marks::FLEX),
    ("batch", Marks::BATCH),
    ("US only", Marks::US_ONLY),
    ("regional", Marks::REGIONAL),
];

#[derive(Clone, Debug)]
pub struct Tariff {
    /// The last that applies wins.
    standard: Vec<Term>,
    /// The first that applies wins, among those for one service.
    services: Vec<Term>,
    multipliers: Vec<Multiplier>,
    /// Services that the model's id names, so that every message has them whatever its marks.
    implied: Marks,
    /// The same model in another list, which has services that this one lacks.
    lender: Option<Box<Tariff>>,
    edges: Edges,
}

#[derive(Clone, Debug)]
struct Term {
    service: Marks,
    schedule: Schedule,
    /// By prompt size. The first is for any.
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    above_prompt: u64,
    listed: ListedRates,
    /// What `listed` comes to, which is all that most messages need.
    rates: Rates,
}

#[derive(Clone, Debug)]
struct Multiplier {
    /// Empty if it applies to every message.
    service: Marks,
    schedule: Schedule,
    times: f64,
}

/// Everywhere that rates can change. Between these they are constant.
#[derive(Clone, Debug, Default)]
struct Edges {
    dates: Vec<Timestamp>,
    minutes_of_day: Vec<u32>,
    /// Rates change above each of these.
    prompts: Vec<u64>,
}

impl Tariff {
    pub fn new(offers: &[Offer], factors: &[Factor]) -> Self {
        let (standard, services): (Vec<_>, Vec<_>) =
            offers.iter().filter_map(Term::new).partition(|term| term.service.is_empty());
        let is_listed = |service: Marks| services.iter().any(|term| term.service == service);
        let multipliers = factors.iter().filter_map(Multiplier::new).filter(|it| !is_listed(it.service)).collect();
        Self { standard, services, multipliers, implied: Marks::empty(), lender: None, edges: Edges::default() }
            .with_edges()
    }

    /// Takes from `other` the services that this lacks, at the same ratio to the standard rates.
    pub fn borrowing_from(self, other: Self) -> Self {
        let lacks_one = other.services.iter().any(|term| !self.offers(term.service));
        if lacks_one { Self { lender: Some(other.into()), ..self }.with_edges() } else { self }
    }

    /// The tariff of an id that names services.
    pub fn implying(self, services: Marks) -> Self {
        Self { implied: services, ..self }
    }

    /// For rates of which that for cache reads is a guess.
    pub fn assuming_read_rate(mut self) -> Self {
        let steps = self.standard.iter_mut().flat_map(|term| &mut term.steps);
        steps.for_each(|step| step.rates.doubt = Some(Doubt::AssumedReadRate));
        self
    }

    fn with_edges(mut self) -> Self {
        let mut edges = self.lender.as_ref().map(|lender| lender.edges.clone()).unwrap_or_default();
        let terms = || self.standard.iter().chain(&self.services);
        for schedule in terms().map(|term| &term.schedule).chain(self.multipliers.iter().map(|it| &it.schedule)) {
            edges.dates.extend(schedule.dates());
            edges.minutes_of_day.extend(schedule.daily_changes());
        }
        edges.prompts.extend(terms().flat_map(|term| &term.steps[1..]).map(|step| step.above_prompt));
        keep_distinct(&mut edges.dates);
        keep_distinct(&mut edges.minutes_of_day);
        keep_distinct(&mut edges.prompts);
        self.edges = edges;
        self
    }

    /// Whether one service has rates of its own.
    pub fn offers(&self, service: Marks) -> bool {
        self.services.iter().any(|term| term.service == service)
            || self.multipliers.iter().any(|multiplier| multiplier.service == service)
            || self.lender.as_ref().is_some_and(|lender| lender.offers(service))
    }

    #[inline]
    pub fn rates_for(&self, message: &Message) -> Rates {
        self.rates(message.at, message.prompt_per_call(), message.marks)
    }

    #[inline]
    pub fn rates(&self, at: Timestamp, prompt: u64, marks: Marks) -> Rates {
        let Some(step) = self.standard_step(at, prompt) else { return Rates::default() };
        let services = (marks | self.implied) & (Marks::PRICED - Marks::FREE);
        if services.is_empty() && !self.multipliers.iter().any(|multiplier| multiplier.applies(at, services)) {
            return step.rates;
        }
        self.special_rates(step, at, prompt, services)
    }

    /// The rates, if they are the same throughout both ranges.
    pub fn rates_throughout(
        &self,
        times: RangeInclusive<Timestamp>,
        prompts: RangeInclusive<u64>,
        marks: Marks,
    ) -> Option<Rates> {
        let (first, last) = times.into_inner();
        let (shortest, longest) = prompts.into_inner();
        if self.edges.minutes_of_day.iter().any(|&minute| schedule::passes_minute(first, last, minute)) {
            return None;
        }
        // The edges cut the ranges into pieces, and one sample speaks for each piece.
        let later_dates = self.edges.dates.iter().copied().filter(|&date| first < date && date <= last);
        let longer_prompts =
            self.edges.prompts.iter().filter(|edge| (shortest..longest).contains(edge)).map(|edge| edge + 1);
        let rates = self.rates(first, shortest, marks);
        let is_same = |at, prompt| self.rates(at, prompt, marks) == rates;
        let holds_at_first = longer_prompts.clone().all(|prompt| is_same(first, prompt));
        let holds_from = |date| once(shortest).chain(longer_prompts.clone()).all(|prompt| is_same(date, prompt));
        (holds_at_first && later_dates.into_iter().all(holds_from)).then_some(rates)
    }

    #[inline]
    fn standard_term(&self, at: Timestamp) -> Option<&Term> {
        self.standard.iter().rfind(|term| term.schedule.covers(at)).or(self.standard.first())
    }

    #[inline]
    fn standard_step(&self, at: Timestamp, prompt: u64) -> Option<&Step> {
        self.standard_term(at).map(|term| term.step(prompt))
    }

    fn special_rates(&self, standard: &Step, at: Timestamp, prompt: u64, mut services: Marks) -> Rates {
        // Both pay for staying in one region, and that is paid once.
        if services.contains(Marks::REGIONAL) {
            services.remove(Marks::US_ONLY);
        }
        let mut listed = standard.listed;
        for special in services.iter().filter_map(|service| self.service_rates(service, at, prompt)) {
            listed = std::array::from_fn(|kind| special[kind].or(listed[kind]));
        }
        let multipliers = self.multipliers.iter().filter(|multiplier| multiplier.applies(at, services));
        let doubt = services.contains(Marks::CACHE_IN_INPUT).then_some(Doubt::CacheInInput).or(standard.rates.doubt);
        Rates { doubt, ..Rates::of(listed, standard.above_prompt, multipliers.map(|it| it.times).product()) }
    }

    /// The rates that a list names for one service.
    fn service_rates(&self, service: Marks, at: Timestamp, prompt: u64) -> Option<ListedRates> {
        let terms = || self.services.iter().filter(|term| term.service == service);
        if let Some(term) = terms().find(|term| term.schedule.covers(at)) {
            return Some(term.step(prompt).listed);
        }
        let (special, quoted_beside) = match terms().min_by_key(|term| term.schedule.from) {
            // A service's first date is when the list began to record it. A log that names it earlier proves that it
            // was on offer, and the ratio to the standard rates is taken to be the same.
            Some(earliest) if at < earliest.schedule.from => {
                (earliest.step(prompt).listed, self.standard_step(earliest.schedule.from, prompt)?)
            }
            Some(_) => return None,
            None => {
                let lender = self.lender.as_ref()?;
                (lender.service_rates(service, at, prompt)?, lender.standard_step(at, prompt)?)
            }
        };
        let standard = self.standard_step(at, prompt)?;
        Some(std::array::from_fn(|kind| match (standard.listed[kind], quoted_beside.listed[kind]) {
            (Some(new), Some(old @ 1..)) => {
                u64::try_from(u128::from(special[kind]?) * u128::from(new) / u128::from(old)).ok()
            }
            _ => special[kind],
        }))
    }

    /// Each date on which the standard rates change.
    pub fn changes(&self) -> impl Iterator<Item = Timestamp> {
        let schedules = self.standard.iter().map(|term| &term.schedule);
        schedules.filter(|schedule| schedule.minutes.is_none()).flat_map(Schedule::dates)
    }

    /// The prompt sizes above which rates change at a time, zero first.
    pub fn prompt_steps(&self, at: Timestamp) -> Vec<u64> {
        self.standard_term(at).iter().flat_map(|term| &term.steps).map(|step| step.above_prompt).collect()
    }

    /// The names and marks of the services that change the rates at a time.
    pub fn options(&self, at: Timestamp) -> impl Iterator<Item = (&'static str, Marks)> {
        let is_multiplied =
            move |service| self.multipliers.iter().any(|it| it.service == service && it.schedule.covers(at));
        SERVICES.into_iter().filter(move |&(_, mark)| is_multiplied(mark) || self.service_rates(mark, at, 0).is_some())
    }

    pub fn varies_by_hour(&self) -> bool {
        self.multipliers.iter().any(|multiplier| multiplier.schedule.minutes.is_some())
            || self.standard.last().is_some_and(|term| term.schedule.minutes.is_some())
    }
}

fn keep_distinct<T: Ord>(values: &mut Vec<T>) {
    values.sort_unstable();
    values.dedup();
}

/// Empty for the standard rates, and `None` for a service that no log can name.
fn service_mark(name: Option<&str>) -> Option<Marks> {
    let Some(name) = name else { return Some(Marks::empty()) };
    SERVICES.into_iter().find(|(known, _)| *known == name).map(|(_, mark)| mark)
}

impl Term {
    fn new(offer: &Offer) -> Option<Self> {
        let tiers = offer.rates.values().flat_map(Rate::tiers);
        let starts: BTreeSet<u64> = tiers.map(|tier| tier.start).chain([0]).collect();
        let step = |above_prompt| {
            let listed = RATE_NAMES.map(|name| {
                let picos_per_dollar = if name == "searches" { 1e9 } else { 1e6 };
                Some((offer.rates.get(name)?.above(above_prompt) * picos_per_dollar).round() as u64)
            });
            Step { above_prompt, listed, rates: Rates::of(listed, above_prompt, 1.0) }
        };
        Some(Self {
            service: service_mark(offer.service.as_deref())?,
            schedule: Schedule::new(offer.from.as_deref(), None, offer.minutes, Days::All),
            steps: starts.into_iter().map(step).collect(),
        })
    }

    #[inline]
    fn step(&self, prompt: u64) -> &Step {
        self.steps.iter().rfind(|step| prompt > step.above_prompt).unwrap_or(&self.steps[0])
    }
}

impl Multiplier {
    fn new(factor: &Factor) -> Option<Self> {
        Some(Self {
            service: service_mark(factor.service.as_deref())?,
            schedule: Schedule::new(factor.from.as_deref(), factor.before.as_deref(), factor.minutes, factor.days),
            times: factor.times,
        })
    }

    #[inline]
    fn applies(&self, at: Timestamp, services: Marks) -> bool {
        services.contains(self.service) && self.schedule.covers(at)
    }
}
