//! Spells numbers and names the same way on the screen and in reports.

use std::borrow::Cow;

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::model::calendar::{DAY_MS, HOUR_MS, MINUTE_MS};
use crate::model::money::Usd;
use crate::model::text::base_name;

/// Cuts text to a width in terminal cells, marking the cut.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    match width {
        _ if text.width() <= width => text.into(),
        0 => "".into(),
        _ => format!("{}…", text.unicode_truncate(width - 1).0.trim_end()).into(),
    }
}

/// `70,592`
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut out = String::with_capacity(digits.len() * 4 / 3);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(digit);
    }
    out
}

/// `912`, `32.4k`, `902k`, `8.4B`
pub fn compact(number: u64) -> String {
    let (mut value, mut unit) = (number as f64, "");
    for larger in ["k", "M", "B", "T", "P", "E"] {
        if value >= 999.5 {
            (value, unit) = (value / 1000.0, larger);
        }
    }
    let places = usize::from(!unit.is_empty() && value < 99.95);
    format!("{value:.places$}{unit}")
}

/// `1 message`, `2,048 messages`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn share(part: u64, whole: u64) -> String {
    percent(part as f64 / whole.max(1) as f64)
}

/// `14%`, `0.3%`. Neither a small share nor nearly all is rounded to its end of the scale.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.1 => "<0.1%".into(),
        percent @ ..0.95 => format!("{percent:.1}%"),
        99.5..100.0 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

pub fn share_of_cost(part: Usd, whole: Usd) -> String {
    let millionths = |amount: Usd| (amount.dollars() * 1e6) as u64;
    share(millionths(part), millionths(whole))
}

/// `mcp__docs__search` as `docs:search`.
pub fn tool(name: &str) -> Cow<'_, str> {
    name.strip_prefix("mcp__").map_or(name.into(), |rest| rest.replacen("__", ":", 1).into())
}

/// Like `duration`, in seconds below two minutes.
pub fn short_duration(millis: i64) -> String {
    if millis < 2 * MINUTE_MS { format!("{}s", millis / 1000) } else { duration(millis) }
}

/// `now`, `5m`, `2h`, `12d`
pub fn age(millis: i64) -> String {
    match millis {
        _ if millis < -HOUR_MS => "future".into(),
        ..MINUTE_MS => "now".into(),
        MINUTE_MS..HOUR_MS => format!("{}m", millis / MINUTE_MS),
        HOUR_MS..DAY_MS => format!("{}h", millis / HOUR_MS),
        _ if millis < 1000 * DAY_MS => format!("{}d", millis / DAY_MS),
        _ => format!("{}y", millis / (365 * DAY_MS)),
    }
}

/// `just now`, `5m ago`
pub fn ago(millis: i64) -> String {
    match age(millis) {
        age if age == "now" => "just now".into(),
        age if age == "future" => age,
        age => age + " ago",
    }
}

/// `<1m`, `76m`, `4h05m`, `3d`
pub fn duration(millis: i64) -> String {
    match millis / MINUTE_MS {
        ..1 => "<1m".into(),
        minutes @ ..120 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h{:02}m", minutes / 60, minutes % 60),
        _ => format!("{}d", millis / DAY_MS),
    }
}

/// `claude-haiku-4-5-20251001` as `haiku-4.5`, and `qwen/qwen3-coder:free` without its vendor.
pub fn short_model(id: &str) -> String {
    let name = base_name(id);
    let Some((_, claude)) = name.split_once("claude-") else { return name.into() };
    let is_number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut short = String::new();
    for part in claude.split(['-', '@']).take_while(|part| part.len() != 8 || !is_number(part)) {
        if !short.is_empty() {
            short.push(if is_number(part) && short.ends_with(|c: char| c.is_ascii_digit()) { '.' } else { '-' });
        }
        short.push_str(part);
    }
    short
}

/// A bar in halves of a cell, thin enough to stand apart from those above and below. Anything above zero shows.
pub fn bar(share: f64, width: usize) -> String {
    let halves =
        ((share.clamp(0.0, 1.0) * width as f64 * 2.0).round() as usize).max(usize::from(share > 0.0 && width > 0));
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_into_the_next_unit() {
        let spelled = [999, 1000, 32_440, 99_960, 999_499, 999_500, u64::MAX].map(compact);
        assert_eq!(spelled, ["999", "1.0k", "32.4k", "100k", "999k", "1.0M", "18.4E"]);
    }

    #[test]
    fn shortening_counts_cells() {
        assert_eq!(shorten("検索を直す", 6), "検索…");
        assert_eq!(short_model("global.anthropic.claude-sonnet-4-5-20250929-v1:0"), "sonnet-4.5");
    }
}
