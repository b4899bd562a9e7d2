//! The files that go beside a built manifest: the replay viewer and the bundled player files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::files;
use sandlot_manifest::Manifest;

/// A project's script that builds its replay viewer.
pub const VIEWER_HOOK: &str = "tools/build_replay_viewer.sh";

pub struct Package<'a> {
    manifest: &'a Manifest,
    /// The template's folder.
    source: &'a Path,
    output: &'a Path,
    /// The viewer's one page, if no script builds it.
    page: Option<&'a str>,
}

impl<'a> Package<'a> {
    /// Checks that all is there, before any image is built.
    pub fn plan(
        manifest: &'a Manifest,
        source: &'a Path,
        output: &'a Path,
        page: Option<&'a str>,
    ) -> Result<Self> {
        let package = Self {
            manifest,
            source,
            output,
            page,
        };
        let hook = source.join(VIEWER_HOOK);
        let runnable = fs::metadata(&hook).is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
        if package.viewer().is_some() && page.is_none() && !runnable {
            return Err(
                Error::input(format!("{} is missing or not executable", hook.display()))
                    .hint("game.replay_viewer.bundle is built by that script; `chmod +x` it"),
            );
        }
        for file in package.player_files() {
            fs::metadata(source.join(file)).at("find the player file", &source.join(file))?;
        }
        Ok(package)
    }

    fn viewer(&self) -> Option<PathBuf> {
        let bundle = &self.manifest.game.replay_viewer.as_ref()?.bundle;
        (!bundle.starts_with("sha256:")).then(|| self.output.join(bundle))
    }

    fn player_files(&self) -> impl Iterator<Item = &str> {
        let files = self
            .manifest
            .players
            .iter()
            .filter_map(|player| player.file.as_deref());
        files.filter(|file| !file.starts_with("sha256:"))
    }

    pub async fn write(&self) -> Result<()> {
        files::create_dir(self.output)?;
        if let Some(bundle) = self.viewer() {
            self.build_viewer(&bundle).await?;
        }
        if fs::canonicalize(self.source).ok() != fs::canonicalize(self.output).ok() {
            for file in self.player_files() {
                replace(&self.source.join(file), &self.output.join(file))?;
            }
        }
        Ok(())
    }

    async fn build_viewer(&self, bundle: &Path) -> Result<()> {
        if let Some(page) = self.page {
            files::create_dir(bundle)?;
            return files::write_atomic(&bundle.join("index.html"), page.as_bytes());
        }
        let hook = self.source.join(VIEWER_HOOK);
        let mut command = tokio::process::Command::new(&hook);
        command
            .arg(bundle)
            .current_dir(self.source)
            .stdout(std::io::stderr())
            .kill_on_drop(true);
        let status = command.status().await.map_err(|error| {
            Error::input(format!("cannot run {}", hook.display()))
                .cause(error)
                .hint("its first line must name an interpreter, and must not end in CRLF")
        })?;
        if !status.success() {
            return Err(
                Error::input(format!("{} failed ({status})", hook.display()))
                    .hint("its output is above"),
            );
        }
        if !bundle.join("index.html").is_file() {
            return Err(Error::input(format!(
                "{} left no index.html in {}",
                hook.display(),
                bundle.display()
            ))
            .hint("it must build the viewer into the folder that is its first argument"));
        }
        Ok(())
    }
}

fn replace(from: &Path, to: &Path) -> Result<()> {
    if from.starts_with(to) || to.starts_with(from) {
        return Err(Error::input(format!(
            "{} and {} lie inside one another",
            from.display(),
            to.display()
        ))
        .hint("choose another --output"));
    }
    let pairs = match from.is_dir() {
        true => files::walk(from)?
            .iter()
            .map(|file| (from.join(file), to.join(file)))
            .collect(),
        false => vec![(from.to_owned(), to.to_owned())],
    };
    let _ = fs::remove_dir_all(to).or_else(|_| fs::remove_file(to));
    for (from, to) in pairs {
        files::create_dir(to.parent().unwrap_or(&to))?;
        fs::copy(&from, &to).at("write", &to)?;
    }
    Ok(())
}
