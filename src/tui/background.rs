//! The two threads that work for the screen: one studies messages, and one reads words from logs.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Instant;

use super::event::Event;
use super::study::Study;
use crate::tally::recall;
use crate::tally::session::PricedSession;
use crate::tally::snapshot::Session;
use crate::tally::words::Wanted;

/// A study is repeated for a new snapshot only after a rest so many times as long as it took. A page of all history
/// then takes a tenth of the processor while agents work, however long that history is.
const REST_FACTOR: u32 = 9;
/// A study that is quicker than this is repeated at once.
const QUICK: std::time::Duration = std::time::Duration::from_millis(10);

pub enum Job {
    Study(Box<Study>),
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
            Self::Study(study) => Event::Findings(Box::new(study.carry_out())),
            Self::Recall(sessions, wanted) => {
                recall::read_logs(sessions.iter().map(|session| &**session), wanted);
                Event::Recalled
            }
        }
    }
}

pub struct Background {
    studies: Sender<Box<Study>>,
    recalls: Sender<Job>,
}

impl Background {
    /// Both threads end once this is dropped and their work is done.
    pub fn start(report: impl Fn(Event) + Clone + Send + 'static) -> Self {
        let (studies, waiting) = mpsc::channel();
        let report_findings = report.clone();
        std::thread::spawn(move || study(&waiting, report_findings));
        let (recalls, waiting) = mpsc::channel();
        std::thread::spawn(move || waiting.into_iter().map(Job::run).for_each(report));
        Self { studies, recalls }
    }

    pub fn take(&self, job: Job) {
        match job {
            Job::Study(study) => _ = self.studies.send(study),
            Job::Recall(..) => _ = self.recalls.send(job),
        }
    }
}

/// Only the latest study is of any use.
fn study(waiting: &Receiver<Box<Study>>, report: impl Fn(Event)) {
    let (mut last_question, mut rested_at) = (None, Instant::now());
    while let Ok(mut study) = waiting.recv() {
        loop {
            let is_repeated = last_question.as_ref() == Some(&study.question);
            let until = if is_repeated { rested_at } else { Instant::now() };
            match waiting.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(newer) => study = newer,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
        last_question = Some(study.question.clone());
        let began = Instant::now();
        report(Job::Study(study).run());
        rested_at = Instant::now() + began.elapsed().saturating_sub(QUICK) * REST_FACTOR;
    }
}
