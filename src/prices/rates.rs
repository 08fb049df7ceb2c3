//! What one model charges, and what a message costs at those rates.

use std::ops::RangeInclusive;

use super::catalog::{Listing, Offer, RATE_NAMES, Rate};
use super::names;
use crate::model::calendar::{DAY_MS, Day, MINUTE_MS, Timestamp};
use crate::model::message::{Marks, Message, Tokens};
use crate::model::money::Usd;

const SERVICES: [(&str, Marks); 4] =
    [("fast", Marks::FAST), ("ultrafast", Marks::ULTRAFAST), ("flex", Marks::FLEX), ("batch", Marks::BATCH)];

/// A model's rates over time.
#[derive(Clone, Debug)]
pub struct Tariff {
    standard: Vec<Term>,
    services: Vec<Term>,
    /// A service that every message has, whatever its marks.
    fixed_service: Marks,
    has_us_rate: bool,
    has_weekday_peak: bool,
}

#[derive(Clone, Debug)]
struct Term {
    service: Marks,
    from: Timestamp,
    minutes: Option<(u32, u32)>,
    /// By prompt size. The first is for any.
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Step {
    above_prompt: u64,
    /// In the order of `RATE_NAMES`.
    listed: [Option<u64>; 6],
    /// What `listed` comes to, which is all that most messages need.
    rates: Rates,
}

/// Trillionths of a dollar for one token or search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub search: u64,
    /// The prompt size that was exceeded, where a long prompt raised the rates.
    pub above_prompt: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub tokens: Tokens<Usd>,
    pub searches: Usd,
}

impl Cost {
    pub fn total(&self) -> Usd {
        self.tokens.kinds().into_iter().sum::<Usd>() + self.searches
    }

    pub fn add(&mut self, other: &Self) {
        self.tokens = self.tokens.zip(other.tokens, |one, other| one + other);
        self.searches += other.searches;
    }
}

pub fn charge(count: u64, rate: u64) -> Usd {
    Usd::from_picos(u128::from(count) * u128::from(rate))
}

impl Rates {
    /// Token rates are scaled by so many tenths. Where a list has no rate for the cache, its tokens are ordinary input.
    fn of(listed: [Option<u64>; 6], above_prompt: u64, tenths: u64) -> Self {
        let [input, output, cache_read, cache_write, cache_write_1h, search] = listed;
        let (cache_read, cache_write) = (cache_read.or(input), cache_write.or(input));
        let scaled = |rate: Option<u64>| rate.unwrap_or(0).saturating_mul(tenths) / 10;
        Self {
            tokens: Tokens { input, output, cache_read, cache_write }.map(scaled),
            cache_write_1h: scaled(cache_write_1h.or(cache_write)),
            search: search.unwrap_or(0),
            above_prompt: (above_prompt > 0).then_some(above_prompt),
        }
    }

    pub fn cost(&self, message: &Message) -> Cost {
        self.cost_of(message.tokens.wide(), message)
    }

    pub fn cost_of(&self, counts: Tokens, message: &Message) -> Cost {
        self.charge(Billable::of(counts, message))
    }

    pub fn charge(&self, Billable { tokens, cache_write_1h, searches }: Billable) -> Cost {
        let mut tokens = tokens.zip(self.tokens, charge);
        tokens.cache_write += charge(cache_write_1h, self.cache_write_1h);
        Cost { tokens, searches: charge(searches, self.search) }
    }
}

/// A count for each rate.
#[derive(Clone, Copy, Default)]
pub struct Billable {
    /// Without the cache writes that last an hour.
    tokens: Tokens,
    cache_write_1h: u64,
    searches: u64,
}

