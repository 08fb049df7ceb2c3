//! Work that no key waits for: looking at every call, and reading words from logs.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::context::Context;
use crate::meter::recall;
use crate::present::field::FieldContext;
use crate::tally::snapshot::words::Wanted;
use crate::tally::snapshot::{Session, Snapshot};

/// A task is repeated for a new snapshot only after a rest so many times as long as it took. A page of all history then
/// takes a tenth of the processor while agents work, however long that history is.
const REST_FACTOR: u32 = 9;
/// A task that is quicker than this is repeated at once.
const QUICK: Duration = Duration::from_millis(10);
/// The words of so many sessions are read first. Each later batch is four times as large.
const FIRST_BATCH: usize = 64;

/// It is given a function to call whenever it has something new for the screen.
type Work = Box<dyn FnOnce(&dyn Fn()) + Send>;

pub struct Job {
    /// How long to wait before it starts.
    pub rest: Duration,
    work: Work,
}

impl Job {
    pub fn run(self, report: &dyn Fn()) {
        (self.work)(report);
    }
}

/// The work that views have asked for, until the loop hands it to threads.
#[derive(Default)]
pub struct Jobs {
    waiting: RefCell<Vec<Job>>,
    recalls: Arc<Recalls>,
}

#[derive(Default)]
struct Recalls {
    under_way: AtomicU64,
    batches_read: AtomicU64,
}

impl Jobs {
    pub fn take(&self) -> Vec<Job> {
        self.waiting.take()
    }

    pub fn is_recalling(&self) -> bool {
        self.recalls.under_way.load(Relaxed) > 0
    }

    /// The most recent sessions are read first, so that a search finds them first.
    pub(super) fn recall<'a>(&self, sessions: impl IntoIterator<Item = &'a Session>, wanted: Wanted) {
        let mut asked: Vec<_> =
            sessions.into_iter().filter(|one| one.ask_for(wanted)).map(|one| one.priced().clone()).collect();
        if asked.is_empty() {
            return;
        }
        let recalls = self.recalls.clone();
        recalls.under_way.fetch_add(1, Relaxed);
        let work = move |report: &dyn Fn()| {
            asked.sort_by_key(|session| Reverse(session.total.last_at));
            let (mut unread, mut batch_size) = (&asked[..], FIRST_BATCH);
            while !unread.is_empty() {
                let batch;
                (batch, unread) = unread.split_at(batch_size.min(unread.len()));
                recall::read_logs(batch.iter().map(|session| &**session), wanted);
                batch_size *= 4;
                recalls.batches_read.fetch_add(1, Relaxed);
                if unread.is_empty() {
                    recalls.under_way.fetch_sub(1, Relaxed);
                }
                report();
            }
        };
        self.waiting.borrow_mut().push(Job { rest: Duration::ZERO, work: Box::new(work) });
    }
}

/// Answers a view's question of type `Q` on another thread, and again whenever the data changes.
///
/// ```text
/// if let Some(profile) = self.task.ask(cx, cx.filter.clone(), |snapshot, filter| profile_of(snapshot, filter)) {
///     self.list.replace(cx, profile.rows, |one, other| one.key == other.key);
/// }
/// ```
pub struct Task<Q, A> {
    question: Option<Q>,
    /// The editions of the snapshot and of the words that it was last asked about.
    editions: (u64, u64),
    reads_words: bool,
    is_under_way: bool,
    is_answered: bool,
    snapshot: Option<Arc<Snapshot>>,
    rested_at: Instant,
    exchange: Arc<Exchange<A>>,
}

/// What a task shares with its jobs.
struct Exchange<A> {
    /// The number of the only job whose answer is still wanted.
    wanted: AtomicU64,
    /// Held while a job works, so that quick typing does not start many at once.
    turn: Mutex<()>,
    answer: Mutex<Option<Answer<A>>>,
}

struct Answer<A> {
    number: u64,
    value: A,
    snapshot: Arc<Snapshot>,
    rested_at: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<Q, A> Default for Task<Q, A> {
    fn default() -> Self {
        Self {
            question: None,
            editions: (0, 0),
            reads_words: false,
            is_under_way: false,
            is_answered: false,
            snapshot: None,
            rested_at: Instant::now(),
            exchange: Arc::new(Exchange { wanted: 0.into(), turn: Mutex::new(()), answer: Mutex::new(None) }),
        }
    }
}

impl<Q: Clone + PartialEq + Send + 'static, A: Send + 'static> Task<Q, A> {
    /// Call it in each refresh. It returns each answer to the present question once.
    pub fn ask(&mut self, cx: &Context, question: Q, work: fn(&Snapshot, &Q) -> A) -> Option<A> {
        let is_new = self.question.as_ref() != Some(&question);
        let wanted = self.exchange.wanted.load(Relaxed);
        let answer = lock(&self.exchange.answer).take().filter(|answer| answer.number == wanted && !is_new);
        let mut value = None;
        if let Some(answer) = answer {
            (self.is_under_way, self.is_answered) = (false, true);
            (self.snapshot, self.rested_at, value) = (Some(answer.snapshot), answer.rested_at, Some(answer.value));
        }
        let editions = (cx.edition, cx.jobs.recalls.batches_read.load(Relaxed));
        let is_stale = editions.0 != self.editions.0 || self.reads_words && editions.1 != self.editions.1;
        if is_new || is_stale && !self.is_under_way {
            // Words come in a few batches and then end, so they need no rest.
            let is_repeat = !is_new && editions.0 != self.editions.0;
            let rest =
                if is_repeat { self.rested_at.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
            (self.question, self.editions, self.is_under_way) = (Some(question.clone()), editions, true);
            self.is_answered &= !is_new;
            self.hand_out(cx, rest, move |snapshot| work(snapshot, &question));
        }
        value
    }

    fn hand_out(&self, cx: &Context, rest: Duration, work: impl FnOnce(&Snapshot) -> A + Send + 'static) {
        let number = self.exchange.wanted.fetch_add(1, Relaxed) + 1;
        let (exchange, snapshot) = (Arc::downgrade(&self.exchange), cx.snapshot.clone());
        let work = move |report: &dyn Fn()| {
            let Some(exchange) = exchange.upgrade() else { return };
            let _turn = lock(&exchange.turn);
            if exchange.wanted.load(Relaxed) == number {
                let began = Instant::now();
                let value = work(&snapshot);
                let rested_at = Instant::now() + began.elapsed().saturating_sub(QUICK) * REST_FACTOR;
                *lock(&exchange.answer) = Some(Answer { number, value, snapshot, rested_at });
                report();
            }
        };
        cx.jobs.waiting.borrow_mut().push(Job { rest, work: Box::new(work) });
    }
}

impl<Q, A> Task<Q, A> {
    /// Has it answer again whenever more words have been read from logs.
    pub fn set_reads_words(&mut self, reads_words: bool) {
        self.reads_words = reads_words;
    }

    /// Whether the present question has had no answer yet.
    pub fn is_waiting(&self) -> bool {
        self.question.is_some() && !self.is_answered
    }

    /// The snapshot that the last answer refers to. It can be older than the one on the screen.
    pub fn snapshot<'a>(&'a self, cx: &'a Context) -> &'a Arc<Snapshot> {
        self.snapshot.as_ref().unwrap_or(cx.snapshot)
    }

    /// For the fields of the last answer's rows.
    pub fn fields<'a>(&'a self, cx: &'a Context) -> FieldContext<'a> {
        cx.fields_of(self.snapshot(cx))
    }
}
