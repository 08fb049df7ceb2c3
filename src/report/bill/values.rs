//! Dates and numbers as spreadsheets write them. A whole column decides how its values are read; none is guessed.

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;

use super::doubt::{Cell, Doubt, Verdict};
use crate::model::calendar::{Day, Timestamp};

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

pub struct DateColumn {
    orders: [DateOrder; 2],
    doubt: Doubt<Day>,
}

impl DateColumn {
    pub fn new(chosen: Option<DateOrder>) -> Self {
        Self { orders: [DateOrder::Dmy, DateOrder::Mdy].map(|order| chosen.unwrap_or(order)), doubt: Doubt::new() }
    }

    /// The UTC day, each way that the cell can be read.
    pub fn read(&mut self, line: u64, text: &str) -> Result<[Option<Day>; 2]> {
        let plain = Day::parse(text).filter(|_| text.find('-') == Some(4));
        let days = plain.map_or_else(|| self.orders.map(|order| date(text, order)), |day| [Some(day); 2]);
        ensure!(days != [None, None], "line {line}: {text:?} is not a date; write it like 2026-10-01");
        self.doubt.note(line, text, days);
        Ok(days)
    }

    /// Which of the two results of `read` is right.
    pub fn way(self) -> Result<usize> {
        match self.doubt.verdict() {
            Verdict::Way(way) => Ok(way),
            Verdict::Ambiguous(Cell { line, text }, [one, other]) => bail!(
                "line {line}: the date {text:?} is ambiguous: {one} or {other}; add --date-order dmy or --date-order mdy"
            ),
            Verdict::Mixed([month_first, day_first]) => bail!(
                "line {} has the day first ({:?}) and line {} the month ({:?}); use one order",
                day_first.line,
                day_first.text,
                month_first.line,
                month_first.text
            ),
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
        ([seconds] | [seconds, _], None) if seconds.len() == 10 => {
            return Timestamp::from_seconds(seconds.parse().ok()?).map(Timestamp::utc_day);
        }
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

pub struct AmountColumn {
    marks: [DecimalMark; 2],
    /// Where commas part the cells, a lone point is a decimal point unless another cell shows otherwise.
    expects_point: bool,
    doubt: Doubt<f64>,
}

impl AmountColumn {
    pub fn new(chosen: Option<DecimalMark>, delimiter: u8) -> Self {
        let marks = [DecimalMark::Point, DecimalMark::Comma].map(|mark| chosen.unwrap_or(mark));
        Self { marks, expects_point: delimiter == b',', doubt: Doubt::new() }
    }

    /// The dollars, each way that the cell can be read. They are zero for a way that it rules out.
    pub fn read(&mut self, line: u64, text: &str) -> Result<[f64; 2]> {
        let amounts = self.marks.map(|mark| number(text, mark));
        ensure!(amounts != [None, None], "line {line}: {text:?} is not an amount of dollars; write it like 12.50");
        let is_as_expected = self.expects_point && !text.contains(',') && !amounts.contains(&None);
        if !is_as_expected {
            self.doubt.note(line, text, amounts);
        }
        Ok(amounts.map(Option::unwrap_or_default))
    }

    /// Which of the two results of `read` is right.
    pub fn way(self) -> Result<usize> {
        match self.doubt.verdict() {
            Verdict::Way(way) => Ok(way),
            Verdict::Ambiguous(Cell { line, text }, [one, other]) => bail!(
                "line {line}: the number {text:?} is ambiguous: {one} or {other}; add --decimal point or --decimal comma"
            ),
            Verdict::Mixed([comma, point]) => bail!(
                "line {} has a decimal comma ({:?}) and line {} a decimal point ({:?}); use one of them",
                comma.line,
                comma.text,
                point.line,
                point.text
            ),
        }
    }
}

/// A count is whole, so a mark before three digits can only group them.
pub fn count(line: u64, text: &str) -> Result<u64> {
    let readings = [DecimalMark::Point, DecimalMark::Comma].into_iter().filter_map(|mark| number(text, mark));
    let whole = readings.filter(|number| *number >= 0.0 && number.fract() == 0.0).reduce(f64::max);
    whole.map(|number| number as u64).ok_or_else(|| anyhow!("line {line}: {text:?} is not a number of tokens"))
}

fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    if text.is_empty() {
        return Some(0.0);
    }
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

    fn dates(texts: &[&str]) -> Result<Vec<String>> {
        let mut column = DateColumn::new(None);
        let days = texts.iter().zip(2..).map(|(text, line)| column.read(line, text)).collect::<Result<Vec<_>>>()?;
        let way = column.way()?;
        Ok(days.iter().map(|day| day[way].unwrap().to_string()).collect())
    }

    fn amounts(texts: &[&str], delimiter: u8) -> Option<Vec<f64>> {
        let mut column = AmountColumn::new(None, delimiter);
        let amounts = texts.iter().map(|text| column.read(2, text).ok()).collect::<Option<Vec<_>>>()?;
        let way = column.way().ok()?;
        Some(amounts.iter().map(|amount| amount[way]).collect())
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
            "1790812800",
            "Thursday, 1 October 2026",
            "2026-10-01 00:00",
            "2026-10-01T00:00:00Z",
            "October 1st, 2026 12:00 AM",
        ] {
            assert_eq!(dates(&[text]).unwrap()[0], "2026-10-01", "{text}");
        }
    }

    #[test]
    fn one_clear_date_decides_its_column() {
        assert_eq!(dates(&["01/02/2026", "01/13/2026"]).unwrap()[0], "2026-01-02");
        assert_eq!(dates(&["01/02/2026", "13/01/2026"]).unwrap()[0], "2026-02-01");
        assert!(dates(&["01/02/2026"]).unwrap_err().to_string().contains("line 2: the date"));
        assert!(dates(&["13/01/2026", "01/13/2026"]).is_err());
    }

    #[test]
    fn one_clear_number_decides_its_column() {
        assert_eq!(amounts(&["1,234", "0,5", "1.000,25 $"], b';'), Some(vec![1.234, 0.5, 1000.25]));
        assert_eq!(amounts(&["$1,234", "(0.50)", "1.5E-03"], b';'), Some(vec![1234.0, -0.5, 0.0015]));
        assert_eq!(amounts(&["1.234"], b','), Some(vec![1.234]));
        for unclear in [&["1,234"][..], &["1.234"], &["0,5", "0.5"], &["5 €"], &["nan"]] {
            assert_eq!(amounts(unclear, b';'), None, "{unclear:?}");
        }
        assert_eq!(["1.000", "1,000", "1 000", "1000.0"].map(|text| count(1, text).unwrap()), [1000; 4]);
    }
}
