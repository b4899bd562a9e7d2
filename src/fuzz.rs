//! Each parser of ours as a function of bytes, for `fuzz/run`. None may panic, hang or swell.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use sandlot_arenas::payments::{stripe, x402};
use sandlot_base::json;
use sandlot_bundled::REGISTRY;
use sandlot_core::referee::frames::Answer;
use sandlot_core::{Dice, Game, Legal};
use sandlot_games::at_bat::AtBat;
use sandlot_games::bot_arena::BotArena;
use sandlot_games::ninth::BottomOfTheNinth;
use sandlot_games::{at_bat, bot_arena, ninth};
use sandlot_hub::client::archive::Archive;
use sandlot_io::{dotenv, files};
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::build::{Input, compose};
use sandlot_run::engine::Reference;
use sandlot_run::episode::viewing::ReplayFile;
use sandlot_run::episode::{Control, Source};
use sandlot_run::plan::PlayerSpec;
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, Runtime, Variable};
use sandlot_run::registry::Installation;
use sandlot_sdk::player::Log;

type Target = fn(&[u8]);

/// Each has a folder of inputs in `tests/data/fuzz`.
pub const TARGETS: [(&str, Target); 9] = [
    ("frames", frames),
    ("replays", replays),
    ("players", players),
    ("dotenv", dotenv),
    ("compose", compose),
    ("manifests", manifests),
    ("archives", archives),
    ("payments", payments),
    ("calls", calls),
];

/// As a player's reply, and as a referee's observation.
fn frames(bytes: &[u8]) {
    fn reply<G: Game>(answer: &Answer, asks: &[G::Ask]) {
        let settings = json::typed(&serde_json::json!({})).unwrap();
        let game = G::new(&settings, 2, 0, &mut Vec::new());
        for &ask in asks {
            let Ok(action) = answer.check(&game, 0, ask) else {
                continue;
            };
            // A replay stores the action, and must read it back as it was.
            let stored = json::value(&action);
            let again = game.parse(0, ask, stored.as_object().unwrap()).unwrap();
            assert_eq!(json::value(&again), stored);
        }
    }
    use ninth::Ask::{PaSetupBatting, PaSetupFielding, Pitch, Swing};
    let answer = Answer::read(bytes);
    reply::<BottomOfTheNinth>(&answer, &[PaSetupFielding, PaSetupBatting, Pitch, Swing]);
    reply::<AtBat>(&answer, &[at_bat::Ask::Pitch, at_bat::Ask::Swing]);
    reply::<BotArena>(&answer, &[bot_arena::Ask::Govern]);
    let (frame, log): (_, Log) = (String::from_utf8_lossy(bytes), |_| {});
    for game in REGISTRY.names().into_iter().chain(["another"]) {
        let name = if game == "another" {
            "random"
        } else {
            "heuristic"
        };
        let _ = REGISTRY.agent(game, name, log).unwrap().act(&frame);
    }
    if let Ok(legal) = serde_json::from_slice(bytes) {
        Legal::pick(&legal, &mut Dice::new(1));
    }
}

fn replays(bytes: &[u8]) {
    let file = ReplayFile::of(String::new(), bytes.to_vec());
    let _ = file
        .as_ours(REGISTRY)
        .and_then(|replay| replay.play_by_play());
}

/// A word on each line. The plan is only made, and nothing is started.
fn players(bytes: &[u8]) {
    static SOURCE: LazyLock<Arc<Source>> = LazyLock::new(|| {
        let installation = Installation {
            games: REGISTRY,
            binary: "sandlot".into(),
        };
        Source::open(&installation, None, "at-bat", None)
            .now_or_never()
            .unwrap()
            .unwrap()
            .into()
    });
    let players: Vec<_> = String::from_utf8_lossy(bytes)
        .lines()
        .map(str::to_owned)
        .collect();
    for word in &players {
        let _ = (Variable::parse(word, true), Reference::parse(word));
    }
    let Ok(players) = PlayerSpec::parse_all(&players) else {
        return;
    };
    let (runtime, entrants) = (Some(Runtime::Process), Some(Arc::default()));
    let spec = EpisodeSpec {
        players,
        runtime,
        entrants,
        seeds_needed: 1,
        ..EpisodeSpec::default()
    };
    let (engine_cache, control) = (EngineCache::default(), Control::quiet(&Default::default()));
    if let Ok(plan) = Plan::new(SOURCE.clone(), spec, &engine_cache, &control)
        .now_or_never()
        .unwrap()
    {
        assert!(shlex::split(&plan.repeat_command(None)).is_some());
    }
}

fn dotenv(bytes: &[u8]) {
    let pairs = files::decode("", bytes)
        .ok()
        .and_then(|text| dotenv::parse(&text).ok());
    for (name, value) in pairs.unwrap_or_default() {
        assert!(dotenv::is_variable_name(&name) && !value.contains('\0'));
    }
}

fn compose(bytes: &[u8]) {
    let variables = |name: &str| (name.len() < 4).then(|| name.chars().skip(1).collect());
    let source = String::from_utf8_lossy(bytes).into_owned();
    let _ = compose::parse(
        &Input {
            name: String::new(),
            source,
            folder: "/".into(),
        },
        &variables,
    );
}

fn manifests(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(document) = json::parse(" ", &text) {
        let _ = Manifest::from_value(document, "", &text, Mode::Tolerant);
    }
}

fn archives(bytes: &[u8]) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let Ok(archive) = Archive::open("", file) else {
        return;
    };
    for &place in &archive.layers {
        let size = archive
            .layer(place)
            .unwrap()
            .read_to_end(&mut Vec::new())
            .unwrap();
        assert_eq!(size as u64, place.1);
    }
}

fn payments(bytes: &[u8]) {
    use base64::prelude::{BASE64_STANDARD, Engine};
    for header in [bytes, BASE64_STANDARD.encode(bytes).as_bytes()] {
        assert!(x402::decode(header).is_none_or(|(_, identity)| identity.len() == 109));
    }
    assert!(!stripe::is_signed(
        "secret",
        &String::from_utf8_lossy(bytes),
        b"{}",
        1_800_000_000
    ));
}

/// As a recording, and as the template of a prompt.
fn calls(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = sandlot_sdk::player::llm::Template::parse("", &text);
    let calls = sandlot_relay::parse_calls("", &text).unwrap_or_default();
    for call in &calls {
        let _ = (call.prompt_in_words(), call.reply_in_words());
    }
    sandlot_relay::Relay::replaying(calls);
}

#[test]
fn every_seed_and_every_past_finding_passes() {
    for (name, target) in TARGETS {
        let folder = format!("{}/tests/data/fuzz/{name}", env!("CARGO_MANIFEST_DIR"));
        let inputs: Vec<_> = std::fs::read_dir(folder).unwrap().flatten().collect();
        assert!(!inputs.is_empty());
        inputs
            .iter()
            .for_each(|input| target(&std::fs::read(input.path()).unwrap()));
    }
}
