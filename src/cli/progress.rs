//! Shows a run's events as they come, above a progress bar if there is a terminal.
//! Without one, a batch says how far it is in a line now and then.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_core::referee::report::Fallback;
use sandlot_core::{Miss, Slot};
use sandlot_run::episode::{Control, Event, Record, Speaker};

use super::terminal::{CYAN, DIM};
use super::{report, signals, terminal};

/// A broken policy fails every episode in the same way.
const FAILURES_IN_FULL: u64 = 2;
const FAILURES_IN_BRIEF: u64 = 10;
/// The least and the most time between two lines of progress. Between them, it grows with the run.
const QUIET: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(120)];

#[derive(Default)]
pub struct Progress {
    batch: OnceLock<Batch>,
    failures: AtomicU64,
    troubled: Mutex<HashSet<Slot>>,
    /// Each plan of a contest makes the same remarks.
    remarks: Mutex<HashSet<String>>,
    tally: Arc<Tally>,
    /// Dropping it ends the lines of progress.
    reporter: Mutex<Option<mpsc::Sender<()>>>,
}

/// Counts of finished episodes.
#[derive(Default)]
struct Tally {
    by_earlier_runs: AtomicU64,
    by_this_run: AtomicU64,
}

impl Tally {
    fn in_words(&self, planned: u64, elapsed: Duration) -> String {
        let played = self.by_this_run.load(Relaxed);
        let done = self.by_earlier_runs.load(Relaxed) + played;
        let time = |seconds: u64| humantime::format_duration(Duration::from_secs(seconds));
        let mut words = format!(
            "{done} of {planned} episodes after {}",
            time(elapsed.as_secs())
        );
        if played > 0 {
            let left = elapsed.as_secs_f64() * planned.saturating_sub(done) as f64 / played as f64;
            words += &format!(", about {} left", time(left.ceil() as u64));
        }
        words
    }
}

struct Batch {
    bar: ProgressBar,
    episodes: u64,
    output: PathBuf,
}

impl Progress {
    /// A control whose events are shown, and that signals stop.
    pub fn control(self: &Arc<Self>) -> Result<Control> {
        let progress = self.clone();
        Ok(Control {
            stop: signals::stop_token()?,
            observer: Arc::new(move |event| progress.show(event)),
        })
    }

    pub fn begin(&self, episodes: u64, output: PathBuf) {
        let template = match episodes {
            1 => "{spinner} playing, {elapsed}",
            _ => "{bar:20} {human_pos}/{human_len} episodes, {eta} left{msg}",
        };
        self.start_bar(template, episodes, output);
        if let Some(batch) = self
            .batch
            .get()
            .filter(|batch| batch.bar.is_hidden() && episodes > 1)
        {
            self.start_reporting(batch.bar.clone(), episodes);
        }
    }

    /// For a caller that shows how far the batch is by itself.
    pub fn begin_unseen(&self, episodes: u64, output: PathBuf) {
        let _ = self.batch.set(Batch {
            bar: ProgressBar::hidden(),
            episodes,
            output,
        });
    }

