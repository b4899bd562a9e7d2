//! The image of a policy that is a function in a Python file.

use std::path::Path;

use sandlot_base::error::Result;
use sandlot_base::{json, text};
use sandlot_io::{files, hashing};

use super::images::Builder;
use super::python_context::{PythonContext, entries_of, write_for_all};
use super::{Progress, connect};
use crate::plan::PythonFile;

const MAIN: &str = "\
import sys

from sandlot_player import load, play

policy = load(*sys.argv[1:])
del sys.argv[0], sys.argv[1]
play(policy.decide, policy.decide_batch)
";

/// Builds an image that plays `policy`, and gives its name. The image has the `.py` files beside
/// the policy's, and the packages of a `requirements.txt` there. `binary` is the `sandlot` command.
pub async fn build_policy(
    policy: &PythonFile,
    binary: &Path,
    progress: Progress<'_>,
) -> Result<String> {
    let file = files::absolute(policy.existing_file()?)?;
    let folder = file.with_file_name("");
    let engine = connect().await?;

    let mut context = PythonContext::new(&folder)?;
    context.requirements += "\nwebsockets>=12\n";
    let names = context.add_code(&folder, &entries_of(&folder)?)?;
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
