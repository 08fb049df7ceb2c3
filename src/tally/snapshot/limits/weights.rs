//! Learns how dollars at list prices become points of a limit, which no provider publishes.
//!
//! A call's weight is its model's rate times its cost, with cache reads counted at some part of their price.

use crate::model::text::Name;
use crate::tally::snapshot::charge::Charge;

/// What a cache read may count for, as a part of its list price. The first is assumed until there is evidence.
const READ_PARTS: [f64; 6] = [1.0, 0.75, 0.5, 0.3, 0.15, 0.0];
const STRETCHES_TO_WEIGH_READS: usize = 12;
const ROUNDS: usize = 4;

/// A rise of a few points, with the calls that came before it.
#[derive(Debug, Default)]
pub struct Stretch {
    pub rise: f64,
    pub costs: Vec<ModelCost>,
}

#[derive(Debug)]
pub struct ModelCost {
    pub model: Name,
    /// Dollars for all but cache reads.
    pub fresh: f64,
    pub read: f64,
}

impl Stretch {
    pub fn add(&mut self, model: &Name, charge: &Charge) {
        let place = self.costs.iter().position(|cost| cost.model == *model).unwrap_or(self.costs.len());
        if place == self.costs.len() {
            self.costs.push(ModelCost { model: model.clone(), fresh: 0.0, read: 0.0 });
        }
        self.costs[place].fresh += f64::from(charge.fresh);
        self.costs[place].read += f64::from(charge.read);
    }

    pub fn dollars(&self) -> f64 {
        self.costs.iter().map(|cost| cost.fresh + cost.read).sum()
    }

    /// The points that its calls cannot have caused, given that they should have come to `due`. Readings are whole
    /// numbers and weights are estimates, so a small excess proves nothing.
    pub fn unexplained(&self, due: f64) -> f64 {
        let excess = self.rise - due;
        if excess > 0.75 + due / 4.0 { excess } else { 0.0 }
    }
}

#[derive(Debug)]
pub struct Weights {
    read_part: f64,
    /// Points for a dollar, by model.
    rates: Vec<(Name, f64)>,
    /// For a model that no stretch had.
    usual_rate: f64,
}

impl Weights {
    /// The weights that explain the stretches best. `None` if none of them had a call.
    pub fn learn(stretches: &[&Stretch]) -> Option<Self> {
        let stretches: Vec<&Stretch> = stretches.iter().copied().filter(|stretch| stretch.dollars() > 0.0).collect();
        let parts = if stretches.len() < STRETCHES_TO_WEIGH_READS { &READ_PARTS[..1] } else { &READ_PARTS };
        // An error counts only up to a point, or use elsewhere would decide.
        let error = |weights: &Self| -> f64 {
            stretches.iter().map(|one| (one.rise - weights.of_stretch(one)).abs().min(one.rise / 3.0)).sum()
        };
        let fitted = parts.iter().filter_map(|&part| Self::fit(&stretches, part)).map(|it| (error(&it), it));
        // Parts that do about equally well say nothing, so the one nearer the list price stays.
        fitted.reduce(|best, next| if next.0 < best.0 * 0.98 - 1e-6 { next } else { best }).map(|(_, weights)| weights)
    }

    /// Each round corrects a model's rate by the median error of the stretches that it dominates.
    fn fit(stretches: &[&Stretch], read_part: f64) -> Option<Self> {
        let mut weights = Self { read_part, rates: Vec::new(), usual_rate: 1.0 };
        let ratio =
            |one: &&Stretch| Some(weights.of_stretch(one)).filter(|due| *due > 0.0).map(|due| (one.rise / due, due));
        let usual_rate = weighted_median(stretches.iter().filter_map(ratio).collect())?;
        weights.usual_rate = usual_rate;
        for cost in stretches.iter().flat_map(|stretch| &stretch.costs) {
            if weights.rates.iter().all(|(model, _)| *model != cost.model) {
                weights.rates.push((cost.model.clone(), usual_rate));
            }
        }
        for round in 0..ROUNDS {
            let mut corrections = vec![Vec::new(); weights.rates.len()];
            for stretch in stretches {
                let due = weights.of_stretch(stretch);
                // Before its own rate is known, an expensive model would pass for use elsewhere.
                if due <= 0.0 || round > 0 && stretch.unexplained(due) > 0.0 {
                    continue;
                }
                for cost in &stretch.costs {
                    let own = weights.of_cost(cost);
                    let place = weights.rates.iter().position(|(model, _)| *model == cost.model)?;
                    corrections[place].push((stretch.rise / due, own * own / due));
                }
            }
            for ((_, rate), corrections) in weights.rates.iter_mut().zip(corrections) {
                *rate *= weighted_median(corrections).unwrap_or(1.0);
            }
        }
        Some(weights)
    }

    pub fn rate(&self, model: &str) -> f64 {
        self.rates.iter().find(|(known, _)| **known == *model).map_or(self.usual_rate, |(_, rate)| *rate)
    }

    /// Before the model's rate.
    pub fn dollars_of(&self, charge: &Charge) -> f64 {
        f64::from(charge.fresh) + self.read_part * f64::from(charge.read)
    }

    fn of_cost(&self, cost: &ModelCost) -> f64 {
        self.rate(&cost.model) * (cost.fresh + self.read_part * cost.read)
    }

    pub fn of_stretch(&self, stretch: &Stretch) -> f64 {
        stretch.costs.iter().map(|cost| self.of_cost(cost)).sum()
    }
}

/// Of values with their weights.
fn weighted_median(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
    pairs.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let mut left = pairs.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let is_past_half = |(_, weight): &(f64, f64)| {
        left -= weight;
        left <= 0.0
    };
    pairs.into_iter().find(is_past_half).map(|(value, _)| value)
}
