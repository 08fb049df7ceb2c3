//! The text of `--format`, with fields in braces.

use std::str::FromStr;

use crate::tally::now::states::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Today,
    Tokens,
    Month,
    Rate,
    Block,
    Reset,
    Left,
    FiveHour,
    Week,
    Limits,
    Budgets,
    States,
    Count(Kind),
    Model,
    Session,
    Context,
}

const FIELDS: &[(&str, Field)] = &[
    ("today", Field::Today),
    ("tokens", Field::Tokens),
    ("month", Field::Month),
    ("rate", Field::Rate),
    ("block", Field::Block),
    ("reset", Field::Reset),
    ("left", Field::Left),
    ("five_hour", Field::FiveHour),
    ("week", Field::Week),
    ("limits", Field::Limits),
    ("budgets", Field::Budgets),
    ("states", Field::States),
    ("working", Field::Count(Kind::Working)),
    ("waiting", Field::Count(Kind::Waiting)),
    ("repeating", Field::Count(Kind::Repeating)),
    ("limited", Field::Count(Kind::Limited)),
    ("quiet", Field::Count(Kind::Quiet)),
    ("idle", Field::Count(Kind::Idle)),
    ("model", Field::Model),
    ("session", Field::Session),
    ("context", Field::Context),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(char),
    Field(Field),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(pub Vec<Piece>);

impl Template {
    /// Whether it asks for more of history than the last two days.
    pub fn needs_month(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Field(Field::Month | Field::Budgets)))
    }
}

impl FromStr for Template {
    type Err = String;

    /// A doubled brace stands for itself.
    fn from_str(mut rest: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some(first) = rest.chars().next() {
            let is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
            if first == '{' && !is_doubled {
                let (name, after) = rest[1..].split_once('}').ok_or("a { is never closed; write {{ for a brace")?;
                pieces.push(Piece::Field(field(name)?));
                rest = after;
            } else {
                pieces.push(Piece::Text(first));
                rest = &rest[if is_doubled { 2 } else { first.len_utf8() }..];
            }
        }
        Ok(Self(pieces))
    }
}

fn field(name: &str) -> Result<Field, String> {
    FIELDS.iter().find(|known| known.0 == name).map(|known| known.1).ok_or_else(|| {
        let names: Vec<&str> = FIELDS.iter().map(|known| known.0).collect();
        format!("there is no field {{{name}}}; the fields are {}", names.join(", "))
    })
}
