//! What a field is called, where it is shown, and how much room it takes.

use unicode_width::UnicodeWidthStr;

use crate::present::layout::Shape;

/// The least room for a row's name.
pub const NAME_WIDTH: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// In JSON and CSV, and on the command line.
    pub name: &'static str,
    pub heading: &'static str,
    /// `None` for a column that a table has only if it is asked for.
    pub importance: Option<Importance>,
    pub section: Section,
    pub width: Width,
    pub audience: Audience,
    pub in_parts: InParts,
}

/// Which columns a narrow table keeps. Those of one importance stay or go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// Never dropped.
    Essential,
    VeryHigh,
    High,
    Medium,
    Low,
    VeryLow,
    Lowest,
}

/// Where in a table a column stands, from left to right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// What the row is about.
    Name,
    Details,
    Figures,
    Remarks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// Aligned to the right, and never cut.
    Number,
    /// Text that is shown whole or not at all.
    Whole,
    /// The same, for text that changes by the second. It keeps so many cells, so that later columns do not move.
    Steady(usize),
    /// Text that can be cut to `least` cells. It gets `wanted` before any other column gets more than it wants.
    Text { least: usize, wanted: usize },
}

impl Width {
    pub const NAME: Self = Self::Text { least: NAME_WIDTH, wanted: 26 };
    pub const SENTENCE: Self = Self::Text { least: NAME_WIDTH, wanted: 48 };
    /// For a project, a model and the like.
    pub const WORD: Self = Self::Text { least: 11, wanted: 13 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    All,
    /// The screen and tables, but neither JSON nor CSV.
    People,
    /// JSON has it elsewhere than in each row.
    Csv,
}

/// What the lines of a row that `--by` splits have in a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InParts {
    /// Each has the whole row's value.
    Repeated,
    /// Each has its own.
    Split,
    /// It cannot be split, so only the first has it, and the column still adds up.
    Once,
}

impl Column {
    pub(super) fn new(name: &'static str, heading: &'static str, section: Section) -> Self {
        Self {
            name,
            heading,
            importance: None,
            section,
            width: Width::Number,
            audience: Audience::All,
            in_parts: InParts::Repeated,
        }
    }

    /// How it behaves in a table whose widest cell in it has `natural` cells.
    pub fn shape(&self, natural: usize) -> Shape {
        let rank = self.importance.unwrap_or(Importance::Essential) as u8;
        let natural = natural.max(self.heading.width());
        match self.width {
            Width::Number => Shape::rigid(rank, natural, true),
            Width::Whole => Shape::rigid(rank, natural, false),
            Width::Steady(width) => Shape::rigid(rank, natural.max(width), false),
            Width::Text { least, wanted } => {
                Shape { rank, least: least.min(natural), wanted: wanted.min(natural), most: natural, is_number: false }
            }
        }
    }
}
