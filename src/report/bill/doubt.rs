//! A column that can be read in two ways, such as day first or month first. Its cells decide; nothing is guessed.
//!
//! The cell that decides may be the last, so a bill is added up both ways, and this keeps only what is needed to
//! choose between them or to say why there is no choosing.

#[derive(Clone, Debug)]
pub struct Cell {
    pub line: u64,
    pub text: String,
}

#[derive(Debug)]
pub struct Doubt<T> {
    /// For each way, the first cell that cannot be read so.
    refuted_by: [Option<Cell>; 2],
    /// The first cell that makes sense both ways, and its two values.
    ambiguous: Option<(Cell, [T; 2])>,
}

pub enum Verdict<T> {
    /// The index of the way to read it.
    Way(usize),
    Ambiguous(Cell, [T; 2]),
    /// For each way, a cell that rules it out.
    Mixed([Cell; 2]),
}

impl<T: Copy + PartialEq> Doubt<T> {
    pub fn new() -> Self {
        Self { refuted_by: [None, None], ambiguous: None }
    }

    pub fn note(&mut self, line: u64, text: &str, values: [Option<T>; 2]) {
        let cell = || Cell { line, text: text.into() };
        match values {
            [None, _] => _ = self.refuted_by[0].get_or_insert_with(cell),
            [_, None] => _ = self.refuted_by[1].get_or_insert_with(cell),
            [Some(one), Some(other)] if one != other => {
                _ = self.ambiguous.get_or_insert_with(|| (cell(), [one, other]))
            }
            _ => {}
        }
    }

    pub fn verdict(self) -> Verdict<T> {
        match (self.refuted_by, self.ambiguous) {
            ([Some(one), Some(other)], _) => Verdict::Mixed([one, other]),
            ([Some(_), None], _) => Verdict::Way(1),
            ([None, None], Some((cell, values))) => Verdict::Ambiguous(cell, values),
            ([None, _], _) => Verdict::Way(0),
        }
    }
}
