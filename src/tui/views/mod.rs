//! The views. A new one is a file here and, if it is a tab, a line in `TABS`.

mod audit;
pub mod call;
pub mod calls;
mod groups;
mod limits;
pub mod prompts;
pub mod session;
pub mod sessions;
pub mod why;

use super::view::View;
use crate::model::calendar::Period;
use crate::tally::query::By;

/// A tab's name, and what makes its view.
pub type Tab = (&'static str, fn() -> Box<dyn View>);

/// The keys `1`, `2` and so on choose them.
pub const TABS: &[Tab] = &[
    ("Sessions", || Box::new(sessions::Sessions::first_screen())),
    ("Models", || Box::new(groups::Groups::new(By::Model))),
    ("Projects", || Box::new(groups::Groups::new(By::Project))),
    ("Days", || Box::new(groups::Groups::new(By::Period(Period::Day)))),
    ("Audit", || Box::new(audit::Audit::default())),
    ("Why", || Box::new(why::Why::default())),
    ("Limits", || Box::new(limits::Limits::default())),
];