    /// It has a thread of its own, so that a log also shows a batch that has stalled.
    fn start_reporting(&self, bar: ProgressBar, planned: u64) {
        let (tally, began, (running, ended)) =
            (self.tally.clone(), Instant::now(), mpsc::channel());
        let report = move || {
            let pause = || (began.elapsed() / 4).clamp(QUIET[0], QUIET[1]);
            while ended.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
                let words = tally.in_words(planned, began.elapsed()) + &bar.message();
                terminal::talk(&terminal::line(DIM, "progress:", &words));
            }
        };
        let _ = std::thread::Builder::new().spawn(report);
        *self.reporter.lock().unwrap_or_else(PoisonError::into_inner) = Some(running);
    }

    pub fn begin_steps(&self, steps: usize) {
        self.start_bar(
            "  {spinner} {msg} ({pos}/{len}, {elapsed})",
            steps as u64,
            PathBuf::new(),
        );
    }

    /// Prints a finished step, and shows which one is awaited.
    pub fn step(&self, next: &'static str, print: impl FnOnce()) {
        let Some(Batch { bar, .. }) = self.batch.get() else {
            return print();
        };
        bar.suspend(print);
        bar.inc(1);
        bar.set_message(next);
    }

    fn start_bar(&self, template: &str, episodes: u64, output: PathBuf) {
        let bar = ProgressBar::new(episodes);
        if let Some(style) = ProgressStyle::with_template(template)
            .ok()
            .filter(|_| !bar.is_hidden())
        {
            bar.set_style(style);
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        let _ = self.batch.set(Batch {
            bar,
            episodes,
            output,
        });
    }

    pub fn end(&self) {
        self.reporter
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        self.batch
            .get()
            .inspect(|batch| batch.bar.finish_and_clear());
    }

    /// Shows how a contest stands, after the count of episodes.
    pub fn estimate(&self, standing: String) {
        let failures = Some(self.failures.load(Relaxed)).filter(|&failures| failures > 0);
        let message = standing
            + &failures
                .map(|failures| format!(", {failures} failed"))
                .unwrap_or_default();
        self.batch
            .get()
            .inspect(|batch| batch.bar.set_message(message));
    }

    fn say_once(&self, text: String) {
        if self
            .remarks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(text.clone())
        {
            self.say(&text);
        }
    }

    fn say(&self, text: &str) {
        self.above_the_bar(|| terminal::talk(text));
    }

    pub fn above_the_bar(&self, print: impl FnOnce()) {
        match self.batch.get() {
            Some(batch) => batch.bar.suspend(print),
            None => print(),
        }
    }

    /// "episode 3: " in a batch, and nothing for a single episode.
    fn prefix(&self, episode: u64) -> String {
        let in_a_batch = self.batch.get().is_some_and(|batch| batch.episodes > 1);
        if in_a_batch {
            format!("episode {episode}: ")
        } else {
            String::new()
        }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Note(text) => self.say_once(terminal::note(text)),
            Event::Warning(text) => self.say_once(terminal::warning(text)),
            Event::Resumed(finished) => {
                self.say(&terminal::note(&format!(
                    "resuming after {}",
                    text::count(finished, "finished episode")
                )));
                self.tally.by_earlier_runs.store(finished, Relaxed);
                self.batch
                    .get()
                    .inspect(|batch| batch.bar.set_position(finished));
            }
            Event::SlotOpen { slot, url } => {
                let page =
                    url.replacen("ws://", "http://", 1)
                        .replacen("/player", "/client/player", 1);
                let heading = terminal::line(
                    CYAN,
                    &format!("slot {slot}"),
                    "is waiting for you. Start your policy with",
                );
                self.say(&format!(
                    "{heading}  COWORLD_PLAYER_WS_URL='{url}'\n  or open {page}\n"
                ));
            }
            Event::Output {
                episode,
                speaker,
                line,
            } => {
                let speaker = match speaker {
                    Speaker::Game => "game".to_owned(),
                    Speaker::Player(slot) => format!("slot {slot}"),
                };
                self.say(&terminal::line(
                    DIM,
                    &format!("[{}{speaker}]", self.prefix(episode)),
                    line,
                ));
            }
            Event::Fallback { episode, fallback } => {
                self.say(&self.first_fallback(episode, fallback))
            }
            Event::Trouble {
                episode,
                slot,
                message,
            } => {
                if self
                    .troubled
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(slot)
                {
                    self.say(&terminal::warning(&format!(
                        "{}{message}",
                        self.prefix(episode)
                    )));
                }
            }
            Event::Finished(record) => self.finished(record),
            Event::GameOpen { .. } => {}
        }
    }

    fn first_fallback(
        &self,
        episode: u64,
        Fallback {
            slot,
            ask,
            ask_id,
            reason,
            detail,
        }: &Fallback,
    ) -> String {
        let (prefix, name) = (self.prefix(episode), reason.name());
        let warning = terminal::warning(&format!(
            "{prefix}slot {slot} had its first fallback, on `{ask}` (ask {ask_id}): {name}: {detail}"
        ));
        let slow_start = (*reason == Miss::Timeout && *ask_id == 1)
            .then(|| "if the policy loads after it connects, give it time with --set startup_grace_seconds=30".to_owned());
        warning + &terminal::hint(slow_start.as_ref())
    }

    fn finished(&self, record: &Record) {
        let Some(batch) = self.batch.get() else {
            return;
        };
        self.tally.by_this_run.fetch_add(1, Relaxed);
        if !batch.bar.is_hidden() {
            batch.bar.inc(1);
        }
        if record.failure.is_none() && record.scores.is_none() {
            self.say_once(terminal::warning(
                "the results have no `scores` with a number for each slot, such as [3, 1]",
            ));
        }
        let Some(failure) = &record.failure else {
            return;
        };
        let earlier = self.failures.fetch_add(1, Relaxed);
        self.estimate(String::new());
        let folder = record
            .folder
            .as_ref()
            .map(|folder| batch.output.join(folder).components().collect::<PathBuf>());
        let prefix = self.prefix(record.episode);
        match earlier {
            ..FAILURES_IN_FULL => self.say(&report::failure(&prefix, failure, folder.as_deref())),
            FAILURES_IN_FULL..FAILURES_IN_BRIEF => {
                self.say(&report::failure_headline(&prefix, failure))
            }
            FAILURES_IN_BRIEF => {
                self.say(&terminal::note("further failures are in episodes.jsonl"))
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_this_runs_episodes_alone() {
        let words = |earlier: u64, played: u64| {
            let tally = Tally {
                by_earlier_runs: earlier.into(),
                by_this_run: played.into(),
            };
            tally.in_words(100, Duration::from_millis(30_400))
        };
        assert_eq!(words(0, 0), "0 of 100 episodes after 30s");
        assert_eq!(
            words(50, 10),
            "60 of 100 episodes after 30s, about 2m 2s left"
        );
    }
}
