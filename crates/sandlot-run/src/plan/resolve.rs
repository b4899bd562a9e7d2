//! Picks the runtime, and turns the game and each choice of player into something it can start.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_core::referee::report::ASK_PROTOCOL_VARIABLE;
use sandlot_manifest as manifest;
use sandlot_manifest::Runnable;
use sandlot_sdk::player::llm;
use serde_json::Value;

use super::choice::{Choice, Choices};
use super::game_variables::{extra_ports, resolve_secret_uris};
use super::llm::{bundled_caller, prepare_game, prepare_player};
use super::measuring::own_policy;
use super::{
    CommandOrigin, EngineCache, EpisodeSpec, Host, Launch, Occupant, PlayerFile, PlayerSpec,
    PythonFile, Runtime, Seat, choice, embedding, portable, variables,
};
use crate::engine::{Engine, Image};
use crate::episode::{Control, Origin, Source, script};
use crate::profile::{OwnCommand, is_sandlot};
use crate::registry::OWN_IMAGE;
use crate::runtime::{Program, Trust};
use crate::{build, runtime};

/// In characters. A variable holds 128 KiB.
const LONGEST_RULES: usize = 30_000;

pub struct LaunchResolver<'a> {
    pub source: &'a Source,
    pub spec: &'a EpisodeSpec,
    pub engine_cache: &'a EngineCache,
    pub control: &'a Control,
    pub runtime: Runtime,
    pub engine: Option<&'a Engine>,
}

impl<'a> LaunchResolver<'a> {
    pub async fn new(
        source: &'a Source,
        spec: &'a EpisodeSpec,
        choices: &Choices,
        engine_cache: &'a EngineCache,
        control: &'a Control,
    ) -> Result<Self> {
        let mut resolver = Self {
            source,
            spec,
            engine_cache,
            control,
            runtime: Runtime::Process,
            engine: None,
        };
        let image = choices.iter().find_map(|(label, choice)| {
            matches!(choice, Choice::Image { .. } | Choice::StoredImage { .. })
                .then(|| label.to_string())
        });
        let needs_no_engine = source.origin.needs_no_engine() && image.is_none();
        resolver.runtime = spec.runtime.unwrap_or(if needs_no_engine {
            Runtime::Process
        } else {
            Runtime::Docker
        });
        if source.origin.rules().is_some() && resolver.has_containers() {
            return Err(match image.filter(|word| !word.contains([':', '/'])) {
                Some(word) if spec.runtime.is_none() => resolver.unknown_player(&word),
                _ => Error::input(format!(
                    "{} has no image, so it cannot play in containers",
                    source.given
                ))
                .hint(format!(
                    "`{}` makes one; then give the manifest that it writes",
                    text::shell_line(["sandlot", "build", &source.given])
                )),
            });
        }
        if resolver.runtime == Runtime::Kubernetes {
            // It is only asked what the images' own commands are.
            resolver.engine = engine_cache.engine().await.ok();
            let is_local = |choice: &Choice| {
                use Choice::*;
                matches!(choice, Command(..) | Python(_) | Function(_) | External)
            };
            if let Some((label, _)) = choices.iter().find(|(_, choice)| is_local(choice)) {
                return Err(portable::stays_here(&label.to_string()));
            }
        }
        if resolver.runtime != Runtime::Docker {
            return Ok(resolver);
        }
        match engine_cache
            .engine()
            .await
            .and_then(|engine| engine.require_local().map(|()| engine))
        {
            Ok(engine) => resolver.engine = Some(engine),
            Err(error) if spec.runtime.is_none() && resolver.is_all_ours(choices) => {
                control.note(format!(
                    "{}; this manifest runs only sandlot itself, so it plays as processes",
                    error.message
                ));
                resolver.runtime = Runtime::Process;
            }
            Err(error) => {
                return Err(match image.filter(|word| !word.contains([':', '/'])) {
                    Some(word) => resolver.unknown_player(&word).cause(error.message),
                    None => error,
                });
            }
        }
        Ok(resolver)
    }

