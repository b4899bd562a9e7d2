//! Building a service's image, and giving an image a name that never moves.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::{files, random};

use super::compose::{Recipe, Service};
use super::{Progress, dockerfile};
use crate::engine::{Engine, Image, PLATFORM_VARIABLE, Reference, succeeds};

pub struct Builder<'a> {
    pub engine: &'a Engine,
    /// The `sandlot` command, of which a bundled game's image is made.
    pub binary: &'a Path,
    /// In the order of building.
    pub services: &'a [&'a Service],
    pub progress: Progress<'a>,
    /// Whether the output of `docker build` is held back unless that fails.
    pub is_quiet: bool,
}

/// One run of `docker build`.
struct Build<'a> {
    /// Its folder and its platform are those of this service.
    service: &'a Service,
    image: &'a str,
    context: &'a str,
    flags: Vec<String>,
    /// The Dockerfile, if it is not the one in the context or in `flags`.
    inline: Option<String>,
}

impl Builder<'_> {
    /// Builds one image, from `dockerfile` or else from the Dockerfile in `folder`.
    pub async fn build_folder(
        engine: &Engine,
        binary: &Path,
        image: &str,
        folder: &Path,
        dockerfile: Option<String>,
    ) -> Result<()> {
        // The steps of a Dockerfile that we wrote mean nothing to the user.
        let is_quiet = dockerfile.is_some();
        let recipe = Recipe {
            context: ".".to_owned(),
            dockerfile_inline: dockerfile,
            ..Recipe::default()
        };
        let service = Service::of(image, folder, recipe);
        let builder = Builder {
            engine,
            binary,
            services: &[&service],
            progress: &|_| {},
            is_quiet,
        };
        builder.build_all().await
    }

    pub async fn build_all(&self) -> Result<()> {
        for service in self.services {
            self.build(service).await?;
        }
        Ok(())
    }

    /// The service's platform, unless that is the engine's own.
    fn foreign_platform<'a>(&self, service: &'a Service) -> Option<&'a str> {
        service
            .platform
            .as_deref()
            .filter(|&platform| platform != self.engine.platform)
    }

    fn is_built_here(&self, image: &str) -> bool {
        let builds = |service: &Service| service.build.is_some() || service.from_binary;
        self.services
            .iter()
            .any(|service| service.image == image && builds(service))
    }

    async fn build(&self, service: &Service) -> Result<()> {
        let Service { name, image, .. } = service;
        let has_source = |recipe: &Recipe| {
            service
                .folder
                .join(&recipe.context)
                .join("Dockerfile")
                .is_file()
        };
        let fits = service.from_binary
            && self.foreign_platform(service).is_none()
            && (self.engine.can_run_this_binary()
                || self.engine.own_image(self.binary).await.is_ok());
        if service.from_binary && (fits || !service.build.as_ref().is_some_and(has_source)) {
            let source = match self.engine.can_run_this_binary() {
                true => "this binary",
                false => "the released image",
            };
            (self.progress)(format!("making {image} from {source}"));
            return self
                .engine
                .tag(&self.engine.own_image(self.binary).await?, image)
                .await
                .map(drop);
        }
        // An image that is not built here is pulled when it is pinned, so only if it is used.
        let Some(recipe) = &service.build else {
            return Ok(());
        };
        (self.progress)(format!("building {image}"));
        for key in &recipe.ignored {
            (self.progress)(format!("services.{name}.build.{key} has no effect here"));
        }
        let mut scaffolds = Vec::new();
        let built = self.run_recipe(service, recipe, &mut scaffolds).await;
        for scaffold in scaffolds {
            self.engine.untag(&scaffold).await;
        }
        built
    }

    async fn run_recipe(
        &self,
        service: &Service,
        recipe: &Recipe,
        scaffolds: &mut Vec<String>,
    ) -> Result<()> {
        let context = service.folder.join(&recipe.context);
        let file = context.join(recipe.dockerfile.as_deref().unwrap_or("Dockerfile"));
        let mut inline = recipe.dockerfile_inline.clone();
        if !recipe.is_remote() && (!context.is_dir() || inline.is_none() && !file.is_file()) {
            let missing = if context.is_dir() { file } else { context };
            return Err(Error::input(format!("services.{}: {} does not exist", service.name, missing.display()))
                .hint("`context` starts from the compose file's folder, and `dockerfile` from the context"));
        }
        // The old builder has no named contexts, but every builder can copy from an image.
        for (name, place) in &recipe.additional_contexts {
            let image = self.context_as_image(service, place, scaffolds).await?;
            let source = inline.map_or_else(|| files::read_text(&file), Ok)?;
            inline = Some(dockerfile::replace_stage(&source, name, &image));
        }
        let mut flags = recipe.flags.clone();
        flags.extend(recipe.args.iter().map(|arg| match arg {
            (name, Some(value)) => format!("--build-arg={name}={value}"),
            (name, None) => format!("--build-arg={name}"),
        }));
        match &inline {
            Some(source) if recipe.pull && !recipe.additional_contexts.is_empty() => {
                self.pull_bases(service, recipe, source, scaffolds).await?;
            }
            _ => flags.extend(recipe.pull.then(|| "--pull".to_owned())),
        }
        if let Some(named) = recipe.dockerfile.as_ref().filter(|_| inline.is_none()) {
            let path = if recipe.is_remote() {
                named.clone()
            } else {
                file.display().to_string()
            };
            flags.push(format!("--file={path}"));
        }
        self.run(Build {
            service,
            image: &service.image,
            context: &recipe.context,
            flags,
            inline,
        })
        .await
    }

    /// In place of `--pull`, which would also ask a registry for the images that we have just made.
    async fn pull_bases(
        &self,
        service: &Service,
        recipe: &Recipe,
        source: &str,
        scaffolds: &[String],
    ) -> Result<()> {
        let arg = |name: &str| {
            let (_, value) = recipe.args.iter().rfind(|(key, _)| key == name)?;
            value.clone().or_else(|| std::env::var(name).ok())
        };
        for base in dockerfile::base_images(source, &arg) {
            if !scaffolds.contains(&base) && !self.is_built_here(&base) {
                (self.progress)(format!("pulling {base}"));
                self.engine.pull(&base, service.platform.as_deref()).await?;
            }
        }
        Ok(())
    }

    async fn context_as_image(
        &self,
        service: &Service,
        place: &str,
        scaffolds: &mut Vec<String>,
    ) -> Result<String> {
        let named = |name| self.services.iter().find(|other| other.name == name);
        if let Some(other) = place.strip_prefix("service:").and_then(named) {
            return Ok(other.image.clone());
        }
        if let Some(image) = place.strip_prefix("docker-image://") {
            return Ok(image.to_owned());
        }
        let image = format!("sandlot-context:{}", random::id()?);
        scaffolds.push(image.clone());
        let inline = Some("FROM scratch\nCOPY . /\n".to_owned());
        self.run(Build {
            service,
            image: &image,
            context: place,
            flags: Vec::new(),
            inline,
        })
        .await?;
        Ok(image)
    }

    async fn run(
        &self,
        Build {
            service,
            image,
            context,
            flags,
            inline,
        }: Build<'_>,
    ) -> Result<()> {
        let mut command = self.engine.command_line();
        command
            .current_dir(&service.folder)
            // The service's platform has taken this into account, and must win over it.
            .env_remove(PLATFORM_VARIABLE)
            // An attestation holds the time of the build, so each would give the image a new id.
            .env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1")
            .args(["build", "--force-rm"])
            .arg(format!("--tag={image}"))
            .args(
                self.foreign_platform(service)
                    .map(|platform| format!("--platform={platform}")),
            )
            .args(flags);
        let mut dockerfile =
            tempfile::NamedTempFile::new().at("write in", &std::env::temp_dir())?;
        if let Some(source) = inline {
            dockerfile
                .write_all(source.as_bytes())
                .at("write", dockerfile.path())?;
            command.arg("--file").arg(dockerfile.path());
        }
        command.args(["--", context]);
        if self.is_quiet {
            if succeeds(command.stdout(Stdio::null()).stderr(Stdio::null())).await? {
                return Ok(());
            }
            // The builder has cached the steps that passed, so a second run soon shows what failed.
            command.stdout(std::io::stderr()).stderr(Stdio::inherit());
        }
        if succeeds(&mut command).await? {
            return Ok(());
        }
        Err(Error::input(format!("building the image {image} failed"))
            .hint("the builder's output is above"))
    }

    /// The name under which the image that `name` means today can always be found.
    pub async fn pin(&self, name: &str) -> Result<String> {
        let missing = || {
            Error::input(format!(
                "the template names the image {name}, which is not on this machine"
            ))
            .hint(format!(
                "add a service for it to the compose file, or `docker pull {name}`"
            ))
        };
        let reference = Reference::parse(name).ok_or_else(missing)?;
        if reference.digest.is_some() {
            return Ok(name.to_owned());
        }
        let is_remote = reference.names_a_registry()
            && !reference.tag.is_some_and(|tag| tag.starts_with("coworld-"));
        let service = self.services.iter().find(|service| service.image == name);
        let image = match self.engine.image(name).await? {
            Some(image) => image,
            None if is_remote || service.is_some() => {
                let mut services = service.into_iter().chain(self.services);
                let platform = services.find_map(|service| service.platform.as_deref());
                (self.progress)(format!("pulling {name}"));
                self.engine.pull(name, platform).await?
            }
            None => return Err(missing()),
        };
        if is_remote && let Some(digest) = self.published_digest(&image, &reference).await {
            return Ok(digest);
        }
        let short_id: String = image
            .id
            .trim_start_matches("sha256:")
            .chars()
            .take(12)
            .collect();
        Ok(self
            .engine
            .tag(
                &image,
                &format!("{}:coworld-{short_id}", reference.repository),
            )
            .await?
            .name)
    }

    /// The name by which the image's registry has it, if it does.
    async fn published_digest(&self, image: &Image, name: &Reference<'_>) -> Option<String> {
        let is_of_it = |digest: &&String| digest.split('@').next() == Some(name.repository);
        let digest = image.digests.iter().find(is_of_it)?;
        let is_real = !self.engine.features.invents_digests
            || !self.is_built_here(&image.name) && self.engine.is_in_registry(digest).await;
        is_real.then(|| digest.clone())
    }
}
