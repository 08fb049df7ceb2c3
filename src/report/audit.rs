//! The same logs counted three ways.

use std::io::{self, Write};

use super::fields::{self, Fields, Value, fields, priced};
use super::{Format, Report, table, totals_cell, totals_field, write_lines};
use crate::present::audit::{self as words, MODEL_COLUMNS, ratio};
use crate::present::groups::Group;
use crate::tally::audit::{Audit, audit};
use crate::tally::sum::{Part, Sum};

pub fn write(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { snapshot, filter, format } = report;
    let audit = audit(snapshot, &filter.select(snapshot));
    let Format::Table(width) = format else {
        let rows = audit.models.iter().map(|model| row(model.key.to_string(), &model.sum));
        return report.write_data(out, head(&audit), &row(String::new(), &Sum::default()), rows);
    };
    report.write_heading(out, "Audit")?;
    report.write_sentence(out, &words::headline(&audit.totals))?;
    for section in [words::comparison(&audit.totals, report.width()), words::bars(&audit.totals, report.width())] {
        writeln!(out)?;
        write_lines(out, section)?;
    }
    writeln!(out, "\nOutput that first lines miss")?;
    table::write(out, &MODEL_COLUMNS, audit.models.len() + 1, width, |line, column, number| {
        match audit.models.get(line) {
            Some(row) => Group { snapshot, row, now: snapshot.taken_at }.cell(column, number),
            None => totals_cell(&audit.totals, column, number),
        }
    })?;
    write_lines(out, words::remarks(&audit, &snapshot.health, report.width()))?;
    report.write_footnotes(out, &audit.totals, None)
}

fn row<'a>(key: String, sum: &Sum) -> Fields<'a> {
    let own = fields! {
        undercounted_messages: sum.undercounted.messages,
        missed_output: sum.undercounted.tokens,
        missed_share: ratio(sum.undercounted.tokens, sum.tokens.output),
        missed_cost_usd: priced(sum, sum.undercount_cost),
        every_line_cost_usd: priced(sum, sum.every_line_cost),
        first_line_cost_usd: priced(sum, sum.first_line_cost),
        unfinished_messages: sum.unfinished_messages,
    };
    [fields! { key: key }, fields::of_sum(sum), own].concat()
}

fn head<'a>(Audit { totals, unlogged, .. }: &Audit) -> Fields<'a> {
    let way = |way: words::Way| {
        let counts = fields! {
            input: way.tokens.input,
            output: way.tokens.output,
            cache_read: way.tokens.cache_read,
            cache_write: way.tokens.cache_write,
            tokens: way.tokens.total(),
            cost_usd: priced(totals, way.cost),
            tokens_ratio: ratio(way.tokens.total(), totals.tokens.total()),
            output_ratio: ratio(way.tokens.output, totals.tokens.output),
        };
        (way.key, Value::Object(counts))
    };
    let part = |part: Part| Value::Object(fields! { messages: part.messages, tokens: part.tokens });
    let own = fields! {
        counted: Value::Object(words::ways(totals).map(way).into()),
        repeated_line_share: ratio(words::repeated_lines(totals), totals.lines),
        unfinished_messages: totals.unfinished_messages,
        approximately_dated_messages: totals.approximately_dated_messages,
        unpriced: part(totals.unpriced),
        free: part(totals.free),
        local: part(totals.local),
        unlogged: Value::Object(fields! {
            sessions: unlogged.sessions,
            logged_cost_usd: unlogged.logged_cost,
            cost_usd: unlogged.extra_cost,
            tokens: unlogged.extra_tokens,
        }),
    };
    [totals_field(totals), own].concat()
}