    /// Whether nothing of the manifest's would run on this machine but sandlot itself.
    fn is_all_ours(&self, choices: &Choices) -> bool {
        let is_ours = |(_, choice): &(PlayerSpec, Choice)| match choice {
            Choice::Declared(runnable) => OwnCommand::policy_of(runnable).is_some(),
            Choice::Image { .. }
            | Choice::StoredImage { .. }
            | Choice::File(_)
            | Choice::StoredFile(_) => false,
            Choice::Own(_)
            | Choice::Command(..)
            | Choice::Python(_)
            | Choice::Function(_)
            | Choice::External
            | Choice::Drill(_) => true,
        };
        let manifest = &self.source.manifest;
        matches!(self.source.origin, Origin::File(_))
            && self.source.profile.bundled.is_some()
            && manifest
                .players
                .iter()
                .all(|player| OwnCommand::policy_of(&player.runnable).is_some())
            && choices.iter().all(is_ours)
    }

    pub async fn resolve(&self, choices: Choices, config: &Value) -> Result<(Host, Vec<Seat>)> {
        if self.runtime == Runtime::Embedded {
            return embedding::embed(self.source, self.spec, choices, config);
        }
        let mut game = self
            .declared(&self.source.manifest.game.runnable, None)
            .await?;
        let hosting = self.spec.hosting.as_ref();
        let is_a_strangers = hosting.is_some_and(|it| it.is_a_strangers_game);
        if !is_a_strangers {
            resolve_secret_uris(&mut game.env)?;
        }
        prepare_game(self.source, self.spec, &mut game);
        if self.runtime != Runtime::Kubernetes {
            game.extra_ports = extra_ports(&game.env)?;
        }
        if let Some(hosting) = hosting {
            hosting.confine(&mut game, Trust::StrangersGame);
        }
        let mut seats = Vec::new();
        for (slot, (player, choice)) in choices.into_iter().enumerate() {
            let own_policy = own_policy(self.source, &choice);
            let caller = bundled_caller(self.source, &choice);
            let mut occupant = self.occupant(slot, choice).await?;
            if let Occupant::Launched(launch) = &mut occupant {
                let given = self
                    .spec
                    .variables
                    .iter()
                    .filter(|variable| variable.reaches(slot));
                launch
                    .env
                    .extend(given.map(|variable| (variable.name.clone(), variable.value.clone())));
                prepare_player(self.spec, slot, caller.as_deref(), launch)?;
                if let Some(hosting) = hosting {
                    hosting.confine(launch, Trust::Stranger);
                }
            }
            seats.push(Seat {
                label: player.to_string(),
                player,
                occupant,
                own_policy,
            });
        }
        Ok((Host::Launched(game), seats))
    }

    async fn occupant(&self, slot: Slot, choice: Choice) -> Result<Occupant> {
        Ok(Occupant::Launched(match choice {
            Choice::External => return Ok(Occupant::External),
            Choice::Drill(drill) => return Ok(Occupant::Drill(drill)),
            Choice::File(path) => return PlayerFile::read(&path).map(Occupant::File),
            Choice::StoredFile(file) => return Ok(Occupant::File(file)),
            Choice::StoredImage { policy, runnable } => {
                self.stored_image(slot, &policy, &runnable).await?
            }
            Choice::Declared(runnable) => self.declared(&runnable, Some(slot)).await?,
            Choice::Own(name) => self.own(slot, &name).await?,
            Choice::Command(command, folder) => self.command(slot, command, folder)?,
            Choice::Python(file) => Launch {
                env: PythonFile::variables(&self.source.installation.binary),
                ..self.command(slot, file.command()?, None)?
            },
            Choice::Function(name) => Launch {
                is_our_binary: true,
                ..self.command(slot, self.spec.caller()?.command(&name), None)?
            },
            Choice::Image { name, replaces } => self.replacement(slot, &name, &replaces).await?,
        }))
    }

    fn command(&self, slot: Slot, command: Vec<String>, folder: Option<PathBuf>) -> Result<Launch> {
        let program = self.on_this_machine(command, folder, Some(slot))?;
        Ok(launch(
            program,
            &Runnable::default(),
            CommandOrigin::CommandLine,
        ))
    }

