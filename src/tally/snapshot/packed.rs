//! A sum in half the room. The live view holds one for each bundle of all history, and most of their numbers are small.

use super::sum::{Sum, Unlogged};
use crate::model::money::Usd;

#[derive(Debug)]
pub(crate) enum PackedSum {
    Narrow { counts: [u32; COUNTS], picos: [u64; AMOUNTS] },
    Wide(Box<Sum>),
}

const COUNTS: usize = 26;
const AMOUNTS: usize = 8;

impl PackedSum {
    /// It may not keep the sum's times.
    pub fn of(sum: &Sum) -> Self {
        let mut copy = *sum;
        let (counts, amounts) = fields(&mut copy);
        let fits = counts.iter().all(|count| u32::try_from(**count).is_ok())
            && amounts.iter().all(|amount| u64::try_from(amount.picos()).is_ok());
        if fits && sum.unlogged == Unlogged::default() {
            Self::Narrow {
                counts: counts.map(|count| *count as u32),
                picos: amounts.map(|amount| amount.picos() as u64),
            }
        } else {
            Self::Wide(Box::new(*sum))
        }
    }

    #[inline]
    pub fn unpack(&self) -> Sum {
        match self {
            Self::Wide(sum) => **sum,
            Self::Narrow { counts, picos } => {
                let mut sum = Sum::default();
                let (own_counts, own_amounts) = fields(&mut sum);
                own_counts.into_iter().zip(counts).for_each(|(own, &count)| *own = count.into());
                own_amounts.into_iter().zip(picos).for_each(|(own, &picos)| *own = Usd::from_picos(picos.into()));
                sum
            }
        }
    }
}

/// Every field is named, so that a new one cannot be forgotten here.
#[inline(always)]
fn fields(sum: &mut Sum) -> ([&mut u64; COUNTS], [&mut Usd; AMOUNTS]) {
    let Sum {
        messages,
        lines,
        tokens,
        cost,
        first_line,
        first_line_cost,
        every_line,
        every_line_cost,
        undercounted,
        undercount_cost,
        free,
        local,
        unpriced,
        unfinished_messages,
        approximately_dated_messages,
        estimated_messages,
        roughly_priced_messages,
        unlogged: _,
        first_at: _,
        last_at: _,
    } = sum;
    let counts = [
        messages,
        lines,
        &mut tokens.input,
        &mut tokens.output,
        &mut tokens.cache_read,
        &mut tokens.cache_write,
        &mut first_line.input,
        &mut first_line.output,
        &mut first_line.cache_read,
        &mut first_line.cache_write,
        &mut every_line.input,
        &mut every_line.output,
        &mut every_line.cache_read,
        &mut every_line.cache_write,
        &mut undercounted.messages,
        &mut undercounted.tokens,
        &mut free.messages,
        &mut free.tokens,
        &mut local.messages,
        &mut local.tokens,
        &mut unpriced.messages,
        &mut unpriced.tokens,
        unfinished_messages,
        approximately_dated_messages,
        estimated_messages,
        roughly_priced_messages,
    ];
    let amounts = [
        &mut cost.tokens.input,
        &mut cost.tokens.output,
        &mut cost.tokens.cache_read,
        &mut cost.tokens.cache_write,
        &mut cost.searches,
        first_line_cost,
        every_line_cost,
        undercount_cost,
    ];
    (counts, amounts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_large_numbers_come_back() {
        for large in [0, u64::from(u32::MAX)] {
            let mut sum = Sum::default();
            let (counts, amounts) = fields(&mut sum);
            counts.into_iter().zip(1..).for_each(|(count, number)| *count = number + large);
            amounts.into_iter().zip(1..).for_each(|(amount, number)| *amount = Usd::from_picos(number));
            assert_eq!(PackedSum::of(&sum).unpack(), sum);
        }
    }
}
