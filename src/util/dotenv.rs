//! `.env` files as people write them. A `$` is never expanded, since keys may hold one.

use std::path::Path;

use super::error::{Error, Result};
use super::files;

pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    // A faulty line may hold a secret, so it is named and never quoted.
    parse(&files::read_text(path)?).map_err(|(line, problem)| {
        Error::input(format!("{}:{line}: {problem}", path.display()))
            .hint("write one KEY=VALUE on each line, and quote a value that spans lines")
    })
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn parse(source: &str) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = source.lines().zip(1..);
    let mut pairs = Vec::new();
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (key, rest) = line.split_once('=').ok_or((number, "this line has no `=`"))?;
        let key = match key.split_once(char::is_whitespace) {
            Some(("export", key)) => key.trim(),
            _ => key.trim(),
        };
        if !is_variable_name(key) {
            return Err((number, "a name may hold only letters, digits and `_`"));
        }
        let value = match rest.trim_start().chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let following = lines.by_ref().map(|(line, _)| line);
                quoted(quote, &rest.trim_start()[1..], following).map_err(|why| (number, why))?
            }
            _ => {
                let comment = [" #", "\t#"].iter().filter_map(|mark| rest.find(mark)).min();
                rest[..comment.unwrap_or(rest.len())].trim().to_owned()
            }
        };
        if value.contains('\0') {
            return Err((number, "a value cannot hold a NUL character"));
        }
        pairs.push((key.to_owned(), value));
    }
    Ok(pairs)
}

fn quoted<'a>(
    quote: char,
    first: &'a str,
    following: impl Iterator<Item = &'a str>,
) -> Result<String, &'static str> {
    let mut value = String::new();
    for line in std::iter::once(first).chain(following) {
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' if quote == '"' => match chars.next() {
                    Some('n') => value.push('\n'),
                    Some('r') => value.push('\r'),
                    Some('t') => value.push('\t'),
                    Some(escaped @ ('"' | '\\' | '$')) => value.push(escaped),
                    other => value.extend(std::iter::once('\\').chain(other)),
                },
                _ if c == quote => {
                    let after = chars.as_str().trim();
                    let clean = after.is_empty() || after.starts_with('#');
                    return if clean { Ok(value) } else { Err("text follows the closing quote") };
                }
                _ => value.push(c),
            }
        }
        value.push('\n');
    }
    Err("the quote that opens here is never closed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_write() {
        let source =
            "# keys\r\nexport A=1 # one\r\n\r\n B = 'x #$y\\n' \nC=\"l1\nl2\\t\\\"\"\nD=a#b=c\nE=";
        let expected =
            [("A", "1"), ("B", "x #$y\\n"), ("C", "l1\nl2\t\""), ("D", "a#b=c"), ("E", "")];
        assert_eq!(parse(source).unwrap(), expected.map(|(k, v)| (k.to_owned(), v.to_owned())));
    }

    #[test]
    fn names_the_faulty_line() {
        assert_eq!(parse("A=1\nsk-pasted-alone").unwrap_err(), (2, "this line has no `=`"));
        assert_eq!(parse("A=\"open\nB=2").unwrap_err().0, 1);
    }
}