    /// A runnable as the manifest gives it. `slot` is `None` for the game.
    pub async fn declared(&self, runnable: &Runnable, slot: Option<Slot>) -> Result<Launch> {
        if self.has_containers() {
            self.declared_container(runnable, slot).await
        } else {
            self.declared_process(runnable, slot)
        }
    }

    async fn declared_container(&self, runnable: &Runnable, slot: Option<Slot>) -> Result<Launch> {
        let (name, whose) = (&runnable.image, whose(slot));
        let Some(image) = self.image(name).await? else {
            let fix = if build::is_placeholder(name) {
                "this is a template: give the manifest that `sandlot build` writes".to_owned()
            } else {
                format!("`sandlot build` the project, or `docker pull {name}`")
            };
            let missing = format!("the image {name} of {whose} is not on this machine");
            return Err(Error::input(missing).hint(fix));
        };
        let has_no_command = runnable.run.is_empty() && image.command.is_empty();
        // In a shared pod the supervisor starts it, and must be told how.
        if has_no_command && self.runtime == Runtime::Kubernetes && self.spec.pods().is_none() {
            return Err(Error::input(format!("the command of {whose} is not known"))
                .cause(
                    "it has no `run`, and this machine has no such image with an ENTRYPOINT or CMD",
                )
                .hint(format!(
                    "`docker pull {name}`, or add `run` to the manifest"
                )));
        }
        let origin = if runnable.run.is_empty() {
            CommandOrigin::Image
        } else {
            CommandOrigin::Manifest
        };
        let is_self_contained = image.is_ours && self.calls_nobody_else(runnable, slot);
        let program = Program::Container {
            image,
            run: runnable.run.clone(),
            limits: runnable.resources.limits(&whose)?,
        };
        Ok(Launch {
            waits_for_game: OwnCommand::policy_of(runnable).is_some(),
            is_self_contained,
            trust: match self.spec.options.confinement {
                Some(_) => Trust::Unprivileged,
                None => Trust::Usual,
            },
            ..launch(program, runnable, origin)
        })
    }

    /// Whether it is a bundled referee, or a bundled policy that talks only to that.
    fn calls_nobody_else(&self, runnable: &Runnable, slot: Option<Slot>) -> bool {
        let Some(game) = self.source.profile.bundled else {
            return false;
        };
        match (OwnCommand::of(runnable), slot) {
            (Some(OwnCommand::Game(_)), None) => true,
            (Some(OwnCommand::Player(name)), Some(slot)) => {
                // A policy calls out only where a variable tells it to.
                let has_variables = !runnable.env.is_empty()
                    || self
                        .spec
                        .variables
                        .iter()
                        .any(|variable| variable.reaches(slot));
                !has_variables || game.rules.pure_policies().contains(&name)
            }
            _ => false,
        }
    }

    fn declared_process(&self, runnable: &Runnable, slot: Option<Slot>) -> Result<Launch> {
        let mut launch = match (OwnCommand::of(runnable), slot) {
            (Some(own @ OwnCommand::Game(_)), None)
            | (Some(own @ OwnCommand::Player(_)), Some(_)) => {
                self.our_binary(own, runnable, CommandOrigin::Manifest)
            }
            _ if runnable.run.is_empty() => {
                let whose = whose(slot);
                return Err(Error::input(format!(
                    "{whose} has no `run`, so it can only be started from its image"
                ))
                .hint("use `--runtime docker`, or add `run` to the manifest"));
            }
            _ => {
                let program =
                    self.on_this_machine(runnable.run.clone(), self.folder_for(runnable), slot)?;
                launch(program, runnable, CommandOrigin::Manifest)
            }
        };
        if self.spec.runtime.is_none() {
            // A variable such as LD_PRELOAD runs code, and the user has not agreed to that.
            launch.env.retain(|(name, _)| name == ASK_PROTOCOL_VARIABLE);
        }
        Ok(launch)
    }

    fn our_binary(&self, own: OwnCommand, runnable: &Runnable, origin: CommandOrigin) -> Launch {
        let program = Program::Host {
            command: own.words(&self.source.installation.binary.to_string_lossy()),
            folder: None,
            inherited: Arc::default(),
        };
        Launch {
            is_our_binary: true,
            ..launch(program, runnable, origin)
        }
    }