impl Billable {
    /// Any counts for a message, whose cache writes last as long as its own.
    #[inline]
    pub fn of(counts: Tokens, message: &Message) -> Self {
        let cache_write_1h = match (message.cache_write_1h, message.tokens.cache_write) {
            (0, _) => 0,
            (hour, all) if hour >= all => counts.cache_write,
            (hour, all) => (u128::from(counts.cache_write) * u128::from(hour) / u128::from(all)) as u64,
        };
        let tokens = Tokens { cache_write: counts.cache_write - cache_write_1h, ..counts };
        Self { tokens, cache_write_1h, searches: message.web_searches.into() }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.tokens = self.tokens.plus(other.tokens);
        self.cache_write_1h = self.cache_write_1h.saturating_add(other.cache_write_1h);
        self.searches += other.searches;
    }

    pub fn tokens(self) -> Tokens {
        Tokens { cache_write: self.tokens.cache_write.saturating_add(self.cache_write_1h), ..self.tokens }
    }
}

impl Tariff {
    pub fn new(listing: &Listing) -> Self {
        // DeepSeek's peak doubles whichever price is current, on weekdays only, which its listed hours cannot say.
        let has_weekday_peak =
            listing.provider == "deepseek" && listing.offers.iter().any(|offer| offer.minutes == Some(PEAKS[0]));
        let offers = listing.offers.iter().filter(|offer| !has_weekday_peak || offer.minutes.is_none());
        let (services, standard) = offers.filter_map(Term::new).partition(|term| !term.service.is_empty());
        let name = names::canonical(&listing.id);
        let version = name.split('-').filter_map(|part| part.parse::<u32>().ok());
        Self {
            standard,
            services,
            fixed_service: Marks::empty(),
            has_us_rate: listing.provider == "anthropic" && version.ge([4, 6]),
            has_weekday_peak,
        }
    }

    /// Returns whether the model offers the service.
    pub fn fix_service(&mut self, service: Marks) -> bool {
        self.fixed_service = service;
        self.services.iter().any(|term| term.service == service)
    }

    #[inline]
    pub fn rates_for(&self, message: &Message) -> Rates {
        self.rates(message.at, message.prompt_per_call(), message.marks)
    }

    #[inline]
    pub fn rates(&self, at: Timestamp, prompt: u64, marks: Marks) -> Rates {
        let Some(term) = self.standard.iter().rfind(|term| term.applies(at)).or(self.standard.first()) else {
            return Rates::default();
        };
        let (step, marks) = (term.step(prompt), marks | self.fixed_service);
        let tenths =
            match (self.has_us_rate && marks.contains(Marks::US_ONLY), self.has_weekday_peak && is_weekday_peak(at)) {
                (true, _) => 11,
                (_, true) => 20,
                _ if !marks.intersects(Marks::SERVICES) => return step.rates,
                _ => 10,
            };
        self.special_rates(step, (at, prompt, marks), tenths)
    }

    /// The rates, if nothing that they depend on changes within the ranges.
    pub fn rates_throughout(
        &self,
        times: RangeInclusive<Timestamp>,
        prompts: RangeInclusive<u64>,
        marks: Marks,
    ) -> Option<Rates> {
        let (first, last) = times.into_inner();
        let (shortest, longest) = prompts.into_inner();
        let marks = marks | self.fixed_service;
        let services = || self.services.iter().filter(|term| marks.intersects(term.service));
        let changes = |term: &Term| first < term.from && term.from <= last || term.minutes.is_some() && first < last;
        if self.standard.iter().chain(services()).any(changes) || self.has_weekday_peak && first < last {
            return None;
        }
        let standard = self.standard.iter().rfind(|term| term.applies(first)).or(self.standard.first());
        let has_step = |term: &Term| term.step(shortest).above_prompt != term.step(longest).above_prompt;
        (!standard.into_iter().chain(services()).any(has_step)).then(|| self.rates(first, shortest, marks))
    }

    #[cold]
    fn special_rates(&self, step: &Step, (at, prompt, marks): (Timestamp, u64, Marks), tenths: u64) -> Rates {
        let mut listed = step.listed;
        for service in self.services.iter().rev().filter(|term| marks.intersects(term.service) && term.applies(at)) {
            listed.iter_mut().zip(service.step(prompt).listed).for_each(|(rate, special)| *rate = special.or(*rate));
        }
        Rates::of(listed, step.above_prompt, tenths)
    }

