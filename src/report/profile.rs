//! What to change, and then one row per source of context or per part of the opening.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::Report;
use super::data::{Dollars, Object, Shown};
use super::table::{cells, write_lines};
use crate::model::money::Usd;
use crate::present::field::{Figures, Value, sums};
use crate::present::findings::{self as wording, Advice};
use crate::present::profile::{self, SourceRow};
use crate::present::{Tone, cost, spell, wrap};
use crate::tally::profile::Profile;
use crate::tally::profile::avoidable::Avoidable;
use crate::tally::profile::effects::{Effects, PerCall};
use crate::tally::profile::findings::{self, Finding, Kind};
use crate::tally::profile::sources::Source;
use crate::tally::query;

/// What a profile has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Sources,
    Servers,
    Opening,
}

#[derive(Serialize)]
struct Head<'a> {
    totals: Object<'a>,
    findings: Vec<FindingFields<'a>>,
    causes: Vec<Cause>,
    #[serde(flatten)]
    change: Option<ChangeFields<'a>>,
}

#[derive(Serialize)]
struct FindingFields<'a> {
    key: String,
    text: String,
    action: String,
    setting: Option<String>,
    saving_usd: Option<Dollars>,
    saving_high_usd: Option<Dollars>,
    saving_limit_percent: Option<f64>,
    sessions: Vec<&'a str>,
}

#[derive(Serialize)]
struct Cause {
    key: Shown<Avoidable>,
    messages: u64,
    cost_usd: Dollars,
    advice: &'static str,
}

#[derive(Serialize)]
struct ChangeFields<'a> {
    #[serde(serialize_with = "effect_amounts")]
    effects: &'a Effects,
    context_growth: Vec<Growth<'a>>,
    per_call: Object<'a>,
    previous_per_call: Object<'a>,
}

#[derive(Serialize)]
struct Growth<'a> {
    key: Shown<&'a Source>,
    tokens_per_call: i64,
}

/// Trillionths of a dollar, written as `Dollars` are.
struct SignedDollars(i128);

impl Serialize for SignedDollars {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sign = if self.0 < 0 { "-" } else { "" };
        serializer.serialize_bytes(format!("{sign}{}", Usd::from_picos(self.0.unsigned_abs())).as_bytes())
    }
}

fn effect_amounts<S: Serializer>(effects: &&Effects, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(effects.amounts.map(|(effect, picos)| (effect.key(), SignedDollars(picos))))
}

impl<'a> ChangeFields<'a> {
    fn of(effects: &'a Effects) -> Self {
        let mean = |mean: PerCall| {
            Object(vec![
                ("cost_usd", Value::Dollars(mean.cost.dollars())),
                ("context_tokens", Value::Tokens(mean.context_tokens)),
                ("output_tokens", Value::Tokens(mean.output_tokens)),
            ])
        };
        let growth =
            effects.growth.iter().map(|(source, tokens)| Growth { key: Shown(source), tokens_per_call: *tokens });
        Self {
            effects,
            context_growth: growth.collect(),
            per_call: mean(effects.now),
            previous_per_call: mean(effects.before),
        }
    }
}