    async fn stored_image(&self, slot: Slot, policy: &str, runnable: &Runnable) -> Result<Launch> {
        if !self.has_containers() {
            return Err(Error::input(format!(
                "the policy {policy} is an image, and cannot run as a process"
            ))
            .hint("use `--runtime docker`"));
        } else if self.image(&runnable.image).await?.is_none() {
            return Err(Error::input(format!(
                "the image of the policy {policy} is no longer on this machine"
            ))
            .cause(format!(
                "{} was removed, perhaps by `docker image prune -a`",
                text::shorten(&runnable.image, 19)
            ))
            .hint("build or load it again, and upload that as a new version"));
        }
        let launch = Launch {
            command_origin: CommandOrigin::Policy(policy.to_owned()),
            ..self.declared(runnable, Some(slot)).await?
        };
        // Its command may claim to be one of ours, and it has no shared folder to be released through.
        Ok(match self.spec.options.confinement {
            Some(_) => Launch {
                trust: Trust::Stranger,
                waits_for_game: false,
                is_bundled: false,
                ..launch
            },
            None => launch,
        })
    }

    /// A bundled policy beside a game that is not ours, and whose rules it therefore does not have.
    async fn own(&self, slot: Slot, name: &str) -> Result<Launch> {
        let command = OwnCommand::Player(name);
        let mut launch = if self.runtime == Runtime::Kubernetes {
            let runnable = Runnable {
                image: OWN_IMAGE.into(),
                run: command.words("sandlot"),
                ..Runnable::default()
            };
            self.declared(&runnable, Some(slot)).await?
        } else {
            self.our_binary(command, &Runnable::default(), CommandOrigin::Sandlot)
        };
        if name == llm::NAME {
            let rules = manifest::rules_text(&self.source.manifest.document).replace('\0', "");
            launch.env.push((
                llm::RULES_VARIABLE.to_owned(),
                text::shorten(&rules, LONGEST_RULES).into_owned(),
            ));
        }
        Ok(Launch {
            is_bundled: true,
            ..launch
        })
    }

    /// The user's image in a bundled player's place.
    async fn replacement(&self, slot: Slot, name: &str, replaces: &Runnable) -> Result<Launch> {
        if !self.has_containers() {
            return Err(match name.contains([':', '/']) {
                true => Error::input(format!("the image {name} cannot run as a process"))
                    .hint("use `--runtime docker`, or a \"cmd:…\" player"),
                false => self.unknown_player(name),
            });
        }
        let image = self
            .image(name)
            .await?
            .ok_or_else(|| match name.contains([':', '/']) {
                true => Error::input(format!(
                    "the image {name} of slot {slot} is not on this machine"
                ))
                .hint(format!(
                    "build it with `docker build -t {name} .`, or `docker pull` it"
                )),
                false => self
                    .unknown_player(name)
                    .cause("the engine has no image of that name either"),
            })?;
        let is_unseen = image.platform.is_empty();
        // An image with our wheel in it has `sandlot`, and would play a bundled policy under its name.
        let keeps_its_command = OwnCommand::policy_of(replaces).is_some()
            && image.command.first().is_some_and(|it| !is_sandlot(it));
        let (run, origin) = match replaces.run.first().zip(self.engine) {
            _ if is_unseen && !name.contains([':', '/']) => return Err(self.unknown_player(name)),
            _ if !self.spec.run.is_empty() => (self.spec.run.clone(), CommandOrigin::RunFlag),
            _ if is_unseen => {
                return Err(Error::input(format!(
                    "slot {slot}: the command of {name} is not known"
                ))
                .cause("the image is not on this machine")
                .hint("`docker pull` it, or give one: --run PROGRAM --run ARGUMENT"));
            }
            _ if keeps_its_command => (Vec::new(), CommandOrigin::Image),
            Some((program, engine)) if runtime::has_program(engine, &image, program).await? => {
                (replaces.run.clone(), CommandOrigin::ReplacedPlayer)
            }
            _ if !image.command.is_empty() => (Vec::new(), CommandOrigin::Image),
            missing => {
                let lacks = missing.map(|_| {
                    format!(
                        "it lacks the program of `{}`, the manifest's command for this slot",
                        text::shell_line(&replaces.run)
                    )
                });
                return Err(Error::input(format!(
                    "slot {slot}: there is no command to run in the image {name}"
                ))
                .causes(lacks)
                .cause("it has no ENTRYPOINT or CMD of its own")
                .hint("give one, a word at a time: --run PROGRAM --run ARGUMENT"));
            }
        };
        let program = Program::Container {
            image,
            run,
            limits: replaces.resources.limits(&format!("slot {slot}"))?,
        };
        if self.spec.run.is_empty() {
            self.control.note(format!(
                "slot {slot}: {name} runs `{}`, from {origin}",
                text::shell_line(program.command())
            ));
        }
        Ok(launch(program, replaces, origin))
    }

