//! The currency that amounts are shown in. All that is counted, stored and compared stays in dollars.

use super::spell;
use crate::model::money::Usd;

const BILLION: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Currency {
    /// The config names none.
    #[default]
    Dollars,
    Own {
        /// Three capital letters.
        code: [u8; 3],
        per_dollar: f64,
    },
}

/// How many digits of an amount are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `$0.42`, `$3.7`, `$1,240`: two digits or more, for a rate or a scale.
    Rounded,
    /// `$4,323.10`
    Cents,
    /// With a third decimal below a dollar, where single calls differ.
    Fine,
    /// With six decimals.
    Exact,
}

impl Currency {
    pub fn code(&self) -> &str {
        match self {
            Self::Dollars => "USD",
            Self::Own { code, .. } => str::from_utf8(code).unwrap_or_default(),
        }
    }

    /// The result has the type of dollars only for its exact decimals, which keep rows adding up to their totals.
    pub fn convert(self, amount: Usd) -> Usd {
        match self {
            Self::Dollars => amount,
            Self::Own { per_dollar, .. } => amount.scaled((per_dollar * BILLION as f64).round() as i64, BILLION),
        }
    }

    /// What stands before an amount. Only a sign that one currency has to itself stands for its code.
    pub fn sign(self) -> String {
        match self.code() {
            "USD" => "$".into(),
            "EUR" => "€".into(),
            "GBP" => "£".into(),
            "INR" => "₹".into(),
            "KRW" => "₩".into(),
            code => format!("{code} "),
        }
    }

    /// How many cells wider an amount can be than the same amount in dollars.
    pub fn extra_width(self) -> usize {
        let Self::Own { per_dollar, .. } = self else { return 0 };
        let more_digits = per_dollar.log10().ceil().max(0.0) as usize;
        self.sign().chars().count() - 1 + more_digits + more_digits.div_ceil(3)
    }

    /// `$4,323.10`, `<$0.01`
    pub fn cents(self, amount: Usd) -> String {
        self.spell(amount, Precision::Cents)
    }

    /// An amount too small to show never reads as zero.
    pub fn spell(self, amount: Usd, precision: Precision) -> String {
        let (sign, value) = (self.sign(), self.convert(amount).dollars());
        let places = match precision {
            Precision::Rounded if value >= 9.95 => return format!("{sign}{}", spell::grouped(value.round() as u64)),
            Precision::Rounded if value >= 0.995 => 1,
            Precision::Fine if amount.dollars() < 0.9995 => 3,
            Precision::Rounded | Precision::Cents | Precision::Fine => 2,
            Precision::Exact => 6,
        };
        let scale = 10u64.pow(places as u32);
        let units = value * scale as f64;
        if amount > Usd::ZERO && units < 0.5 {
            return format!("<{sign}0.{:0places$}", 1);
        }
        let units = units.round() as u64;
        format!("{sign}{}.{:0places$}", spell::grouped(units / scale), units % scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_never_read_as_zero() {
        let spelled = |precision| {
            [0.0, 0.0004, 0.0534, 4323.1].map(|amount| Currency::Dollars.spell(Usd::from_dollars(amount), precision))
        };
        assert_eq!(spelled(Precision::Cents), ["$0.00", "<$0.01", "$0.05", "$4,323.10"]);
        assert_eq!(spelled(Precision::Fine), ["$0.000", "<$0.001", "$0.053", "$4,323.10"]);
    }
}
