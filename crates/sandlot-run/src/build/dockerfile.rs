//! The little that we read and change in a Dockerfile.

use std::collections::HashMap;

use super::compose::{Variables, interpolate};

/// Makes `FROM name`, `--from=name` and a mount's `from=name` refer to `image`.
pub fn replace_stage(dockerfile: &str, name: &str, image: &str) -> String {
    let name = regex::escape(name);
    let pattern = format!(r"(?mi)(^\s*FROM\s+(?:--\S+\s+)*|[-,=]from=){name}([\s,]|$)");
    regex::Regex::new(&pattern).map_or(dockerfile.to_owned(), |uses| {
        uses.replace_all(dockerfile, |found: &regex::Captures| {
            format!("{}{image}{}", &found[1], &found[2])
        })
        .into_owned()
    })
}

/// The images that its stages start from, with the build's `args` filled in.
pub fn base_images(dockerfile: &str, args: Variables) -> Vec<String> {
    let (mut globals, mut stages, mut images) = (HashMap::new(), Vec::new(), Vec::new());
    for line in dockerfile
        .replace("\r\n", "\n")
        .replace("\\\n", " ")
        .lines()
    {
        let words = shlex::split(line).unwrap_or_default();
        let words: Vec<_> = words
            .iter()
            .filter(|word| !word.starts_with("--"))
            .collect();
        let fill = |text: &str, globals: &HashMap<String, String>| {
            interpolate(text, &|name| globals.get(name).cloned()).unwrap_or_default()
        };
        match &words[..] {
            [verb, declared @ ..] if verb.eq_ignore_ascii_case("ARG") && stages.is_empty() => {
                for arg in declared {
                    let (name, default) = arg.split_once('=').unwrap_or((arg, ""));
                    let value = args(name).unwrap_or_else(|| fill(default, &globals));
                    globals.insert(name.to_owned(), value);
                }
            }
            [verb, base, rest @ ..] if verb.eq_ignore_ascii_case("FROM") => {
                // A line of a script in a here-document may start with the same word.
                let stage = match rest {
                    [] => String::new(),
                    [word, name] if word.eq_ignore_ascii_case("AS") => name.to_lowercase(),
                    _ => continue,
                };
                let base = fill(base, &globals);
                if base != "scratch" && !stages.contains(&base) && !images.contains(&base) {
                    images.push(base);
                }
                stages.push(stage);
            }
            _ => {}
        }
    }
    images
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_context_becomes_an_image() {
        let dockerfile =
            "FROM engine AS a\nCOPY --from=engine /x /engine\nCOPY --from=engine2 /y /\n";
        let expected = "FROM c:1 AS a\nCOPY --from=c:1 /x /engine\nCOPY --from=engine2 /y /\n";
        assert_eq!(replace_stage(dockerfile, "engine", "c:1"), expected);
    }

    #[test]
    fn base_images_are_neither_stages_nor_scratch() {
        let dockerfile = "ARG V=1 NAME=\"go\"\nFROM --platform=$P $NAME:${V} AS Build\nARG V=3\n\
            from build\nFROM scratch\nRUN <<END\nfrom os import path\nEND\nFROM \\\n  python:$V\n";
        let args = |name: &str| (name == "V").then(|| "2".to_owned());
        assert_eq!(base_images(dockerfile, &args), ["go:2", "python:2"]);
    }
}
