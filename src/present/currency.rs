//! The currency that amounts are shown in. All that is counted, stored and compared stays in dollars.

use std::sync::OnceLock;

use crate::model::money::Usd;

/// Every amount on every screen has the same currency, so it is chosen once and not handed to each cell.
static CHOSEN: OnceLock<Currency> = OnceLock::new();

const BILLION: i64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct Currency {
    pub code: String,
    pub per_dollar: f64,
}

/// `None` means dollars.
pub fn chosen() -> Option<&'static Currency> {
    CHOSEN.get()
}

/// What stands before an amount.
pub fn sign() -> String {
    shown(Usd::ZERO).0
}

/// The sign to put before an amount, and the amount, in the chosen currency.
pub fn shown(amount: Usd) -> (String, f64) {
    match chosen() {
        Some(currency) => (currency.sign(), currency.convert(amount).dollars()),
        None => ("$".into(), amount.dollars()),
    }
}

/// How many cells wider an amount can be than the same amount in dollars.
pub fn extra_width() -> usize {
    chosen().map_or(0, |currency| {
        let more_digits = currency.per_dollar.log10().ceil().max(0.0) as usize;
        currency.sign().chars().count() - 1 + more_digits + more_digits.div_ceil(3)
    })
}

impl Currency {
    /// For the rest of the process.
    pub fn choose(&self) {
        CHOSEN.get_or_init(|| self.clone());
    }

    /// The result has the type of dollars only for its exact decimals, which keep rows adding up to their totals.
    pub fn convert(&self, amount: Usd) -> Usd {
        amount.scaled((self.per_dollar * BILLION as f64).round() as i64, BILLION)
    }

    /// Only a sign that one currency has to itself stands for its code.
    fn sign(&self) -> String {
        match &*self.code {
            "USD" => "$".into(),
            "EUR" => "€".into(),
            "GBP" => "£".into(),
            "INR" => "₹".into(),
            "KRW" => "₩".into(),
            code => format!("{code} "),
        }
    }
}
