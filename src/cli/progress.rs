//! A progress bar for work that turns out to take long. It draws on stderr, and only if that is a terminal.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::history::{Progress, Step};

const DELAY: Duration = Duration::from_millis(300);

#[derive(Clone, Default)]
pub struct Bar(Arc<Mutex<Option<Shown>>>);

struct Shown {
    started: Instant,
    bar: Option<(Step, ProgressBar)>,
}

impl Bar {
    pub fn progress(&self) -> Progress {
        let bar = self.clone();
        Arc::new(move |step, done, total| bar.show(step, done, total))
    }

    fn show(&self, step: Step, done: u64, total: u64) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shown = shown.get_or_insert_with(|| Shown { started: Instant::now(), bar: None });
        if shown.started.elapsed() < DELAY || done >= total {
            return;
        }
        if let Some((_, finished)) = shown.bar.take_if(|(own, _)| *own != step) {
            finished.finish_and_clear();
        }
        let template = match step {
            Step::Converting => "upgrading history {wide_bar} {percent}%",
            Step::Summing => "adding up history {wide_bar} {percent}%",
            Step::Reading => "reading logs {wide_bar} {bytes}/{total_bytes}",
        };
        let style = || ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
        let (_, bar) = shown.bar.get_or_insert_with(|| (step, ProgressBar::new(total).with_style(style())));
        bar.set_length(total);
        bar.set_position(done);
    }

    pub fn clear(&self) {
        let shown = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((_, bar)) = shown.and_then(|shown| shown.bar) {
            bar.finish_and_clear();
        }
    }
}
