//! `.env` files as people write them. A `$` is never expanded, since keys may hold one.

use std::path::Path;

use sandlot_base::error::{Error, Result};

use crate::files;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    /// The file beside a compose file, where a line may also be `KEY: value` or a name alone. Its
    /// values are for the caller to expand, so a `$` that stands for itself comes back doubled.
    Compose,
}

pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    read_as(path, Dialect::Plain)
}

pub fn read_as(path: &Path, dialect: Dialect) -> Result<Vec<(String, String)>> {
    // A faulty line may hold a secret, so it is named and never quoted.
    parse_as(&files::read_text(path)?, dialect).map_err(|(line, problem)| {
        Error::input(format!("{}:{line}: {problem}", path.display()))
            .hint("write one KEY=VALUE on each line, and quote a value that spans lines")
    })
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn parse(source: &str) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    parse_as(source, Dialect::Plain)
}

fn parse_as(
    source: &str,
    dialect: Dialect,
) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = source.lines().zip(1..);
    let mut pairs = Vec::new();
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        let exported = line.strip_prefix("export").filter(|rest| {
            rest.starts_with(char::is_whitespace) && !rest.trim_start().starts_with('=')
        });
        let mut rest = exported.unwrap_or(line).trim_start();
        while !rest.is_empty() && !rest.starts_with('#') {
            let Some((key, text)) = split_key(rest, dialect).map_err(|why| (number, why))? else {
                break;
            };
            let value;
            (value, rest) = match text.trim_start().chars().next() {
                Some(quote @ ('"' | '\'')) => {
                    let following = lines.by_ref().map(|(line, _)| line);
                    quoted(quote, &text.trim_start()[1..], following, dialect)
                        .map_err(|why| (number, why))?
                }
                _ => bare(text, exported.is_some()).map_err(|why| (number, why))?,
            };
            if value.contains('\0') {
                return Err((number, "a value cannot hold a NUL character"));
            }
            pairs.push((key.trim().to_owned(), value));
        }
    }
    Ok(pairs)
}

/// A key and what follows it. `None` for a name alone, which leaves its value to the environment.
fn split_key(text: &str, dialect: Dialect) -> Result<Option<(&str, &str)>, &'static str> {
    let is_compose = dialect == Dialect::Compose;
    let is_name = |name: &str| match is_compose {
        true => name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-[]".contains(c)),
        false => is_variable_name(name),
    };
    match text.split_once(|c| c == '=' || is_compose && c == ':') {
        Some((key, rest)) if is_name(key.trim()) => Ok(Some((key, rest))),
        Some(_) => Err("a name may hold only letters, digits and `_`"),
        None if is_compose && is_name(text.trim()) => Ok(None),
        None => Err("this line has no `=`"),
    }
}

fn starts_with_an_assignment(text: &str) -> bool {
    text.split_once('=')
        .is_some_and(|(name, _)| is_variable_name(name))
}

/// A value with no quotes, and the rest of its line.
///
/// It may hold spaces, as in `DSN=host=db user=me`. Only `export` marks a line as one for a shell,
/// where each further `NAME=` begins another variable.
fn bare(text: &str, is_exported: bool) -> Result<(String, &str), &'static str> {
    let comment = [" #", "\t#"]
        .iter()
        .filter_map(|mark| text.find(mark))
        .min();
    let uncommented = &text[..comment.unwrap_or(text.len())];
    if !is_exported
        || !uncommented
            .split([' ', '\t'])
            .skip(1)
            .any(starts_with_an_assignment)
    {
        return Ok((uncommented.trim().to_owned(), ""));
    }
    match text
        .split_once([' ', '\t'])
        .map(|(value, rest)| (value, rest.trim_start()))
    {
        Some((value, rest)) if starts_with_an_assignment(rest) && !value.ends_with(';') => {
            Ok((value.to_owned(), rest))
        }
        _ => Err("it is unclear where the first value of this `export` ends"),
    }
}

/// A value up to its closing quote, and the rest of the line on which that stands.
fn quoted<'a>(
    quote: char,
    first: &'a str,
    following: impl Iterator<Item = &'a str>,
    dialect: Dialect,
) -> Result<(String, &'a str), &'static str> {
    let (mut value, is_compose) = (String::new(), dialect == Dialect::Compose);
    for line in std::iter::once(first).chain(following) {
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '$' if is_compose && quote == '\'' => value.push_str("$$"),
                '\\' if is_compose && quote == '\'' && chars.as_str().starts_with(quote) => {
                    value.extend(chars.next());
                }
                '\\' if quote == '"' => match chars.next() {
                    Some('$') if is_compose => value.push_str("$$"),
                    Some('n') => value.push('\n'),
                    Some('r') => value.push('\r'),
                    Some('t') => value.push('\t'),
                    Some(escaped @ ('"' | '\\' | '$')) => value.push(escaped),
                    other => value.extend(std::iter::once('\\').chain(other)),
                },
                _ if c == quote => {
                    let (after, rest) = (chars.as_str(), chars.as_str().trim_start());
                    let is_apart = rest.len() < after.len() && starts_with_an_assignment(rest);
                    return match rest.is_empty() || rest.starts_with('#') || is_apart {
                        true => Ok((value, rest)),
                        false => Err("text follows the closing quote"),
                    };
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
        let expected = [
            ("A", "1"),
            ("B", "x #$y\\n"),
            ("C", "l1\nl2\t\""),
            ("D", "a#b=c"),
            ("E", ""),
        ];
        assert_eq!(
            parse(source).unwrap(),
            expected.map(|(k, v)| (k.to_owned(), v.to_owned()))
        );
    }

    #[test]
    fn an_export_may_set_several_and_any_other_line_keeps_its_spaces() {
        let read = |line| {
            let pairs = parse(line).map_err(|(_, why)| why)?.into_iter();
            Ok(pairs
                .map(|(key, value)| format!("{key}<{value}>"))
                .collect::<String>())
        };
        let unclear = Err("it is unclear where the first value of this `export` ends");
        for (line, expected) in [
            ("export A=1 B=2", Ok("A<1>B<2>")),
            (
                "export\tA=  B='x y'\tC=\"# z\" D=0755 # E=5",
                Ok("A<>B<x y>C<# z>D<0755>"),
            ),
            ("export A=two words # B=2", Ok("A<two words>")),
            ("export = 1", Ok("export<1>")),
            ("DSN=host=db user=me", Ok("DSN<host=db user=me>")),
            ("export A=two words B=2", unclear),
            ("export A=1; export B=2", unclear),
            ("export A='1'B=2", Err("text follows the closing quote")),
        ] {
            assert_eq!(read(line), expected.map(str::to_owned), "{line}");
        }
    }

    #[test]
    fn names_the_faulty_line() {
        assert_eq!(
            parse("A=1\nsk-pasted-alone").unwrap_err(),
            (2, "this line has no `=`")
        );
        assert_eq!(parse("A=\"open\nB=2").unwrap_err().0, 1);
    }
}
