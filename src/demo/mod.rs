//! Simulated logs, for `--demo` and the benchmarks. They go through the same pipeline as real ones.

mod allowances;
mod claude;
mod codex;
mod conversation;
mod opening;
mod script;

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;

pub use self::allowances::Allowances;
use self::claude::Claude;
use self::codex::Codex;
use self::conversation::{Conversation, Topic};
use crate::model::calendar::{DAY_MS, MINUTE_MS, SECOND_MS, Timestamp};

const OPENAI: Codex = Codex { provider: "openai" };
const OLLAMA: Codex = Codex { provider: "ollama" };
const OPUS: &str = "claude-opus-5-5";
const SONNET: &str = "claude-sonnet-5-5";
const HAIKU: &str = "claude-haiku-4-5-20251001";

const fn claude(title: &'static str, project: &'static str, model: &'static str) -> Topic {
    Topic { title, project, model, client: &Claude }
}

/// Most recent first. The first ones are running.
const TOPICS: [Topic; 24] = [
    claude("Fix invoice rounding", "billing-api", OPUS),
    claude("Translate the docs", "docs-site", "qwen/qwen3-coder:free"),
    Topic { title: "Port the sync worker", project: "mobile", model: "gpt-6.2-sol", client: &OPENAI },
    claude("Tune the embedding job", "ml-pipeline", SONNET),
    claude("Find the flaky checkout test", "shop", OPUS),
    claude("Migrate to the new tax API", "billing-api", "claude-fable-5-1"),
    claude("Add shell completions", "cli-tool", SONNET),
    Topic { title: "Draft release notes", project: "docs-site", model: "gpt-oss:20b", client: &OLLAMA },
    claude("", "cli-tool", "nova-9"),
    claude("Add retries to webhooks", "billing-api", OPUS),
    Topic { title: "Review the cache layer", project: "shop", model: "gpt-6.2-sol", client: &OPENAI },
    claude("Shrink the container image", "infra", SONNET),
    claude("Offline mode for the cart", "mobile", OPUS),
    claude("Label the training set", "ml-pipeline", "qwen3-coder:30b"),
    claude("Rewrite the flag parser", "cli-tool", OPUS),
    claude("Rotate the signing keys", "infra", SONNET),
    claude("Speed up product pages", "shop", OPUS),
    claude("Explain the refund flow", "billing-api", SONNET),
    claude("Evaluate the reranker", "search", "claude-fable-5-1"),
    claude("Dark theme for settings", "mobile", SONNET),
    claude("Split the deploy script", "infra", OPUS),
    claude("Fix broken anchors", "docs-site", HAIKU),
    claude("Deduplicate the feature store", "ml-pipeline", OPUS),
    claude("検索の索引を直す", "search", SONNET),
];

/// What each of the first topics is doing.
const RUNNING: [Activity; 5] =
    [Activity::Working, Activity::Working, Activity::Working, Activity::Asking, Activity::Repeating];
/// How many identical calls a stuck session has made when the demo begins.
const REPEATS: i64 = 9;
/// An unanswered question counts as waiting only for a while, so the demo asks anew after this long.
const QUESTION_MS: i64 = 8 * MINUTE_MS;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Working,
    Asking,
    Repeating,
}

pub struct Demo {
    folder: TempDir,
    live: Vec<(Conversation, Activity)>,
    began: Timestamp,
}

