//! A game's rules as a program. It describes them, serves an episode, plays embedded batches, or is
//! one of their players. The runner starts it, for rules in Rust and for linked ones alike.

pub mod child;
pub mod messages;
mod watch;
mod worker;

use std::io::Write;
use std::marker::PhantomData;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use messages::{CHECK_VARIABLE, DESCRIBE_FLAG, Described, Description, REPORT_FILE, WORKER_FLAG};
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_core::fault::{self, Fault, Trail};
use sandlot_core::laws::{self, Chance, Report, Rolled};
use sandlot_core::linked::{self, Linked, Open};
use sandlot_core::referee::{Rulebook, seconds};
use sandlot_core::{Game, policy_names};

use crate::player::{Connection, Sharing, pure_agent};
use crate::server::{self, Ending};

/// How long [`assert_laws`] searches at most.
const TIME_FOR_A_TEST: Duration = Duration::from_secs(10);
const INTERRUPTED: u8 = 130;

/// What the program is started for.
pub enum Task {
    /// To serve an episode or a replay, on the container contract.
    Serve,
    /// To print what game it is.
    Describe,
    /// To do the runner's jobs, which come over a socket on its standard input.
    Work,
    /// To play the game's own policy of this name.
    Player(String),
}

/// The whole of a game's `main`.
pub fn main<G: Game>() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let task = match &words[..] {
        [] => Ok(Task::Serve),
        [flag] if flag == DESCRIBE_FLAG => Ok(Task::Describe),
        [flag] if flag == WORKER_FLAG => Ok(Task::Work),
        [verb, name] if verb == "player" => Ok(Task::Player(name.to_string())),
        _ => Err(
            Error::usage(format!("sandlot starts {} by itself", G::NAME))
                .hint("to play it, run `sandlot run-episode cargo:. random`"),
        ),
    };
    exit(task.and_then(|task| Program::<G, Rolled<G>>::compiled().run(task)))
}

/// The same for the rules that `open` leads to.
pub fn main_of_linked(open: Result<Open>, task: Task) -> ExitCode {
    let rules = open.and_then(|open| {
        linked::rulebook(open)
            .map_err(|broken| Error::input(broken.summary).causes(broken.traceback.lines()))
    });
    exit(match (rules, task) {
        (Ok(rules), task) => Program::<Linked, Linked>::new(rules, false).run(task),
        (Err(error), Task::Describe) => Ok(describe(Err(error))),
        (Err(error), _) => Err(error),
    })
}

/// Plays thousands of random episodes, as `sandlot certify` does. It is the whole of a test.
///
/// # Panics
///
/// If one of them shows a fault, with the seed and the fewest moves that were found to lead there.
#[track_caller]
pub fn assert_laws<G: Game>() {
    match Program::<G, Rolled<G>>::compiled().examine(TIME_FOR_A_TEST) {
        Ok(Report {
            fault: Some(fault), ..
        }) => panic!("{fault}"),
        Ok(report) => assert_eq!(report.untried_secrets(), None),
        Err(error) => panic!("{error}"),
    }
}

fn exit(ended: Result<ExitCode>) -> ExitCode {
    ended.unwrap_or_else(|error| {
        let hint = error.hint.iter().map(|hint| format!("hint: {hint}"));
        let first = format!("error: {}", error.message);
        for line in [first].into_iter().chain(error.causes).chain(hint) {
            let _ = writeln!(std::io::stderr(), "{}", text::printable(&line));
        }
        ExitCode::FAILURE
    })
}

fn print(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// The line starts afresh, since the rules may have printed half of one.
fn describe(description: Result<Description>) -> ExitCode {
    print(&format!(
        "\n{}",
        json::compact(&Described::from(description))
    ));
    ExitCode::SUCCESS
}

struct Program<G: Game, C> {
    rules: Rulebook<G>,
    /// Rules in this process need a second thread to notice an endless loop. A link notices its own.
    needs_watching: bool,
    chance: PhantomData<fn() -> C>,
}

impl<G: Game, C: Chance<G> + 'static> Program<G, C> {
    fn compiled() -> Self {
        Self::new(Rulebook::compiled(), true)
    }

    fn new(rules: Rulebook<G>, needs_watching: bool) -> Self {
        fault::trace_panics();
        Self {
            rules,
            needs_watching,
            chance: PhantomData,
        }
    }

    fn run(&self, task: Task) -> Result<ExitCode> {
        match task {
            Task::Describe => return Ok(describe(Description::of(&self.rules))),
            Task::Serve => return self.serve(),
            Task::Work => worker::work(self)?,
            Task::Player(name) => {
                let new_agent = || {
                    pure_agent::<G>(&name).ok_or_else(|| {
                        Error::input(format!("{} has no policy `{name}`", self.rules.about.name))
                            .hint(text::choose_from(&name, &policy_names::<G>()))
                    })
                };
                new_agent()?;
                Connection::from_environment(Sharing::Accepted)?.play(|_| new_agent())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Does `work` on a trail of its own. It gives a fault if the rules get stuck in it.
    fn on_a_trail<T: Send + 'static>(
        &self,
        work: impl FnOnce(Rulebook<G>, Arc<Trail<G>>) -> T + Send + 'static,
    ) -> Result<Result<T, Fault>> {
        let (rules, trail) = (self.rules.clone(), Arc::<Trail<G>>::default());
        if !self.needs_watching {
            return Ok(Ok(work(rules, trail)));
        }
        let watched = trail.clone();
        watch::watch(&watched, watch::BETWEEN_LOOKS, move || work(rules, trail))
    }

    fn examine(&self, time: Duration) -> Result<Report> {
        let began = Instant::now();
        let has_time = move || began.elapsed() < time;
        let search = move |rules, trail| laws::examine::<G, C>(&rules, &trail, &has_time);
        match self.on_a_trail(search)? {
            Ok(report) => report.map_err(Error::input),
            Err(stuck) => Ok(Report::from(stuck)),
        }
    }

    fn serve(&self) -> Result<ExitCode> {
        let time = std::env::var(CHECK_VARIABLE).ok();
        if let Some(time) = time.and_then(|time| time.parse().ok()) {
            server::write_report(REPORT_FILE, self.examine(seconds(time))?)?;
        }
        let serve = |rules, trail| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build();
            let runtime = runtime.map_err(|error| Error::machine("cannot start").cause(error))?;
            runtime.block_on(server::serve(rules, trail, print))
        };
        match self.on_a_trail(serve)? {
            Ok(Ok(Ending::Finished)) => Ok(ExitCode::SUCCESS),
            Ok(Ok(Ending::Interrupted)) => Ok(INTERRUPTED.into()),
            Ok(Err(error)) => Err(error),
            Err(stuck) => Err(server::report_fault(stuck)),
        }
    }
}
