//! The tables of fields that pages take their cells and their order from.

use super::entry::Entry;
use super::subject::Subject;
use crate::present::field::{Column, FieldContext, Fields, sums};
use crate::present::groups::{self, GroupKind};
use crate::present::messages::{self, MessageRow};
use crate::present::profile::{self, AdditionRow, SourceRow};
use crate::present::{Cell, audit, prompts};
use crate::tally::profile::prompts::Prompt;
use crate::tally::query::{By, Row};

pub enum PageFields {
    Groups(Fields<Row>),
    Messages(Fields<MessageRow>),
    Sources(Fields<SourceRow>),
    Additions(Fields<AdditionRow>),
    Prompts(Fields<Prompt>),
}

pub fn of_groups(by: By, cx: &FieldContext) -> Fields<Row> {
    groups::fields(GroupKind::By(by), None, false, cx).and([audit::missed_output(), sums::cost_as()])
}

impl PageFields {
    pub fn of(subject: Subject, cx: &FieldContext) -> Self {
        match subject {
            Subject::Groups(by) => Self::Groups(of_groups(by, cx)),
            Subject::Audit => Self::Groups(audit::fields(cx)),
            Subject::Messages | Subject::Undercounts | Subject::Costliest => Self::Messages(messages::fields(cx)),
            Subject::Profile { .. } => Self::Sources(profile::source_fields(cx)),
            Subject::Additions => Self::Additions(profile::addition_fields()),
            Subject::Prompts | Subject::CostliestPrompts => Self::Prompts(prompts::fields(true, cx)),
        }
    }

    pub fn column(&self, name: &str) -> Option<Column> {
        Some(match self {
            Self::Groups(fields) => fields.get(name)?.column,
            Self::Messages(fields) => fields.get(name)?.column,
            Self::Sources(fields) => fields.get(name)?.column,
            Self::Additions(fields) => fields.get(name)?.column,
            Self::Prompts(fields) => fields.get(name)?.column,
        })
    }

    pub fn cell(&self, entry: Entry, name: &str, cx: &FieldContext) -> Option<Cell> {
        Some(match (self, entry) {
            (Self::Groups(fields), Entry::Group(row)) => fields.get(name)?.cell(row, cx),
            (Self::Messages(fields), Entry::Message(item)) => fields.get(name)?.cell(&MessageRow::new(item.id, cx), cx),
            (Self::Sources(fields), Entry::Source(row)) => fields.get(name)?.cell(row, cx),
            (Self::Additions(fields), Entry::Addition(row, _)) => fields.get(name)?.cell(row, cx),
            (Self::Prompts(fields), Entry::Prompt(_, prompt)) => fields.get(name)?.cell(prompt, cx),
            _ => return None,
        })
    }
}