impl Demo {
    pub fn create(now: Timestamp) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("tallytop-demo-").tempdir()?;
        let mut rng = Rng::with_seed(7);
        let mut live = Vec::new();
        for (topic, index) in TOPICS.into_iter().zip(0i64..) {
            let activity = RUNNING.get(index as usize).copied();
            let is_live = activity.is_some();
            let replies = if index == 0 { 90 } else { rng.usize(15..70) };
            let course = match index % 6 {
                0 | 3 => Course::Interrupted,
                1 if !is_live => Course::ToolsChange,
                _ => Course::Steady,
            };
            // Replies come about a minute apart.
            let length_ms =
                replies as i64 * 75 * SECOND_MS + if course == Course::Interrupted { 80 * MINUTE_MS } else { 0 };
            let age_ms = length_ms + if is_live { 0 } else { (index - 3).pow(2) * 35 * MINUTE_MS };
            // Asking and repeating take up the last minutes.
            let age_ms = age_ms + if activity == Some(Activity::Working) { 0 } else { 10 * MINUTE_MS };
            let mut conversation = Conversation::start(folder.path(), topic, now.plus(-age_ms), &mut rng)?;
            converse(&mut conversation, replies, course)?;
            if let Some(activity) = activity {
                catch_up(&mut conversation, activity, now.plus(-index * SECOND_MS));
                conversation.flush()?;
                live.push((conversation, activity));
            } else {
                conversation.exit();
                conversation.flush()?;
            }
        }
        Ok(Self { folder, live, began: now })
    }

    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    pub fn allowances(&self) -> Allowances {
        Allowances { began: self.began }
    }

    /// Keeps some conversations going until the result is dropped, which also removes the logs.
    pub fn keep_growing(mut self) -> Growing {
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::spawn(move || {
            let mut turns = [0, 1, 4, 2, 0, 3, 1, 0].into_iter().cycle();
            while stopped.recv_timeout(Duration::from_millis(1100)) == Err(RecvTimeoutError::Timeout) {
                let (conversation, activity) = &mut self.live[turns.next().unwrap_or(0)];
                let now = Timestamp::now();
                if *activity != Activity::Asking || now.millis_since(conversation.clock) > QUESTION_MS {
                    activity.step(conversation, now);
                }
                if conversation.flush().is_err() {
                    break;
                }
            }
            drop(self);
        });
        Growing { stop, thread: Some(thread) }
    }
}

impl Activity {
    fn step(self, conversation: &mut Conversation, at: Timestamp) {
        conversation.clock = at;
        match self {
            Self::Working => conversation.work(),
            Self::Asking => conversation.call(script::QUESTION),
            Self::Repeating => conversation.call(script::FLAKY_TEST),
        }
    }
}

/// Brings a running conversation up to the present.
fn catch_up(conversation: &mut Conversation, activity: Activity, now: Timestamp) {
    let times: Vec<Timestamp> = match activity {
        Activity::Working => vec![now],
        Activity::Asking => vec![now.plus(-2 * MINUTE_MS)],
        Activity::Repeating => (0..REPEATS).rev().map(|left| now.plus(-left * 20 * SECOND_MS)).collect(),
    };
    while conversation.clock < times[0].plus(-2 * MINUTE_MS) {
        conversation.go_on();
    }
    for at in times {
        activity.step(conversation, at);
    }
}

pub struct Growing {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Growing {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

/// What befalls a conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    Steady,
    /// It has a subagent, and a pause that lets its cache expire.
    Interrupted,
    /// Its cache breaks while it is warm.
    ToolsChange,
}

fn converse(conversation: &mut Conversation, replies: usize, course: Course) -> io::Result<()> {
    let can_delegate = conversation.topic.model.starts_with("claude");
    for reply in 0..replies {
        if can_delegate && course == Course::Interrupted && reply == replies / 2 {
            conversation.delegate("Explore", HAIKU, replies / 6)?;
        } else if can_delegate && replies > 50 && reply == replies * 3 / 4 {
            conversation.delegate("code-reviewer", SONNET, replies / 6)?;
        } else {
            conversation.go_on();
        }
        if reply == replies * 2 / 3 {
            match course {
                Course::Steady => {}
                Course::Interrupted => conversation.pause(),
                Course::ToolsChange => conversation.change_tools(),
            }
        }
    }
    conversation.flush()
}

/// Writes a month of Claude Code use with about so many messages. With tool results of a real size, 70,000 make 1 GB.
pub fn write_month(home: &Path, messages: usize, end: Timestamp, seed: u64) -> io::Result<()> {
    let mut rng = Rng::with_seed(seed);
    let mut left = messages;
    let topics: Vec<Topic> = TOPICS.into_iter().filter(|topic| topic.model.starts_with("claude")).collect();
    while left > 0 {
        let topic = topics[rng.usize(..topics.len())];
        let replies = rng.usize(10..240).min(left);
        let mut conversation = Conversation::start(home, topic, end.plus(-rng.i64(DAY_MS..31 * DAY_MS)), &mut rng)?;
        conversation.padding_bytes = 11_500;
        let course = if rng.bool() { Course::Interrupted } else { Course::Steady };
        converse(&mut conversation, replies * 4 / 5 + 1, course)?;
        left -= replies;
    }
    Ok(())
}
