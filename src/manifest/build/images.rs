//! Building a service's image, and giving an image a name that never moves.

use std::io::Write;
use std::path::Path;

use super::Progress;
use super::compose::{Recipe, Service};
use crate::engine::{Engine, Reference, succeeds};
use crate::util::error::{AtPath, Error, Result};
use crate::util::{files, random};

/// Builds images with paths taken from the compose file's folder.
pub struct Builder<'a> {
    pub engine: &'a Engine,
    pub folder: &'a Path,
    pub services: &'a [Service],
    pub progress: Progress<'a>,
}

impl Builder<'_> {
    pub async fn build_all(&self) -> Result<()> {
        // A service that builds on another's image comes after it.
        let needs_another = |service: &&Service| {
            let contexts = service.build.iter().flat_map(|recipe| &recipe.additional_contexts);
            contexts.into_iter().any(|(_, place)| place.starts_with("service:"))
        };
        let (later, first): (Vec<_>, Vec<_>) = self.services.iter().partition(needs_another);
        for service in first.into_iter().chain(later) {
            self.build(service).await?;
        }
        Ok(())
    }

    async fn build(&self, service: &Service) -> Result<()> {
        let Service { name, image, .. } = service;
        let foreign =
            service.platform.as_deref().filter(|&platform| platform != self.engine.platform);
        let has_source =
            |recipe: &Recipe| self.folder.join(&recipe.context).join("Dockerfile").is_file();
        let fits = service.from_binary
            && foreign.is_none()
            && (self.engine.can_run_this_binary() || self.engine.own_image().await.is_ok());
        if service.from_binary && (fits || !service.build.as_ref().is_some_and(has_source)) {
            let source = match self.engine.can_run_this_binary() {
                true => "this binary",
                false => "the released image",
            };
            (self.progress)(format!("making {image} from {source}"));
            return self.engine.tag(&self.engine.own_image().await?, image).await.map(drop);
        }
        // An image that is not built here is pulled when it is pinned, so only if it is used.
        let Some(recipe) = &service.build else { return Ok(()) };
        (self.progress)(format!("building {image}"));
        for key in &recipe.ignored {
            (self.progress)(format!("services.{name}.build.{key} has no effect here"));
        }
        let mut scaffolds = Vec::new();
        let built = self.run_recipe(service, recipe, foreign, &mut scaffolds).await;
        for scaffold in scaffolds {
            self.engine.untag(&scaffold).await;
        }
        built
    }

    async fn run_recipe(
        &self,
        service: &Service,
        recipe: &Recipe,
        platform: Option<&str>,
        scaffolds: &mut Vec<String>,
    ) -> Result<()> {
        let context = self.folder.join(&recipe.context);
        let is_remote = recipe.context.contains("://") || recipe.context.starts_with("git@");
        let dockerfile = context.join(recipe.dockerfile.as_deref().unwrap_or("Dockerfile"));
        let mut inline = recipe.dockerfile_inline.clone();
        if !is_remote && (!context.is_dir() || inline.is_none() && !dockerfile.is_file()) {
            let missing = if context.is_dir() { dockerfile } else { context };
            return Err(Error::input(format!("services.{}: {} does not exist", service.name, missing.display()))
                .hint("`context` starts from the compose file's folder, and `dockerfile` from the context"));
        }
        // The old builder has no named contexts, but every builder can copy from an image.
        for (name, place) in &recipe.additional_contexts {
            let image = self.context_as_image(place, platform, scaffolds).await?;
            let source = inline.map_or_else(|| files::read_text(&dockerfile), Ok)?;
            inline = Some(replace_stage(&source, name, &image));
        }
        let mut flags = recipe.flags.clone();
        flags.extend(platform.map(|platform| format!("--platform={platform}")));
        if inline.is_none() && recipe.dockerfile.is_some() {
            let remote = recipe.dockerfile.clone().filter(|_| is_remote);
            flags.push(format!(
                "--file={}",
                remote.unwrap_or_else(|| dockerfile.display().to_string())
            ));
        }
        self.docker_build(&service.image, &recipe.context, &flags, inline).await
    }

    async fn context_as_image(
        &self,
        place: &str,
        platform: Option<&str>,
        scaffolds: &mut Vec<String>,
    ) -> Result<String> {
        let service = |name| self.services.iter().find(|service| service.name == name);
        if let Some(service) = place.strip_prefix("service:").and_then(service) {
            return Ok(service.image.clone());
        }
        if let Some(image) = place.strip_prefix("docker-image://") {
            return Ok(image.to_owned());
        }
        let image = format!("sandlot-context:{}", random::id()?);
        scaffolds.push(image.clone());
        let flags: Vec<_> =
            platform.iter().map(|platform| format!("--platform={platform}")).collect();
        self.docker_build(&image, place, &flags, Some("FROM scratch\nCOPY . /\n".to_owned()))
            .await?;
        Ok(image)
    }

    async fn docker_build(
        &self,
        image: &str,
        context: &str,
        flags: &[String],
        inline: Option<String>,
    ) -> Result<()> {
        let mut command = self.engine.command_line();
        command
            .current_dir(self.folder)
            .args(["build", "--force-rm"])
            .arg(format!("--tag={image}"))
            .args(flags);
        let mut dockerfile =
            tempfile::NamedTempFile::new().at("write in", &std::env::temp_dir())?;
        if let Some(source) = inline {
            dockerfile.write_all(source.as_bytes()).at("write", dockerfile.path())?;
            command.arg("--file").arg(dockerfile.path());
        }
        if succeeds(command.args(["--", context])).await? {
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
            .hint(format!("add a service for it to the compose file, or `docker pull {name}`"))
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
        let of_this_repository =
            |digest: &&String| digest.split('@').next() == Some(reference.repository);
        if let Some(digest) = image.digests.iter().find(of_this_repository).filter(|_| is_remote) {
            return Ok(digest.clone());
        }
        let short_id: String = image.id.trim_start_matches("sha256:").chars().take(12).collect();
        Ok(self
            .engine
            .tag(&image, &format!("{}:coworld-{short_id}", reference.repository))
            .await?
            .name)
    }
}

/// Makes `FROM name`, `--from=name` and a mount's `from=name` refer to `image`.
fn replace_stage(dockerfile: &str, name: &str, image: &str) -> String {
    let name = regex::escape(name);
    let pattern = format!(r"(?mi)(^\s*FROM\s+(?:--\S+\s+)*|[-,=]from=){name}([\s,]|$)");
    regex::Regex::new(&pattern).map_or(dockerfile.to_owned(), |uses| {
        uses.replace_all(dockerfile, |found: &regex::Captures| {
            format!("{}{image}{}", &found[1], &found[2])
        })
        .into_owned()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_named_context_becomes_an_image() {
        let dockerfile =
            "FROM engine AS a\nCOPY --from=engine /x /engine\nCOPY --from=engine2 /y /\n";
        let expected = "FROM c:1 AS a\nCOPY --from=c:1 /x /engine\nCOPY --from=engine2 /y /\n";
        assert_eq!(super::replace_stage(dockerfile, "engine", "c:1"), expected);
    }
}
