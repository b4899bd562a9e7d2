//! The image of a policy that is a function in a Python file.

use std::path::Path;

use sandlot_base::error::{AtPath, Result};
use sandlot_base::{json, text};
use sandlot_io::hashing;

use super::images::Builder;
use super::python_context::{PythonContext, write_for_all};
use super::{Progress, connect};
use crate::batch::sources::Sources;
use crate::plan::PythonFile;

const MAIN: &str = "\
import sys

from sandlot_player import load, play

policy = load(*sys.argv[1:])
del sys.argv[0], sys.argv[1]
play(policy.decide, policy.decide_batch)
";

/// Builds an image that plays `policy`, and gives its name. The image has the policy's file, the
/// `.py` files that it uses, and the packages of a `requirements.txt` beside it.
/// `binary` is the `sandlot` command.
pub async fn build_policy(
    policy: &PythonFile,
    binary: &Path,
    progress: Progress<'_>,
) -> Result<String> {
    let file = policy.existing_file()?;
    let file = file.canonicalize().at("find", file)?;
    let folder = file.with_file_name("");
    let engine = connect().await?;

    let mut context = PythonContext::new(&folder)?;
    context.requirements += "\nwebsockets>=12\n";
    // The folder may also hold the author's other policies, which should not go to a hub with this one.
    let as_a_command = ["python".to_owned(), file.display().to_string()];
    let sources = Sources::of(&as_a_command, &folder, context.path());
    let mut paths: Vec<_> = sources.files.into_keys().collect();
    paths.push(file.clone());
    let names = context.add_code(&folder, &paths)?;
    progress(format!("building an image with {}", text::list(&names)));
    for (name, text) in [("main.py", MAIN), ("sandlot_player.py", PythonFile::LOOP)] {
        write_for_all(&context.path().join(name), text.as_bytes())?;
    }
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let function = policy.function_name();
    let command = ["python", "-u", "/sandlot/main.py", &file_name, function];
    let dockerfile = format!(
        "{}COPY main.py sandlot_player.py /sandlot/\nUSER 1000\nCMD {}\n",
        context.dockerfile("/policy")?,
        json::compact(&command)
    );

    // Each policy keeps one name, so that its next build finds the layers of this one.
    let identity = format!("{}:{function}", file.display());
    let tag = hashing::short_digest_of(identity.as_bytes());
    let image = format!("sandlot-python-policy:{tag}");
    Builder::build_folder(&engine, binary, &image, context.path(), Some(dockerfile)).await?;
    Ok(image)
}