    /// Each date on which the standard rates change.
    pub fn changes(&self) -> impl Iterator<Item = Timestamp> {
        self.standard.iter().filter(|term| term.minutes.is_none()).map(|term| term.from)
    }

    /// The prompt sizes above which rates change at a time, zero first.
    pub fn prompt_steps(&self, at: Timestamp) -> Vec<u64> {
        let term = self.standard.iter().rfind(|term| term.applies(at));
        term.iter().flat_map(|term| &term.steps).map(|step| step.above_prompt).collect()
    }

    /// The names and marks of what changes the rates, besides the date and the prompt.
    pub fn options(&self, at: Timestamp) -> impl Iterator<Item = (&'static str, Marks)> {
        let is_offered = move |mark: Marks| self.services.iter().any(|term| term.service == mark && term.applies(at));
        let services = SERVICES.into_iter().filter(move |(_, mark)| is_offered(*mark));
        services.chain(self.has_us_rate.then_some(("US only", Marks::US_ONLY)))
    }

    pub fn varies_by_hour(&self) -> bool {
        self.has_weekday_peak || self.standard.last().is_some_and(|term| term.minutes.is_some())
    }
}

/// Minutes of the UTC day.
const PEAKS: [(u32, u32); 2] = [(60, 240), (360, 600)];

fn is_weekday_peak(at: Timestamp) -> bool {
    let day = at.utc_day();
    let is_exempt = Some(day) < Day::new(2026, 8, 17) || day.is_weekend() && Some(day) >= Day::new(2026, 8, 23);
    !is_exempt && PEAKS.iter().any(|&peak| is_within(at, peak))
}

fn is_within(at: Timestamp, (start, end): (u32, u32)) -> bool {
    let minute = (at.millis().rem_euclid(DAY_MS) / MINUTE_MS) as u32;
    if start <= end { (start..end).contains(&minute) } else { !(end..start).contains(&minute) }
}

impl Term {
    fn new(offer: &Offer) -> Option<Self> {
        let service = match &offer.service {
            Some(name) => SERVICES.iter().find(|service| service.0 == name)?.1,
            None => Marks::empty(),
        };
        let tiers = offer.rates.values().flat_map(|rate| match rate {
            Rate::Flat(_) => &[][..],
            Rate::Tiered { tiers, .. } => tiers,
        });
        let starts: std::collections::BTreeSet<u64> = tiers.map(|tier| tier.start).chain([0]).collect();
        let rate = |name: &str, above: u64| {
            let dollars = match offer.rates.get(name)? {
                Rate::Flat(price) => *price,
                Rate::Tiered { base, tiers } => tiers
                    .iter()
                    .filter(|tier| tier.start <= above)
                    .max_by_key(|tier| tier.start)
                    .map_or(*base, |tier| tier.price),
            };
            Some((dollars * if name == "searches" { 1e9 } else { 1e6 }).round() as u64)
        };
        let step = |above_prompt| {
            let listed = RATE_NAMES.map(|name| rate(name, above_prompt));
            Step { above_prompt, listed, rates: Rates::of(listed, above_prompt, 10) }
        };
        Some(Self {
            service,
            from: offer.from.as_deref().and_then(Day::parse).map_or(Timestamp::MIN, Day::utc_start),
            minutes: offer.minutes,
            steps: starts.into_iter().map(step).collect(),
        })
    }

    fn applies(&self, at: Timestamp) -> bool {
        self.from <= at && self.minutes.is_none_or(|minutes| is_within(at, minutes))
    }

    fn step(&self, prompt: u64) -> &Step {
        self.steps.iter().rfind(|step| prompt > step.above_prompt).unwrap_or(&self.steps[0])
    }
}
