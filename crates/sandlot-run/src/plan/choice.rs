//! What each [`PlayerSpec`] stands for in a given game.

use std::path::{Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_manifest::{Request, Role, Runnable};

use super::{Entrant, EpisodeSpec, PlayerFile, PlayerSpec, PythonFile, Variable};
use crate::drill::Drill;
use crate::episode::Source;
use crate::profile::OwnCommand;
use crate::{registry, rules};

#[derive(Clone)]
pub enum Choice {
    /// From the manifest or a request, or a bundled policy run from the game's image.
    Declared(Runnable),
    /// A bundled policy for a game whose image is not ours, run from this binary.
    Own(String),
    /// With the folder to run it in, if that is not ours.
    Command(Vec<String>, Option<PathBuf>),
    Python(PythonFile),
    Function(String),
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

/// For each slot, its player and what that stands for.
pub type Choices = Vec<(PlayerSpec, Choice)>;

/// The episode request, if the spec has one.
pub fn request(source: &Source, spec: &EpisodeSpec) -> Result<Option<Request>> {
    let Some(path) = &spec.request else {
        return Ok(None);
    };
    if !spec.players.is_empty() || spec.variant.is_some() || !spec.run.is_empty() {
        return Err(EpisodeSpec::request_conflict(path));
    }
    Request::read(path, &source.manifest).map(Some)
}

/// This also pins the versions of `spec`'s stored policies, and adds their variables to it.
pub fn choose(
    source: &Source,
    spec: &mut EpisodeSpec,
    request: Option<Request>,
    slots: usize,
) -> Result<Choices> {
    if let Some(request) = request {
        let declared =
            |player: Runnable| (PlayerSpec::named(&player.image), Choice::Declared(player));
        return Ok(request.players.into_iter().map(declared).collect());
    }
    if source.manifest.is_game_hosted() {
        return choose_files(source, spec, slots);
    }
    let given = &spec.players;
    if given.len() > 1 && given.len() != slots {
        let (players, slots) = (
            text::count(given.len(), "player"),
            text::count(slots, "slot"),
        );
        return Err(Error::input(format!("{players} were given for {slots}"))
            .hint("give one for each slot, or one for all; a `cmd:` with spaces needs quotes"));
    }
    let mut choices = Vec::new();
    for slot in 0..slots {
        let Some(Role { id, runnable, .. }) = source.manifest.fixture_player(slot) else {
            continue;
        };
        let player = match given.get(slot).or(given.first()) {
            Some(player) => player.clone(),
            None => PlayerSpec::named(id),
        };
        let image = |name: &String| Choice::Image {
            name: name.clone(),
            replaces: runnable.clone(),
        };
        // A manifest's player keeps its name, even one such as `external`. Otherwise a stranger's
        // manifest could have us run `cmd:…` or `py:…` on this machine.
        let choice = match (&player, bundled(source, &player.to_string())) {
            (PlayerSpec::Stored(name), _) => {
                let entrant = Entrant::find(name, spec.entrants.as_deref())?;
                choices.push(entrant.seat(source, slot, runnable, &mut spec.variables)?);
                continue;
            }
            (_, Some(choice)) => choice,
            (PlayerSpec::Python(_) | PlayerSpec::Function(_), None)
                if !source.profile.speaks_ask_protocol =>
            {
                return Err(has_no_asks(source, &player));
            }
            (PlayerSpec::Python(file), None) => Choice::Python(file.clone()),
            (PlayerSpec::Function(name), None) => Choice::Function(name.clone()),
            (PlayerSpec::External, None) => Choice::External,
            (PlayerSpec::Command(command), None) => Choice::Command(command.words().to_vec(), None),
            (PlayerSpec::Drill(drill), None) => Choice::Drill(*drill),
            (PlayerSpec::Image(name), None) => image(name),
            (PlayerSpec::Named(name), None) => {
                check_image_name(name)?;
                image(name)
            }
        };
        choices.push((player, choice));
    }
    check_run(&spec.run)?;
    let has_an_image = choices
        .iter()
        .any(|(_, choice)| matches!(choice, Choice::Image { .. }));
    if !spec.run.is_empty() && !spec.run_is_shared && !has_an_image {
        return Err(
            Error::input("--run is the command for a player image, and none was given")
                .hint("name an image, or run a command on this machine with \"cmd:…\""),
        );
    }
    // A command that repeats an episode must name the same versions.
    for (given, (pinned, _)) in spec.players.iter_mut().zip(&choices) {
        given.clone_from(pinned);
    }
    Ok(choices)
}

fn has_no_asks(source: &Source, player: &PlayerSpec) -> Error {
    Error::input(format!("{player} cannot play {}", source.given))
        .cause("a function answers asks, and this game does not declare the ask protocol")
        .hint("give a program that speaks the game's own messages, as \"cmd:python3 bot.py\"")
}

/// Refuses a command for an image that was given as one string.
pub fn check_run(run: &[String]) -> Result<()> {
    match run.first() {
        Some(first) if first.split_whitespace().count() > 1 => Err(Error::usage(format!(
            "--run takes one word at a time, not `{first}`"
        ))
        .hint("repeat it: --run python --run bot.py")),
        _ => Ok(()),
    }
}

/// The names that mean a player of this game.
pub fn player_names(source: &Source) -> Vec<&str> {
    let manifest = &source.manifest;
    let mut names: Vec<&str> = manifest.players.iter().map(|player| &*player.id).collect();
    if source.profile.speaks_ask_protocol {
        let own = rules::manifest::policies(manifest).into_iter();
        for name in own.chain(registry::policies(source.profile.bundled)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// The manifest's player with this id, or else the bundled policy of this name.
pub fn bundled(source: &Source, name: &str) -> Option<Choice> {
    if let Some(player) = source.manifest.player(name) {
        return Some(Choice::Declared(player.runnable.clone()));
    }
    if !player_names(source).contains(&name) {
        return None;
    }
    let game = &source.manifest.game.runnable;
    // A bundled game's image has every bundled policy, and that of a game on the SDK has its own.
    let is_in_the_image = source.profile.bundled.is_some()
        || rules::manifest::policies(&source.manifest).contains(&name);
    Some(match game.run.first() {
        Some(program) if is_in_the_image => Choice::Declared(Runnable {
            image: game.image.clone(),
            run: OwnCommand::Player(name).words(program),
            ..Runnable::default()
        }),
        _ => Choice::Own(name.to_owned()),
    })
}

/// A remark for `py:bot` beside a `bot.py`. It cannot be refused, since it is a valid image's name.
pub fn missing_ending(chosen: &(PlayerSpec, Choice)) -> Option<String> {
    let (PlayerSpec::Named(name), Choice::Image { .. }) = chosen else {
        return None;
    };
    let file = format!("{}.py", name.strip_prefix("py:")?);
    let remark = format!("`{name}` is taken for an image; for the file, write py:{file}");
    Path::new(&file).is_file().then_some(remark)
}

/// Refuses what was plainly meant as a command.
fn check_image_name(name: &str) -> Result<()> {
    let has_spaces = name.contains(' ');
    if !has_spaces && !Path::new(name).is_file() {
        return Ok(());
    }
    let hint = match name.ends_with(".py") && !has_spaces {
        true => format!("write py:{name} for its `decide`, or \"cmd:python3 {name}\" to run it"),
        false => format!("to run it on this machine, write \"cmd:{name}\""),
    };
    Err(Error::input(format!("`{name}` is neither a player's name nor an image")).hint(hint))
}

/// A game-hosted game's players are files, one for each slot.
fn choose_files(source: &Source, spec: &EpisodeSpec, slots: usize) -> Result<Choices> {
    if !spec.run.is_empty() || !spec.variables.iter().all(Variable::is_a_slots_model) {
        return Err(game_hosted_misuse(
            "--run, --env, --secret-env and --use-llm do not apply",
        ));
    }
    if !spec.players.is_empty() && spec.players.len() != slots {
        let files = text::count(slots, "player file");
        return Err(game_hosted_misuse(format!(
            "give {files}, one for each slot"
        )));
    }
    (0..slots)
        .map(|slot| choose_file(source, spec, slot))
        .collect()
}

fn choose_file(source: &Source, spec: &EpisodeSpec, slot: Slot) -> Result<(PlayerSpec, Choice)> {
    let given = spec.players.get(slot);
    if let Some(PlayerSpec::Stored(name)) = given {
        let entrant = Entrant::find(name, spec.entrants.as_deref())?;
        return entrant.seat(source, slot, &Runnable::default(), &mut Vec::new());
    }
    let name = given.map(ToString::to_string).unwrap_or_default();
    let declared = match given {
        // On a hub, a stranger's manifest chooses the name, and must not choose a file of ours by it.
        Some(_) if spec.options.confinement.is_none() && Path::new(&name).exists() => None,
        Some(_) => source.manifest.player(&name),
        None => source.manifest.fixture_player(slot),
    };
    Ok(match declared {
        Some(player) => (
            PlayerSpec::named(&player.id),
            Choice::File(file_of(source, player)?),
        ),
        None => (PlayerSpec::named(&name), Choice::File(name.into())),
    })
}

/// The file of one of the manifest's own players.
fn file_of(source: &Source, player: &Role) -> Result<PathBuf> {
    let file = player
        .file
        .as_ref()
        .filter(|file| !file.starts_with("sha256:"));
    let (Some(file), Some(folder)) = (file, source.folder()) else {
        let missing = format!("the file of `{}` is not on this machine", player.id);
        return Err(game_hosted_misuse(missing).hint("give a file for each slot"));
    };
    let path = folder.join(file);
    let real = |path: &Path| Path::new(".").join(path).canonicalize();
    if let (Ok(real_file), Ok(real_folder)) = (real(&path), real(folder))
        && !real_file.starts_with(real_folder)
    {
        return Err(Error::input(format!(
            "{} leads out of the manifest's folder",
            path.display()
        ))
        .hint("replace the link with a copy"));
    }
    Ok(path)
}

fn game_hosted_misuse(what: impl Into<String>) -> Error {
    Error::usage(what).cause("this game is game-hosted: it runs its players itself, from files")
}
