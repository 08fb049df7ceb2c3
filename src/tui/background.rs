//! The two threads that work for the screen: one calculations messages, and one reads words from logs.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Instant;

use super::calculation::Calculation;
use super::event::Event;
use crate::meter::recall;
use crate::tally::snapshot::Session;
use crate::tally::snapshot::session::PricedSession;
use crate::tally::snapshot::words::Wanted;

/// A calculation is repeated for a new snapshot only after a rest so many times as long as it took. A page of all history
/// then takes a tenth of the processor while agents work, however long that history is.
const REST_FACTOR: u32 = 9;
/// A calculation that is quicker than this is repeated at once.
const QUICK: std::time::Duration = std::time::Duration::from_millis(10);

pub enum Job {
    Calculation(Box<Calculation>),
    Recall(Vec<Arc<PricedSession>>, Wanted),
}

impl Job {
    /// `None` if the words of all these sessions have been asked for already.
    pub fn recall<'a>(sessions: impl Iterator<Item = &'a Session>, wanted: Wanted) -> Option<Self> {
        let asked: Vec<_> = sessions.filter(|one| one.ask_for(wanted)).map(|one| one.priced().clone()).collect();
        (!asked.is_empty()).then_some(Self::Recall(asked, wanted))
    }

    pub fn run(self) -> Event {
        match self {
            Self::Calculation(calculation) => Event::Findings(Box::new(calculation.carry_out())),
            Self::Recall(sessions, wanted) => {
                recall::read_logs(sessions.iter().map(|session| &**session), wanted);
                Event::Recalled
            }
        }
    }
}

pub struct Background {
    calculations: Sender<Box<Calculation>>,
    recalls: Sender<Job>,
}

impl Background {
    /// Both threads end once this is dropped and their work is done.
    pub fn start(report: impl Fn(Event) + Clone + Send + 'static) -> Self {
        let (calculations, waiting) = mpsc::channel();
        let report_findings = report.clone();
        std::thread::spawn(move || calculation(&waiting, report_findings));
        let (recalls, waiting) = mpsc::channel();
        std::thread::spawn(move || waiting.into_iter().map(Job::run).for_each(report));
        Self { calculations, recalls }
    }

    pub fn take(&self, job: Job) {
        match job {
            Job::Calculation(calculation) => _ = self.calculations.send(calculation),
            Job::Recall(..) => _ = self.recalls.send(job),
        }
    }
}

/// Only the latest calculation is of any use.
fn calculation(waiting: &Receiver<Box<Calculation>>, report: impl Fn(Event)) {
    let (mut last_question, mut rested_at) = (None, Instant::now());
    while let Ok(mut calculation) = waiting.recv() {
        loop {
            let is_repeated = last_question.as_ref() == Some(&calculation.question);
            let until = if is_repeated { rested_at } else { Instant::now() };
            match waiting.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(newer) => calculation = newer,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        last_question = Some(calculation.question.clone());
        let began = Instant::now();
        report(Job::Calculation(calculation).run());
        rested_at = Instant::now() + began.elapsed().saturating_sub(QUICK) * REST_FACTOR;
    }
}
