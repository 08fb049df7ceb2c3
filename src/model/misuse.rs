//! The one kind of error that is the caller's own.

use std::fmt;

/// A mistake on the command line, which ends the program with status 2.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}