    async fn image(&self, name: &str) -> Result<Option<Arc<Image>>> {
        match self.runtime {
            Runtime::Kubernetes => self.engine_cache.cluster_image(name).await,
            _ => {
                self.engine_cache
                    .image(name, self.source, self.control)
                    .await
            }
        }
    }

    fn has_containers(&self) -> bool {
        matches!(self.runtime, Runtime::Docker | Runtime::Kubernetes)
    }

    /// A manifest's command runs in the current folder, unless it names a file that only its project has.
    fn folder_for(&self, runnable: &Runnable) -> Option<PathBuf> {
        let project = self.source.origin.project()?;
        let is_only_there =
            |word: &String| project.join(word).is_file() && !Path::new(word).exists();
        runnable
            .run
            .iter()
            .any(is_only_there)
            .then(|| std::path::absolute(project).ok())?
    }

    fn on_this_machine(
        &self,
        command: Vec<String>,
        folder: Option<PathBuf>,
        slot: Option<Slot>,
    ) -> Result<Program> {
        let program = command.first().map_or("", String::as_str);
        // `which` would hide a file that cannot be started, and here that is to be explained.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut found: Vec<_> = match program.contains('/') {
            true => vec![folder.as_deref().unwrap_or(Path::new("")).join(program)],
            false => std::env::split_paths(&path)
                .map(|folder| folder.join(program))
                .collect(),
        };
        found.retain(|file| file.exists());
        let whose = whose(slot);
        if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::input(format!(
                "a stored command runs in {}, which is gone",
                folder.display()
            ))
            .hint("upload it again from where it is now"));
        } else if found.is_empty() {
            let hint = match Path::new(program).is_file() {
                true => format!("write ./{program} for a program in this folder"),
                false => "check its spelling and the PATH; for variables, pipes or redirection, use \"cmd:sh -c '…'\"".to_owned(),
            };
            return Err(Error::input(format!(
                "{whose}: there is no program `{program}` on this machine"
            ))
            .hint(hint));
        }
        // The system passes over a file on the PATH that it cannot start, if a later one will do.
        found
            .iter()
            .map(|file| script::check(file, &whose))
            .reduce(Result::or)
            .transpose()?;
        Ok(Program::Host {
            command,
            folder,
            inherited: variables::inherited(&self.spec.variables, slot),
        })
    }

    fn unknown_player(&self, word: &str) -> Error {
        let names = text::choose_from(word, &choice::player_names(self.source));
        Error::input(format!(
            "{} has no player `{word}`",
            self.source.manifest.game.name
        ))
        .hint(format!(
            "{names}; or external, py:FILE.py, \"cmd:COMMAND\", policy:NAME, or an image"
        ))
    }
}

fn launch(program: Program, runnable: &Runnable, command_origin: CommandOrigin) -> Launch {
    Launch {
        program,
        env: runnable.env.clone().into_iter().collect(),
        startup: runnable.startup.clone(),
        extra_ports: Vec::new(),
        trust: Trust::Usual,
        waits_for_game: false,
        is_bundled: OwnCommand::policy_of(runnable).is_some(),
        is_self_contained: false,
        is_our_binary: false,
        uses_the_relay: false,
        command_origin,
    }
}

/// "the game" or "slot 2".
fn whose(slot: Option<Slot>) -> String {
    match slot {
        Some(slot) => format!("slot {slot}"),
        None => "the game".to_owned(),
    }
}
