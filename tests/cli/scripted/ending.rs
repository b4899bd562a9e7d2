//! The files that the scripted game leaves, and how it exits.

use std::fs;
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Flaws, hang, path_in, write_private};

pub fn finish(flaws: &Flaws, results: Value, replay: Value) {
    let beside = |name: &str| path_in("COGAME_RESULTS_URI").with_file_name(name);
    if flaws.has("binary-replay") {
        fs::write(path_in("COGAME_SAVE_REPLAY_URI"), b"\x00\xff\x01").unwrap();
    } else if !flaws.has("no-replay") && !flaws.has("slow-replay") {
        fs::write(path_in("COGAME_SAVE_REPLAY_URI"), replay.to_string()).unwrap();
    }
    if flaws.has("many-files") {
        (0..10_001).for_each(|n| fs::write(beside(&format!("logs/{n}")), "").unwrap());
    }
    if flaws.has("scratch-files") {
        fs::create_dir_all(beside("frames/1")).unwrap();
        fs::write(beside("frames/1/a.png"), "")
            .and_then(|()| fs::write(beside(".lock"), ""))
            .unwrap();
    }
    if flaws.has("writes-status") {
        fs::write(beside("player_status.json"), "{}").unwrap();
    }
    write_results(flaws, results);
    if flaws.has("slow-replay") {
        let mut file = fs::File::create(path_in("COGAME_SAVE_REPLAY_URI")).unwrap();
        file.write_all(b"first, ").unwrap();
        sleep(Duration::from_millis(2500));
        file.write_all(b"last").unwrap();
    }
    if !flaws.has("very-fast") {
        // Lets the spectators' threads send what they hold.
        sleep(Duration::from_millis(30));
    }
    if flaws.has("exits-3") {
        std::process::exit(3);
    } else if flaws.has("lingers") {
        sleep(Duration::from_secs(4));
    } else if flaws.has("never-exits") {
        hang();
    }
}

fn write_results(flaws: &Flaws, mut results: Value) {
    let path = path_in("COGAME_RESULTS_URI");
    let declare = |failure: Value| {
        fs::write(path_in("COGAME_PLAYER_FAILURE_URI"), failure.to_string()).unwrap()
    };
    let scores = [
        ("one-score", json!([1])),
        ("bad-results", json!("many")),
        ("nan-scores", json!([1, "NaN"])),
    ];
    for (_, scores) in scores.into_iter().filter(|(flaw, _)| flaws.has(flaw)) {
        results["scores"] = scores;
    }
    if flaws.has("no-scores") {
        results.as_object_mut().unwrap().shift_remove("scores");
    }
    if flaws.has("nan-elsewhere") {
        results["accuracy"] = json!("NaN");
    }
    let text = match () {
        () if flaws.has("results-in-a-list") => json!([results]).to_string(),
        () if flaws.has("results-cut-short") => r#"{"scores": [1,"#.to_owned(),
        () => results.to_string().replace(r#""NaN""#, "NaN"),
    };
    if flaws.has("huge-results") {
        fs::File::create(path)
            .unwrap()
            .set_len((64 << 20) + 1)
            .unwrap();
    } else if flaws.has("blames-slot-1") {
        declare(json!({"message": "it cheated", "failed_policy_index": 1}));
    } else if flaws.has("blames-slot-9") {
        declare(json!({"message": "it cheated", "failed_policy_index": 9}));
    } else if flaws.has("blames-without-a-message") {
        declare(json!({"failed_policy_index": 1}));
    } else if flaws.has("links-results") {
        std::os::unix::fs::symlink(path_in("COGAME_CONFIG_URI"), path).unwrap();
    } else if flaws.has("private-files") {
        write_private(&path, &text);
    } else if flaws.has("writes-in-halves") {
        fs::write(&path, &text[..5]).unwrap();
        sleep(Duration::from_millis(1500));
        fs::write(&path, text).unwrap();
    } else if !flaws.has("no-results") {
        fs::write(path.with_extension("new"), text).unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    }
}

/// Game-hosted: a slot scores the size of its file, and the game never exits.
pub fn host_players(flaws: &Flaws) -> ! {
    let seats: Value =
        serde_json::from_slice(&fs::read(path_in("COGAME_PLAYER_SEATS_URI")).unwrap()).unwrap();
    let path = |uri: &Value| {
        url::Url::parse(uri.as_str().unwrap())
            .unwrap()
            .to_file_path()
            .unwrap()
    };
    let score = |seat: &Value| {
        if !flaws.has("no-seat-logs") {
            fs::write(path(&seat["log_uri"]), "played").unwrap();
        }
        fs::read(path(&seat["file_uri"])).unwrap().len()
    };
    let scores: Vec<_> = seats["seats"]
        .as_array()
        .unwrap()
        .iter()
        .map(score)
        .collect();
    finish(flaws, json!({"scores": scores}), json!({}));
    hang()
}
