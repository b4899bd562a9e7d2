//! Episodes, failures and batches in words.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use sandlot_base::text;
use sandlot_base::text::printable;
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::files;
use sandlot_run::batch::{LatencyFigures, RunInfo, Stop, Summary};
use sandlot_run::episode::{Failure, Party, names};
use sandlot_run::plan::{Plan, Runtime};
use serde_json::Value;

use super::terminal::{DIM, RED};
use super::{Exit, relay, terminal};

pub fn failure_headline(prefix: &str, failure: &Failure) -> String {
    terminal::line(
        RED,
        "error:",
        &format!("{prefix}{}: {}", failure.error_type, failure.message),
    )
}

/// `folder` holds the episode's files, if they were kept.
pub fn failure(prefix: &str, failure: &Failure, folder: Option<&Path>) -> String {
    let party = match failure.party {
        Party::Player => format!("the player in slot {}", failure.slot.unwrap_or_default()),
        Party::Game => "the game; it counts against no player".to_owned(),
        Party::Unknown => {
            "unknown; it counts against no player, and --resume plays it again".to_owned()
        }
        Party::Host => {
            "the host; it counts against no player, and --resume plays it again".to_owned()
        }
    };
    let mut text = failure_headline(prefix, failure) + &terminal::causes(&failure.causes);
    text += &terminal::line(
        DIM,
        "  blame:",
        &format!("{party} (phase: {})", failure.phase),
    );
    if let Some(log) = &failure.log {
        let place = folder.map_or(format!("{log} (not kept)"), |folder| {
            folder.join(log).display().to_string()
        });
        text += &terminal::line(DIM, "  log:", &place);
    }
    text.extend(
        failure
            .log_tail
            .iter()
            .map(|line| terminal::line(DIM, "    |", line)),
    );
    text + &terminal::line(DIM, "  repeat:", &failure.repeat)
        + &terminal::hint(failure.hint.as_ref())
}

/// What is about to be played, and where.
pub fn heading(plan: &Plan, episodes: u64) -> String {
    let engine = plan
        .engine
        .as_ref()
        .map(|engine| format!(" at {}", engine.address()))
        .unwrap_or_default();
    let what = format!(
        "{} of {}, {}",
        text::count(episodes, "episode"),
        plan.source.manifest.game.name,
        plan.config_name
    );
    terminal::line(
        terminal::GREEN,
        "Playing",
        &format!("{what}; runtime {}{engine}", plan.runtime),
    )
}

/// What `run-episode` prints at its end.
pub fn summary(plan: &Plan, summary: &Summary) -> String {
    if summary.planned > 1 {
        batch(summary)
    } else if summary.completed + summary.scored > 0 {
        episode(plan, summary)
    } else {
        String::new()
    }
}

/// One episode: its line score, and then the lines that `coworld` prints.
fn episode(plan: &Plan, summary: &Summary) -> String {
    let folder = Path::new(&summary.run_info.output);
    let results = files::read(&folder.join(names::RESULTS), SIZE_LIMIT).ok();
    let results: Option<Value> = results.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let board = plan
        .source
        .profile
        .bundled
        .zip(results.as_ref())
        .and_then(|(game, results)| game.rules.scoreboard(results));
    let seed = summary
        .first_seed
        .map(|seed| format!(", seed {seed}"))
        .unwrap_or_default();
    let mut text = format!(
        "{}\n\n",
        printable(&format!("{}, {}{seed}", summary.game, summary.config))
    );
    text.extend(board.map(|board| board + "\n\n"));
    text += &(slots(summary) + "\n");
    text += &relay::usage_table(&call_rows(summary));

    let mut fact =
        |label: &str, value: String| text += &format!("{label}: {}\n", printable(&value));
    let path = |name: &str| {
        Some(folder.join(name))
            .filter(|path| path.exists())
            .map(|path| path.display().to_string())
    };
    fact("Artifacts", summary.run_info.output.clone());
    path(names::RESULTS)
        .into_iter()
        .for_each(|path| fact("Results", path));
    let written = results
        .as_ref()
        .and_then(|results| results["scores"].as_array())
        .map(|scores| scores.iter().map(Value::to_string).collect());
    let scores: Vec<String> = written.unwrap_or_else(|| {
        summary
            .mean_scores
            .iter()
            .flatten()
            .map(f64::to_string)
            .collect()
    });
    if !scores.is_empty() {
        fact(
            "Scores",
            text::list(
                scores
                    .iter()
                    .enumerate()
                    .map(|(slot, score)| format!("{slot}={score}")),
            ),
        );
    }
    path(names::REPLAY)
        .into_iter()
        .for_each(|path| fact("Replay", path));
    path(names::LOGS)
        .into_iter()
        .for_each(|path| fact("Logs", path));
    if let Some(replay) = path(names::REPLAY) {
        let needs_its_game = !plan.source.profile.has_our_referee();
        let manifest = needs_its_game.then_some(&*plan.source.given);
        let words = ["sandlot", "replay"]
            .into_iter()
            .chain(manifest)
            .chain([&*replay]);
        // A game that was played as a process may have no image.
        let is_a_process = manifest.is_some() && plan.runtime == Runtime::Process;
        let words = words.chain(
            ["--runtime", "process"]
                .into_iter()
                .filter(|_| is_a_process),
        );
        fact("Inspect replay", text::shell_line(words));
    }
    text
}

/// Such as "in 2.5 s (docker, 2 jobs)".
pub fn how_it_ran(runtime: Runtime, run_info: &RunInfo) -> String {
    let remarks = [
        (run_info.reused_containers, ", reused containers"),
        (run_info.oversubscribed, ", oversubscribed"),
    ];
    let remarks: String = remarks
        .iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, remark)| *remark)
        .collect();
    format!(
        "in {} ({runtime}, {}{remarks})",
        text::duration(Duration::from_secs_f64(run_info.seconds)),
        text::count(run_info.jobs, "job")
    )
}

