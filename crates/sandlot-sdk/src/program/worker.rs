//! Plays embedded episodes for the runner. The jobs come over a socket, so that the rules may print.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_core::Game;
use sandlot_core::fault::Trail;
use sandlot_core::laws::Chance;
use sandlot_core::referee::Rulebook;
use sandlot_core::referee::embedded::Seated;
use sandlot_core::referee::functions::NoFunctions;
use sandlot_core::referee::replay::{self, Notes};

use super::Program;
use super::messages::{Done, Job};

/// After this long a job starts no further episode, so that the runner can be stopped.
const LONGEST_JOB: Duration = Duration::from_millis(100);

/// The answer to the current job so far. The thread that notices a loop sends it too.
struct Outbox {
    socket: UnixStream,
    done: Mutex<Done>,
}

impl Outbox {
    fn note(&self, change: impl FnOnce(&mut Done)) {
        change(&mut self.done.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// If the runner has gone, the next read says so.
    fn send(&self) {
        self.note(|done| {
            let line = json::compact(&std::mem::take(done)) + "\n";
            let _ = (&self.socket).write_all(line.as_bytes());
        });
    }
}

pub fn work<G: Game, C: Chance<G> + 'static>(program: &Program<G, C>) -> Result<()> {
    let input = std::io::stdin().as_fd().try_clone_to_owned();
    let input = input.map_err(|error| Error::usage("there is no input").cause(error))?;
    let outbox = Arc::new(Outbox {
        socket: input.into(),
        done: Mutex::default(),
    });
    let used = outbox.clone();
    let do_all_jobs = move |rules, trail| {
        for line in BufReader::new(&used.socket).lines().map_while(Result::ok) {
            let job = serde_json::from_str(&line).map_err(|error| error.to_string());
            let refusal = job.and_then(|job| do_job(job, &rules, &trail, &used)).err();
            used.note(|done| done.refusal = refusal);
            used.send();
        }
    };
    if let Err(stuck) = program.on_a_trail(do_all_jobs)? {
        outbox.note(|done| (done.fault, done.is_last) = (Some(stuck), true));
        outbox.send();
    }
    Ok(())
}

fn do_job<G: Game>(
    job: Job,
    rules: &Rulebook<G>,
    trail: &Arc<Trail<G>>,
    outbox: &Outbox,
) -> Result<(), String> {
    match job {
        Job::Verify(stored) => {
            let verify = || replay::simulate_with(rules, &stored, &Notes::default()).map(drop);
            trail
                .guard_replaying(verify)
                .map_err(|fault| fault.headline())?
        }
        Job::Play {
            config,
            policies,
            seeds,
            with_files,
            with_luck,
        } => {
            let policies: Vec<_> = policies.iter().map(String::as_str).collect();
            let seated = Seated::new(rules.config(config)?, &policies)?.measuring_luck(with_luck);
            let began = Instant::now();
            for seed in seeds {
                match seated.play_with(seed, with_files, &mut NoFunctions, trail) {
                    Ok(played) => outbox.note(|done| done.played.push(played)),
                    Err(fault) => {
                        outbox.note(|done| done.fault = Some(fault));
                        break;
                    }
                }
                if began.elapsed() > LONGEST_JOB {
                    break;
                }
            }
            Ok(())
        }
    }
}
