//! Dates and numbers as spreadsheets write them. A whole column decides how its values are read; none is guessed.

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;

use crate::model::calendar::{Day, Timestamp};

/// A cell's text, and its line in the file.
pub type Located<'a> = (&'a str, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// The day that a spreadsheet's serial number 0 stands for.
const SERIAL_ZERO: (i32, u32, u32) = (1899, 12, 30);

pub fn dates(cells: &[Located], order: Option<DateOrder>) -> Result<Vec<Day>> {
    let read_all = |order| {
        let read = |&(text, line): &Located| {
            date(text, order).ok_or_else(|| anyhow!("line {line}: {text:?} is not a date; write it like 2026-10-01"))
        };
        cells.iter().map(read).collect::<Result<Vec<Day>>>()
    };
    if let Some(order) = order {
        return read_all(order);
    }
    match (read_all(DateOrder::Dmy), read_all(DateOrder::Mdy)) {
        (Ok(one), Ok(other)) => match (0..cells.len()).find(|&index| one[index] != other[index]) {
            Some(index) => {
                let ((text, line), one, other) = (cells[index], one[index], other[index]);
                bail!(
                    "line {line}: the date {text:?} is ambiguous: {one} or {other}; add --date-order dmy or --date-order mdy"
                )
            }
            None => Ok(one),
        },
        (Ok(days), Err(_)) | (Err(_), Ok(days)) => Ok(days),
        (Err(error), Err(_)) => {
            let is_no_date = |cell: &&Located| date(cell.0, DateOrder::Dmy).or(date(cell.0, DateOrder::Mdy)).is_none();
            Err(match cells.iter().find(is_no_date) {
                Some((text, line)) => anyhow!("line {line}: {text:?} is not a date; write it like 2026-10-01"),
                None => error.context("some dates have the day first and others the month"),
            })
        }
    }
}

fn date(text: &str, order: DateOrder) -> Option<Day> {
    if let Some(instant) = Timestamp::parse(text) {
        return Some(instant.utc_day());
    }
    let lower = text.to_lowercase();
    let without_time =
        lower.split_once(':').map_or(&*lower, |(start, _)| start.trim_end_matches(|c: char| c.is_ascii_digit()));
    let numbers: Vec<&str> =
        without_time.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).collect();
    let mut words = without_time.split(|c: char| !c.is_alphabetic());
    let month = words
        .find_map(|word| MONTHS.iter().position(|month| word.starts_with(month)))
        .map(|index| (index + 1).to_string());
    let [year, month, day] = match (&numbers[..], month.as_deref()) {
        ([year, day], Some(month)) if year.len() == 4 => [year, month, day],
        ([day, year], Some(month)) => [year, month, day],
        ([packed], None) if packed.len() == 8 => [&packed[..4], &packed[4..6], &packed[6..]],
        ([serial] | [serial, _], None) if serial.len() == 5 => {
            return Some(Day::new(SERIAL_ZERO.0, SERIAL_ZERO.1, SERIAL_ZERO.2)?.plus(serial.parse().ok()?));
        }
        ([year, month, day], None) if year.len() == 4 => [*year, month, day],
        // Nobody writes the month first with dots.
        ([day, month, year], None) if order == DateOrder::Dmy || without_time.contains('.') => [*year, month, day],
        ([month, day, year], None) => [*year, month, day],
        _ => return None,
    };
    let year = year.parse::<i32>().ok()? + if year.len() == 2 { 2000 } else { 0 };
    // An earlier year is a two-digit day or month read in the wrong place.
    Day::new(year, month.parse().ok()?, day.parse().ok()?).filter(|_| year >= 2020)
}

/// Amounts of money. `usual` is the mark that the file's form suggests, if it suggests one.
pub fn amounts(cells: &[Located], chosen: Option<DecimalMark>, usual: Option<DecimalMark>) -> Result<Vec<f64>> {
    let marks =
        [DecimalMark::Point, DecimalMark::Comma].into_iter().filter(|mark| chosen.is_none_or(|chosen| chosen == *mark));
    if let Some((text, line)) = cells.iter().find(|cell| marks.clone().all(|mark| number(cell.0, mark).is_none())) {
        bail!("line {line}: {text:?} is not an amount of dollars; write it like 12.50");
    }
    let read_all = |mark| cells.iter().map(|cell| number(cell.0, mark).ok_or(*cell)).collect::<Result<Vec<f64>, _>>();
    match (read_all(chosen.unwrap_or(DecimalMark::Point)), read_all(chosen.unwrap_or(DecimalMark::Comma))) {
        (Ok(one), Ok(other)) => {
            let is_in_doubt = |&index: &usize| {
                one[index] != other[index] && (usual != Some(DecimalMark::Point) || cells[index].0.contains(','))
            };
            match (0..cells.len()).find(is_in_doubt) {
                Some(index) => {
                    let ((text, line), one, other) = (cells[index], one[index], other[index]);
                    bail!(
                        "line {line}: the number {text:?} is ambiguous: {one} or {other}; add --decimal point or --decimal comma"
                    )
                }
                None => Ok(one),
            }
        }
        (Ok(amounts), Err(_)) | (Err(_), Ok(amounts)) => Ok(amounts),
        (Err(one), Err(other)) => {
            bail!(
                "line {} has a decimal comma ({:?}) and line {} a decimal point ({:?}); use one of them",
                one.1,
                one.0,
                other.1,
                other.0
            )
        }
    }
}

