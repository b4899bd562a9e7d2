//! What `docker build` is given for an image of someone's Python code.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Result};
use sandlot_io::files;
use tempfile::TempDir;

const REQUIREMENTS_FILE: &str = "requirements.txt";
const CODE_FOLDER: &str = "code";

/// Only code goes into it, since a project's other files may hold secrets.
pub struct PythonContext {
    folder: TempDir,
    /// The lines that pip is given.
    pub requirements: String,
}

impl PythonContext {
    /// It starts with the `requirements.txt` in `project`, if there is one.
    pub fn new(project: &Path) -> Result<Self> {
        let folder = tempfile::tempdir().at("write in", &std::env::temp_dir())?;
        files::create_dir(&folder.path().join(CODE_FOLDER))?;
        let requirements = match project.join(REQUIREMENTS_FILE) {
            file if file.is_file() => files::read_text(&file)?,
            _ => String::new(),
        };
        Ok(Self {
            folder,
            requirements,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Copies the `.py` files among `paths`, and gives their names from `project`.
    pub fn add_code(&self, project: &Path, paths: &[PathBuf]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for path in paths {
            let is_python = path.extension().is_some_and(|ending| ending == "py") && path.is_file();
            if let (true, Ok(name)) = (is_python, path.strip_prefix(project)) {
                let copy = self.path().join(CODE_FOLDER).join(name);
                files::create_dir(&copy.with_file_name(""))?;
                write_for_all(&copy, &files::read(path, files::TEXT_LIMIT)?)?;
                let mut folders = copy.ancestors().skip(1).take_while(|it| *it != self.path());
                folders.try_for_each(open_to_all)?;
                names.push(name.display().to_string());
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Gives a Dockerfile that installs the requirements, and puts the code into `workdir`.
    pub fn dockerfile(&self, workdir: &str) -> Result<String> {
        let mut dockerfile = format!("FROM python:3.12-slim\nWORKDIR {workdir}\n");
        if !self.requirements.trim().is_empty() {
            let file = self.path().join(REQUIREMENTS_FILE);
            files::write_atomic(&file, self.requirements.as_bytes())?;
            dockerfile += &format!(
                "COPY {REQUIREMENTS_FILE} ./\nRUN pip install --no-cache-dir -r {REQUIREMENTS_FILE}\n"
            );
        }
        Ok(format!("{dockerfile}COPY {CODE_FOLDER} ./\n"))
    }
}

pub fn write_for_all(path: &Path, content: &[u8]) -> Result<()> {
    std::fs::write(path, content).at("write", path)?;
    open_to_all(path)
}

/// A container may run as any user.
fn open_to_all(path: &Path) -> Result<()> {
    std::fs::set_permissions(path, Permissions::from_mode(0o755)).at("write", path)
}
