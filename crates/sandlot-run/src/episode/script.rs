//! Why a program that is there cannot be started.
//!
//! For a script whose first line is at fault, the system only says that a file does not exist.

use std::io::Read;
use std::path::Path;

use rustix::fs::{Access, access};
use sandlot_base::error::{Error, Result};
use sandlot_base::text;

/// Linux reads no more of a first line than this.
const LONGEST_FIRST_LINE: u64 = 256;

/// `whose` is the game or the slot that `program` is to be.
pub fn check(program: &Path, whose: &str) -> Result<()> {
    let name = text::shell_line([program.to_string_lossy()]);
    let refuse = |why: String, fix: String| {
        Err(Error::input(format!("{whose}: {name} cannot be started"))
            .cause(why)
            .hint(fix))
    };
    if !program.is_file() {
        return refuse("it is not a file".into(), "name the program itself".into());
    } else if access(program, Access::EXEC_OK).is_err() {
        let fix = format!("run `chmod +x {name}`, or put its interpreter first in the command");
        return refuse("it is not executable".into(), fix);
    }
    let mut start = Vec::new();
    // A program may be executable and not readable.
    let _ = std::fs::File::open(program)
        .and_then(|file| file.take(LONGEST_FIRST_LINE).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    if start.starts_with("\u{feff}#!") {
        let why = "its first line begins with a byte order mark, which hides the `#!`";
        return refuse(why.into(), "save it as UTF-8 with no BOM".into());
    }
    let Some((line, _)) = start
        .strip_prefix("#!")
        .and_then(|rest| rest.split_once('\n'))
    else {
        return Ok(());
    };
    let interpreter = line.split_whitespace().next().unwrap_or_default();
    // These two skip a carriage return after their options.
    let is_forgiving = ["perl -", "ruby -"]
        .iter()
        .any(|known| line.contains(known));
    if line.ends_with('\r') && !is_forgiving {
        let why = "its first line ends in CRLF, as Windows saves it, and so names no interpreter";
        refuse(
            why.into(),
            format!("save it with LF line ends, or run `dos2unix {name}`"),
        )
    } else if interpreter.starts_with('/') && !Path::new(interpreter).exists() {
        let why =
            format!("its first line names the interpreter {interpreter}, which does not exist");
        refuse(
            why,
            "install that, or write a line like `#!/usr/bin/env python3`".into(),
        )
    } else {
        Ok(())
    }
}

/// A hint for the same faults in an image, or in a script that was given to a shell, where they
/// show only in the program's output.
pub fn hint(log_tail: &[String]) -> Option<String> {
    let missing = log_tail.iter().filter(|line| {
        ["not found", "no such file"]
            .iter()
            .any(|words| line.to_lowercase().contains(words))
    });
    let hint = |line: &String| match line {
        _ if line.contains('\r') || line.contains("\\r'") || line.contains("\\r’") => {
            Some("a script has CRLF line ends, as Windows saves them; save it with LF")
        }
        _ if line.starts_with("exec ") => Some(
            "if that file is in the image, its first line ends in CRLF, or its interpreter is not there",
        ),
        _ => None,
    };
    missing.filter_map(hint).next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_points_to_line_ends_gets_a_hint() {
        let blames_line_ends = |line: &str| hint(&[line.to_owned()]).is_some();
        assert!(blames_line_ends("exec /run.sh: no such file or directory"));
        assert!(blames_line_ends(
            "/usr/bin/env: ‘python3\\r’: No such file or directory"
        ));
        assert!(blames_line_ends(
            "bot.sh: line 2: $'\\r': command not found"
        ));
        assert!(!blames_line_ends(
            "FileNotFoundError: No such file or directory: 'weights.bin'"
        ));
    }
}