/// A count is whole, so a mark before three digits can only group them.
pub fn count((text, line): Located) -> Result<u64> {
    let readings = [DecimalMark::Point, DecimalMark::Comma].into_iter().filter_map(|mark| number(text, mark));
    let whole = readings.filter(|number| *number >= 0.0 && number.fract() == 0.0).reduce(f64::max);
    whole.map(|number| number as u64).ok_or_else(|| anyhow!("line {line}: {text:?} is not a number of tokens"))
}

fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    let mut text = text.to_lowercase().replace("usd", "").replace("us$", "").replace('−', "-");
    text.retain(|c| !c.is_whitespace() && !matches!(c, '$' | '\'' | '’'));
    if matches!(&*text, "" | "-") {
        return Some(0.0);
    }
    let negative = text
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .or(text.strip_prefix('-'))
        .or(text.strip_suffix('-'));
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let digits = negative.unwrap_or(&text);
    let (whole, fraction) =
        digits.split_once(decimal).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    if let Some((first, rest)) = whole.split_once(grouping) {
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.split(grouping).all(|group| group.len() == 3);
        is_grouped.then_some(())?;
    }
    let plain = whole.replace(grouping, "") + &fraction.map_or_else(String::new, |fraction| format!(".{fraction}"));
    let value = plain.parse::<f64>().ok().filter(|value| value.abs() < 1e18)?;
    Some(if negative.is_some() { -value } else { value })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located<'a>(texts: &[&'a str]) -> Vec<Located<'a>> {
        texts.iter().copied().zip(2..).collect()
    }

    #[test]
    fn every_spelling_of_a_date_gives_the_same_day() {
        for text in [
            "2026-10-01",
            "2026/10/1",
            "20261001",
            "01.10.2026",
            "1.10.26",
            "Oct 1, 2026",
            "1-Oct-26",
            "46296",
            "Thursday, 1 October 2026",
            "2026-10-01 00:00",
            "2026-10-01T00:00:00Z",
            "October 1st, 2026 12:00 AM",
        ] {
            assert_eq!(dates(&located(&[text]), None).unwrap()[0].to_string(), "2026-10-01", "{text}");
        }
    }

    #[test]
    fn one_clear_date_decides_its_column() {
        assert_eq!(dates(&located(&["01/02/2026", "01/13/2026"]), None).unwrap()[0].to_string(), "2026-01-02");
        assert_eq!(dates(&located(&["01/02/2026", "13/01/2026"]), None).unwrap()[0].to_string(), "2026-02-01");
        assert!(dates(&located(&["01/02/2026"]), None).unwrap_err().to_string().contains("line 2: the date"));
        assert!(dates(&located(&["13/01/2026", "01/13/2026"]), None).is_err());
    }

    #[test]
    fn one_clear_number_decides_its_column() {
        let read = |texts: &[&str], usual| amounts(&located(texts), None, usual).ok();
        assert_eq!(read(&["1,234", "0,5", "1.000,25 $"], None), Some(vec![1.234, 0.5, 1000.25]));
        assert_eq!(read(&["$1,234", "(0.50)", "1.5E-03"], None), Some(vec![1234.0, -0.5, 0.0015]));
        assert_eq!(read(&["1.234"], Some(DecimalMark::Point)), Some(vec![1.234]));
        for unclear in [&["1,234"][..], &["1.234"], &["0,5", "0.5"], &["5 €"], &["nan"]] {
            assert_eq!(read(unclear, None), None, "{unclear:?}");
        }
        assert_eq!(["1.000", "1,000", "1 000", "1000.0"].map(|text| count((text, 1)).unwrap()), [1000; 4]);
    }
}
