//! Exact amounts of money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

const PICOS_PER_DOLLAR: u128 = 1_000_000_000_000;

/// US dollars in trillionths. Every list price per token is a whole number of these, so sums are exact in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(u128);

impl Usd {
    pub const ZERO: Self = Self(0);

    pub fn from_picos(picos: u128) -> Self {
        Self(picos)
    }

    pub fn picos(self) -> u128 {
        self.0
    }

    /// Rounded to a billionth, which drops the noise of binary fractions. Negative amounts are zero.
    pub fn from_dollars(dollars: f64) -> Self {
        Self(u128::from((dollars * 1e9).round() as u64) * 1000)
    }

    pub fn dollars(self) -> f64 {
        // Converting 128 bits at once is a library call.
        ((self.0 >> 63) as i64 as f64 * 2f64.powi(63) + (self.0 as i64 & i64::MAX) as f64) / 1e12
    }

    /// How much this exceeds `other`, or zero.
    pub fn above(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn scaled(self, numerator: i64, denominator: i64) -> Self {
        Self(self.0.saturating_mul(numerator.max(0) as u128) / denominator.max(1) as u128)
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        // A message costs less than 2¹⁰⁴, whatever its counts and rates, so there is room for any sum.
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// The exact decimal, with at least six places.
impl fmt::Display for Usd {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (mut fraction, mut places) = ((self.0 % PICOS_PER_DOLLAR) as u64, 12);
        while places > 6 && fraction % 10 == 0 {
            fraction /= 10;
            places -= 1;
        }
        write!(out, "{}.{fraction:0places$}", self.0 / PICOS_PER_DOLLAR)
    }
}