pub fn latency(figures: Option<&LatencyFigures>) -> String {
    let show = |seconds| text::duration(Duration::from_secs_f64(seconds));
    figures.map_or("n/a".to_owned(), |figures| {
        [
            figures.median_seconds,
            figures.p99_seconds,
            figures.max_seconds,
        ]
        .map(show)
        .join(" / ")
    })
}

pub fn batch_heading(summary: &Summary) -> String {
    let Summary {
        game,
        config,
        runtime,
        planned,
        completed,
        ..
    } = summary;
    let partial = if summary.partial { " (partial)" } else { "" };
    format!(
        "{game}, {config}: {completed} of {planned} episodes completed{partial} {}",
        how_it_ran(*runtime, &summary.run_info)
    )
}

fn batch(summary: &Summary) -> String {
    let (heading, failed) = (batch_heading(summary), summary.failed);
    let mut text = format!("{}\n\n{}\n", printable(&heading), slots(summary));
    text += &relay::usage_table(&call_rows(summary));
    if failed > 0 {
        let by = &summary.failures_by_party;
        let _ = writeln!(
            text,
            "Failed: {failed} (player {}, game {}, host {}{}); the means are over {}",
            by.player,
            by.game,
            by.host,
            if by.unknown > 0 {
                format!(", unknown {}", by.unknown)
            } else {
                String::new()
            },
            text::count(summary.scored, "episode")
        );
    }
    text + &format!("Artifacts root: {}\n", printable(&summary.run_info.output))
}

/// Says why a batch stopped early, if it did, and gives its exit code.
pub fn close(run_info: &RunInfo, host_failed: bool, anything_failed: bool) -> Exit {
    let resume = terminal::hint(Some(
        &"the same command with --resume plays what is left".to_owned(),
    ));
    match run_info.stopped {
        Some(Stop::Interrupted) => terminal::talk(&(terminal::warning("interrupted") + &resume)),
        Some(Stop::HostFailures) => terminal::talk(
            &(terminal::line(
                RED,
                "error:",
                "stopped: the host failed several episodes in a row",
            ) + &resume),
        ),
        Some(Stop::MaxFallbacks) => terminal::talk(&terminal::line(
            RED,
            "error:",
            "stopped: there were more fallbacks than --max-fallbacks allows",
        )),
        Some(Stop::LlmBudget) => terminal::talk(
            &(terminal::line(
                RED,
                "error:",
                "stopped: the budget for calls to models allows no more",
            ) + &resume),
        ),
        None => {}
    }
    match run_info.stopped {
        Some(Stop::Interrupted) => Exit::Interrupted,
        Some(Stop::HostFailures) => Exit::Machine,
        Some(Stop::LlmBudget) => Exit::Failure,
        _ if host_failed => Exit::Machine,
        None if !anything_failed => Exit::Success,
        _ => Exit::Failure,
    }
}

fn slots(summary: &Summary) -> String {
    let is_single = summary.planned == 1;
    let figures: &[usize] = if is_single { &[0, 2] } else { &[0, 2, 3] };
    terminal::table(&slot_rows(summary), figures)
}

pub fn call_rows(summary: &Summary) -> Vec<Vec<String>> {
    let callers = summary.llm.iter().flat_map(|usage| usage.iter());
    let name =
        |caller: Option<usize>| caller.map_or("the game".to_owned(), |slot| format!("slot {slot}"));
    let callers = callers.map(|(caller, usage)| (name(caller), usage));
    relay::usage_rows(callers, summary.run_info.llm_total.as_ref())
}

/// A header, and a row for each slot.
pub fn slot_rows(summary: &Summary) -> Vec<Vec<String>> {
    let single = summary.planned == 1;
    let header = [
        "slot",
        "player",
        "wins",
        if single { "score" } else { "mean score" },
        "fallbacks",
        "reply median / p99 / max",
        "failures",
    ];
    let mut rows = vec![header.map(str::to_owned).to_vec()];
    for (slot, player) in summary.players.iter().enumerate() {
        let share = 100.0 * summary.wins[slot] as f64
            / summary.scored.max(summary.wins.iter().sum()).max(1) as f64;
        let reasons = summary.fallbacks_by_reason[slot]
            .by_reason()
            .filter(|&(_, count)| count > 0);
        let own = Some(summary.own_fallbacks[slot]).filter(|&own| own > 0);
        let reasons = reasons.map(|(reason, count)| format!("{count} {}", reason.name()));
        let reasons = text::list(reasons.chain(own.map(|own| format!("{own} of its own"))));
        let none = if summary.fallbacks_reported {
            "0"
        } else {
            "unknown"
        };
        rows.push(vec![
            slot.to_string(),
            text::shorten(player, 48).into_owned(),
            format!("{} ({share:.0}%)", summary.wins[slot]),
            summary.mean_scores[slot].map_or("n/a".to_owned(), |mean| {
                if single {
                    mean.to_string()
                } else {
                    format!("{mean:.2}")
                }
            }),
            if reasons.is_empty() {
                none.to_owned()
            } else {
                reasons
            },
            latency(summary.latency[slot].as_ref()),
            summary.failures_by_slot[slot].to_string(),
        ]);
    }
    let timed = summary.latency.iter().any(Option::is_some);
    let shown = [
        true,
        true,
        !single,
        true,
        true,
        timed,
        !single && summary.failed > 0,
    ];
    for row in &mut rows {
        let mut shown = shown.iter();
        row.retain(|_| shown.next() == Some(&true));
    }
    rows
}