pub fn write(report: Report, kind: Rows, out: &mut dyn Write) -> Result<()> {
    let Report { snapshot, filter, options, .. } = report;
    let cx = report.context();
    let fields = if kind == Rows::Opening { profile::opening_fields(&cx) } else { profile::source_fields(&cx) };
    let columns = report.columns(&fields)?;

    let bundles = filter.select(snapshot);
    let totals = query::sum(snapshot, &bundles);
    let profile = Profile::of(snapshot, &bundles);
    let findings = findings::find(snapshot, &bundles, &profile);
    let named = findings.iter().filter(|finding| matches!(finding.kind, Kind::Concentrated { .. }));
    report.recall_labels(named.map(|finding| finding.sessions[0]));
    let effects = options.comparison.map(|comparison| Effects::since(comparison, snapshot, filter, &profile));

    let mut rows = match kind {
        Rows::Opening => SourceRow::of_opening(&profile, &totals),
        _ => SourceRow::all(&profile, kind == Rows::Servers, &totals),
    };
    let small_rows = report.is_table().then(|| SourceRow::fold_small(&mut rows, &totals));
    options.order.arrange(&mut rows, &fields, |field, row| field.sort_key(row, &cx))?;
    rows.extend(small_rows.flatten());
    let total_row = SourceRow::total(&rows, &totals);
    if !report.is_table() {
        let causes = profile.avoidable().into_iter().map(|(cause, saving)| Cause {
            key: Shown(cause),
            messages: saving.messages,
            cost_usd: Dollars(saving.cost),
            advice: cause.advice(),
        });
        let mut totals = report.totals(&sums::all(&cx), Figures::of(&totals)).totals;
        totals.0.push(("added_tokens", Value::Tokens(profile.sources().iter().map(|(_, own)| own.added_tokens).sum())));
        let head = Head {
            totals,
            findings: findings.iter().map(|finding| finding_fields(report, finding)).collect(),
            causes: causes.collect(),
            change: effects.as_ref().map(ChangeFields::of),
        };
        return Ok(report.write_rows(out, head, &columns, rows.iter())?);
    }

    report.write_heading(out, if kind == Rows::Opening { "The opening context" } else { "Profile" })?;
    if let Some(effects) = &effects {
        let line: String =
            wording::effect_phrases(effects, cx.currency).into_iter().flatten().map(|cell| cell.text).collect();
        for sentence in [line].into_iter().chain(wording::per_call_sentence(effects, cx.currency)) {
            report.write_sentence(out, &sentence)?;
        }
        writeln!(out)?;
    }
    if kind != Rows::Opening {
        write_findings(report, &profile, &findings, out)?;
    }
    report.write_cells(
        out,
        &cx,
        &columns,
        rows.len(),
        |place, cx| cells(&columns, &rows[place], cx),
        |field, cx| match field.column.name {
            "key" | "share" | "size_tokens" | "uses" => None,
            "cost_usd" | "cost" if kind != Rows::Opening => Some(cost(&totals, cx.currency)),
            _ => Some(Tone::Plain.of(field.cell(&total_row, cx).text)),
        },
    )?;
    let notes = match kind {
        Rows::Opening => vec![
            "SIZE is that in one opening, and BILLED counts it for every call. SHARE is of all that was spent.".into(),
        ],
        _ => vec![
            format!("{} of all context was read from a cache.", profile::cache_hits(&totals)),
            "ADDED counts a token once; BILLED counts it again for every call that sent it.".into(),
        ],
    };
    Ok(report.write_footnotes(out, &totals, notes.into_iter().filter(|_| totals.tokens.prompt() > 0))?)
}

fn finding_fields<'a>(report: Report<'a>, finding: &Finding) -> FindingFields<'a> {
    let advice = Advice::of(finding, report.snapshot, report.options.currency);
    FindingFields {
        action: advice.action(),
        key: advice.key,
        text: advice.text,
        setting: advice.setting,
        saving_usd: finding.saving.map(|(low, _)| Dollars(low)),
        saving_high_usd: finding.saving.map(|(_, high)| Dollars(high)),
        saving_limit_percent: advice.of_limit.map(|(points, _)| points),
        sessions: finding.sessions.iter().map(|&id| &*report.snapshot.session_of(id).thread.id).collect(),
    }
}

fn write_findings(report: Report, profile: &Profile, findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    const NAMED_SESSIONS: usize = 3;
    for (finding, number) in findings.iter().zip(1..) {
        let advice = Advice::of(finding, report.snapshot, report.options.currency);
        let ids = finding
            .sessions
            .iter()
            .take(NAMED_SESSIONS)
            .map(|&id| report.snapshot.short_id(report.snapshot.session_of(id)));
        let more = if finding.sessions.len() > NAMED_SESSIONS { ", …" } else { "" };
        let count = spell::counted(finding.sessions.len() as u64, "session");
        let sessions = format!("{count}: {}{more}", ids.collect::<Vec<_>>().join(", "));
        let of_limit = advice.of_limit.as_ref().map_or_default(|(_, words)| format!(", {words},"));
        let worth =
            if advice.worth.is_empty() { sessions } else { format!("{}{of_limit} in {sessions}", advice.worth) };
        let worth = worth[..1].to_uppercase() + &worth[1..];
        if report.is_markdown() {
            write!(out, "{number}. ")?;
            report.write_sentence(out, &format!("{} {} {worth}", advice.text, advice.action()))?;
        } else {
            report.write_sentence(out, &format!("{number}. {}", advice.text))?;
            write_lines(
                out,
                [advice.action(), worth].iter().flat_map(|text| wrap(text, Tone::Plain, 3, report.width())),
            )?;
        }
        writeln!(out)?;
    }
    if let Some(sentence) = wording::nothing_to_gain(profile, findings) {
        report.write_sentence(out, &sentence)?;
        writeln!(out)?;
    }
    Ok(())
}
