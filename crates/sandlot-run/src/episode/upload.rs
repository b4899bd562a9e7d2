//! From what the user names to a new version in the store.

use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::mask::Mask;
use sandlot_base::{key_shapes, text};

use crate::engine::{Engine, Reference};
use crate::plan::{CommandLine, PlayerFile};
use crate::registry::{self, Registry};
use crate::store::{Artifact, LOCAL_OWNER, NewPolicy, Policy, PolicyName, Secrets, Spec, Store};

const TAG_REPOSITORY: &str = "sandlot-policy";

/// What a stored policy is made from.
pub enum Subject {
    /// A container image. A hub also takes the path of a saved one.
    Image {
        /// Its name.
        name: String,
        /// Its command, in place of its own.
        run: Vec<String>,
    },
    /// A command on this machine.
    Command {
        /// The command.
        line: CommandLine,
        /// Further arguments.
        run: Vec<String>,
    },
    /// A bundled policy.
    Bundled {
        /// The bundled game.
        game: String,
        /// The policy's name.
        player: String,
    },
    /// A file or a folder, for a game-hosted game.
    File(PathBuf),
}

/// `spec` makes the rest of the record, around its artifact.
pub async fn upload(
    store: &Store,
    games: Registry,
    subject: Subject,
    name: Option<String>,
    secrets: Secrets,
    spec: impl FnOnce(Artifact) -> Spec,
) -> Result<Policy> {
    let (id, mut file, mut image) = (NewPolicy::new_id()?, None, None);
    let mask = Mask::default().and(secrets.values().map(String::as_str));
    let stem = |path: &str| {
        Path::new(path)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let (artifact, usual_name) = match subject {
        Subject::Bundled { game, player } => {
            check_bundled(games, &game, &player)?;
            (
                Artifact::Bundled {
                    game,
                    player: player.clone(),
                },
                player,
            )
        }
        Subject::File(path) => {
            let PlayerFile { bytes, sha256 } = PlayerFile::read(&path)?;
            file = Some(bytes.to_vec());
            (
                Artifact::File {
                    sha256,
                    size_bytes: bytes.len() as u64,
                },
                stem(&path.to_string_lossy()),
            )
        }
        Subject::Command { line, run } => {
            let command = [line.words(), &run].concat();
            let name = stem(
                command
                    .iter()
                    .rfind(|word| Path::new(word).is_file())
                    .unwrap_or(&command[0]),
            );
            (
                Artifact::Command {
                    command,
                    folder: std::env::current_dir().at("find", Path::new("."))?,
                },
                name,
            )
        }
        Subject::Image {
            name: uploaded_as,
            run,
        } => {
            let (engine, found) = inspect(games, &uploaded_as, &run, &mask).await?;
            let name = short_name(&uploaded_as);
            let artifact = Artifact::Image {
                uploaded_as,
                image: format!("{TAG_REPOSITORY}:{id}"),
                image_id: found.id.clone(),
                run,
            };
            image = Some((engine, found));
            (artifact, name)
        }
    };
    let new = NewPolicy {
        id,
        name: name.unwrap_or(usual_name),
        spec: spec(artifact),
        file,
        secrets,
    };
    PolicyName::check(&new.name)?;
    refuse_keys_in_the_clear(&new.spec, &mask)?;
    let (Some((engine, found)), Artifact::Image { image: tag, .. }) = (image, &new.spec.artifact)
    else {
        return store.add(LOCAL_OWNER, &new);
    };
    // The tag is first: a kill then leaves a stray tag, and never a version without its image.
    engine.tag(&found, tag).await?;
    let added = store.add(LOCAL_OWNER, &new);
    if added.is_err() {
        engine.untag(tag).await;
    }
    added
}

/// Fails unless `game` is bundled and has such a policy.
pub fn check_bundled(games: Registry, game: &str, player: &str) -> Result<()> {
    let known = registry::policies(Some(games.require(game)?));
    if !known.contains(&player) {
        return Err(
            Error::input(format!("{game} has no bundled player `{player}`"))
                .hint(text::choose_from(player, &known)),
        );
    }
    Ok(())
}

/// The last part of an image's name, without its tag.
pub fn short_name(image: &str) -> String {
    Reference::parse(image)
        .and_then(|name| name.repository.rsplit('/').next())
        .unwrap_or_default()
        .to_owned()
}

/// The image, if it is fit to be uploaded.
pub async fn inspect(
    games: Registry,
    name: &str,
    run: &[String],
    mask: &Mask,
) -> Result<(Engine, crate::engine::Image)> {
    let is_bundled = games
        .games
        .iter()
        .find(|game| registry::policies(Some(game)).contains(&name));
    let as_bundled =
        is_bundled.map(|game| format!("for the bundled player, add --game {}", game.name));
    let engine = Engine::connect()
        .await
        .map_err(|error| match as_bundled.clone() {
            Some(hint) => Error::input(format!("`{name}` is not an image")).hint(hint),
            None => error.hint("start Docker, or set DOCKER_HOST to its socket"),
        })?;
    let image = engine.image(name).await?.ok_or_else(|| {
        Error::input(format!("the image {name} is not on this machine")).hint(
            as_bundled.unwrap_or_else(|| {
                format!("build it with `docker build -t {name} .`, or `docker pull` it")
            }),
        )
    })?;
    let keys = engine.keys_in(&image, mask).await?;
    if !keys.is_empty() {
        return Err(Error::input(format!("the image {name} holds a secret, which anyone who gets the image can read")).causes(keys).hint(
            "take it out of the Dockerfile (ENV, ARG and RUN all record it) and build again; then pass it with \
             --secret-env, and revoke it if the image was ever shared",
        ));
    } else if run.is_empty() && image.command.is_empty() {
        return Err(
            Error::input(format!("the image {name} has no ENTRYPOINT or CMD"))
                .hint("give its command: --run PROGRAM --run ARGUMENT"),
        );
    }
    Ok((engine, image))
}

/// All of a record but its secrets is stored and shown as it is.
pub fn refuse_keys_in_the_clear(spec: &Spec, mask: &Mask) -> Result<()> {
    let words = match &spec.artifact {
        Artifact::Image { run: words, .. } | Artifact::Command { command: words, .. } => {
            words.clone()
        }
        _ => Vec::new(),
    };
    let pairs = spec
        .env
        .iter()
        .chain(&spec.tags)
        .map(|(name, value)| format!("{name}={value}"));
    match words
        .into_iter()
        .chain(pairs)
        .find_map(|text| key_shapes::find_any(&text, mask))
    {
        Some(kind) => Err(Error::input(format!(
            "the command, --env or a tag holds {kind}, and would be stored in the clear"
        ))
        .hint("pass it with --secret-env")),
        None => Ok(()),
    }
}
