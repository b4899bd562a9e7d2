//! What each `PLAYER` on the command line means.

use std::path::{Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_io::files;
use sandlot_manifest::{Request, Runnable};

use super::{Entrant, EpisodeSpec, PlayerFile};
use crate::catalog;
use crate::drill::Drill;
use crate::episode::Source;

#[derive(Clone)]
pub enum Choice {
    /// From the manifest or a request, or a bundled policy run from the game's image.
    Declared(Runnable),
    /// A bundled policy for a game whose image is not ours, run from this binary.
    Own(String),
    /// With the folder to run it in, if that is not ours.
    Command(Vec<String>, Option<PathBuf>),
    StoredImage {
        policy: String,
        runnable: Runnable,
    },
    StoredFile(PlayerFile),
    /// Takes the place of a bundled player's image.
    Image {
        name: String,
        replaces: Runnable,
    },
    External,
    Drill(Drill),
    File(PathBuf),
}

/// For each slot, its label and what it stands for.
pub type Choices = Vec<(String, Choice)>;

/// The episode request, if that is what was given.
pub fn request(source: &Source, spec: &EpisodeSpec) -> Result<Option<Request>> {
    let is_request = |word: &&String| {
        let is_file = || {
            Path::new(word).is_file()
                && files::read_text(Path::new(word))
                    .is_ok_and(|text| text.trim_end().ends_with('}'))
        };
        !source.manifest.is_game_hosted()
            && !word.starts_with("cmd:")
            && (files::is_json(word) || is_file())
    };
    let Some(path) = spec.players.first().filter(is_request) else {
        return Ok(None);
    };
    if spec.players.len() > 1 || spec.variant.is_some() || !spec.run.is_empty() {
        return Err(Error::usage(format!(
            "the episode request {path} already gives the config and the players"
        ))
        .hint("leave out other players, --variant and --run"));
    }
    Request::read(Path::new(path), &source.manifest).map(Some)
}

pub fn choose(
    source: &Source,
    spec: &mut EpisodeSpec,
    request: Option<Request>,
    slots: usize,
) -> Result<Choices> {
    if let Some(request) = request {
        return Ok(request
            .players
            .into_iter()
            .map(|player| (player.image.clone(), Choice::Declared(player)))
            .collect());
    }
    if source.manifest.is_game_hosted() {
        return files(source, spec, slots);
    }
    let given = &spec.players;
    if given.len() > 1 && given.len() != slots {
        return Err(Error::input(format!(
            "{} were given for {}",
            text::count(given.len(), "player"),
            text::count(slots, "slot")
        ))
        .hint("give one for each slot, or one for all; a `cmd:` with spaces needs quotes"));
    }
    let mut choices = Vec::new();
    for (slot, bundled) in
        (0..slots).filter_map(|slot| Some((slot, source.manifest.fixture_player(slot)?)))
    {
        choices.push(match given.get(slot).or(given.first()) {
            Some(word) if let Some(name) = word.strip_prefix("policy:") => {
                let entrant = Entrant::find(name, spec.entrants.as_deref())?;
                entrant.seat(source, slot, &bundled.runnable, &mut spec.variables)?
            }
            Some(word) => (word.clone(), parse(source, word, &bundled.runnable)?),
            None => (
                bundled.id.clone(),
                Choice::Declared(bundled.runnable.clone()),
            ),
        });
    }
    check_run(&spec.run)?;
    if !spec.run.is_empty()
        && !spec.run_is_shared
        && !choices
            .iter()
            .any(|(_, choice)| matches!(choice, Choice::Image { .. }))
    {
        return Err(
            Error::input("--run is the command for a player image, and none was given")
                .hint("name an image, or run a command on this machine with \"cmd:…\""),
        );
    }
    // A command that repeats an episode must name the same versions.
    for (word, (label, _)) in spec.players.iter_mut().zip(&choices) {
        word.clone_from(label);
    }
    Ok(choices)
}

pub fn check_run(run: &[String]) -> Result<()> {
    match run
        .first()
        .filter(|first| first.split_whitespace().count() > 1)
    {
        Some(first) => Err(
            Error::usage(format!("--run takes one word at a time, not `{first}`"))
                .hint("repeat it: --run python --run bot.py"),
        ),
        None => Ok(()),
    }
}

/// The words of a `cmd:…`.
pub fn split_command(word: &str) -> Result<Vec<String>> {
    word.strip_prefix("cmd:")
        .and_then(shlex::split)
        .filter(|words| !words.is_empty())
        .ok_or_else(|| {
            Error::input(format!("`{word}` is not a command"))
                .hint("write it like \"cmd:python3 bot.py\", and close every quote")
        })
}

/// The names that mean a player of this game.
pub fn player_names(source: &Source) -> Vec<&str> {
    let manifest = &source.manifest;
    let mut names: Vec<&str> = manifest.players.iter().map(|player| &*player.id).collect();
    if manifest.speaks_ask_protocol() {
        let bundled = catalog::policies(catalog::bundled_game_of(manifest));
        names.extend(
            bundled
                .into_iter()
                .filter(|name| manifest.player(name).is_none()),
        );
    }
    names
}

/// The manifest's player with this id, or else the bundled policy of this name.
pub fn bundled(source: &Source, name: &str) -> Option<Choice> {
    let (manifest, game) = (&source.manifest, &source.manifest.game.runnable);
    if let Some(player) = manifest.player(name) {
        return Some(Choice::Declared(player.runnable.clone()));
    }
    player_names(source).contains(&name).then(|| {
        match catalog::bundled_game_of(manifest).and(game.run.first()) {
            Some(sandlot) => {
                let run = vec![sandlot.clone(), "player".to_owned(), name.to_owned()];
                Choice::Declared(Runnable {
                    image: game.image.clone(),
                    run,
                    ..Runnable::default()
                })
            }
            None => Choice::Own(name.to_owned()),
        }
    })
}

fn parse(source: &Source, word: &str, replaces: &Runnable) -> Result<Choice> {
    let image = |name: &str| {
        Ok(Choice::Image {
            name: name.to_owned(),
            replaces: replaces.clone(),
        })
    };
    if let Some(choice) = bundled(source, word) {
        return Ok(choice);
    }
    match word.split_once(':') {
        _ if word == "external" => Ok(Choice::External),
        Some(("cmd", _)) => Ok(Choice::Command(split_command(word)?, None)),
        Some(("drill", name)) => Drill::named(name).map(Choice::Drill).ok_or_else(|| {
            Error::input(format!("there is no drill called `{name}`"))
                .hint(text::choose_from(name, &Drill::ALL.map(Drill::name)))
        }),
        Some(("image", name)) => image(name),
        _ if word.contains(' ') || Path::new(word).is_file() => {
            let interpreter = if word.ends_with(".py") && !word.contains(' ') {
                "python3 "
            } else {
                ""
            };
            Err(
                Error::input(format!("`{word}` is neither a player's name nor an image")).hint(
                    format!("to run it on this machine, write \"cmd:{interpreter}{word}\""),
                ),
            )
        }
        _ => image(word),
    }
}

/// A game-hosted game's players are files, one for each slot.
fn files(source: &Source, spec: &EpisodeSpec, slots: usize) -> Result<Choices> {
    let misuse = |what: String| {
        Error::usage(what).cause("this game is game-hosted: it runs its players itself, from files")
    };
    if !spec.run.is_empty() || !spec.variables.is_empty() {
        return Err(misuse(
            "--run, --env, --secret-env and --use-llm do not apply".to_owned(),
        ));
    }
    if !spec.players.is_empty() && spec.players.len() != slots {
        return Err(misuse(format!(
            "give {}, one for each slot",
            text::count(slots, "player file")
        )));
    }
    let file = |slot: usize| {
        let given = spec.players.get(slot);
        if let Some(name) = given.and_then(|word| word.strip_prefix("policy:")) {
            return Entrant::find(name, spec.entrants.as_deref())?.seat(
                source,
                slot,
                &Runnable::default(),
                &mut Vec::new(),
            );
        }
        let bundled = match given {
            Some(word) if Path::new(word).exists() => None,
            Some(word) => source.manifest.player(word),
            None => source.manifest.fixture_player(slot),
        };
        let Some(player) = bundled else {
            let word = given.cloned().unwrap_or_default();
            return Ok((word.clone(), Choice::File(word.into())));
        };
        let file = player
            .file
            .as_ref()
            .filter(|file| !file.starts_with("sha256:"));
        let path = file
            .zip(source.folder())
            .map(|(file, folder)| folder.join(file));
        let path = path.ok_or_else(|| {
            misuse(format!(
                "the file of `{}` is not on this machine",
                player.id
            ))
            .hint("give a file for each slot")
        })?;
        let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
        if real(&path)
            .zip(source.folder().and_then(real))
            .is_some_and(|(file, folder)| !file.starts_with(folder))
        {
            return Err(Error::input(format!(
                "{} leads out of the manifest's folder",
                path.display()
            ))
            .hint("replace the link with a copy"));
        }
        Ok((player.id.clone(), Choice::File(path)))
    };
    (0..slots).map(file).collect()
}
