//! `.env` files as people write them. A `$` is never expanded, since keys may hold one.

use std::path::Path;
use std::str::Chars;

use sandlot_base::error::{Error, Result};

use crate::files;

/// The rules by which a file is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `KEY=VALUE` lines, with comments, quotes and `export`.
    Plain,
    /// The file beside a compose file, where a line may also be `KEY: value` or a name alone. Its
    /// values are for the caller to expand, so a `$` that stands for itself comes back doubled.
    Compose,
}

/// A line that cannot be read. It may hold a secret, so it is named and never quoted.
#[derive(Debug, PartialEq, Eq)]
pub struct FaultyLine {
    /// Its number, from 1.
    pub number: usize,
    /// What is wrong with it.
    pub problem: &'static str,
}

/// A value, and what is left of the line on which it ends.
struct Parsed<'a> {
    value: String,
    rest: &'a str,
}

/// The names and values in a file of the plain dialect, in order. A name may come more than once.
pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    read_as(path, Dialect::Plain)
}

/// Like [`read`], in any dialect.
pub fn read_as(path: &Path, dialect: Dialect) -> Result<Vec<(String, String)>> {
    parse_as(&files::read_text(path)?, dialect).map_err(|FaultyLine { number, problem }| {
        Error::input(format!("{}:{number}: {problem}", path.display()))
            .hint("write one KEY=VALUE on each line, and quote a value that spans lines")
    })
}

/// Whether a POSIX shell would take `name` as the name of a variable.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Like [`read`], for text that is already in memory.
pub fn parse(source: &str) -> Result<Vec<(String, String)>, FaultyLine> {
    parse_as(source, Dialect::Plain)
}

fn parse_as(source: &str, dialect: Dialect) -> Result<Vec<(String, String)>, FaultyLine> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = source.lines().zip(1..);
    let mut pairs = Vec::new();
    while let Some((line, number)) = lines.next() {
        let following = lines.by_ref().map(|(line, _)| line);
        let found = parse_line(line, following, dialect);
        pairs.extend(found.map_err(|problem| FaultyLine { number, problem })?);
    }
    Ok(pairs)
}

/// The assignments that start on `line`. A quoted value may use up some of the `following` lines.
fn parse_line<'a>(
    line: &'a str,
    mut following: impl Iterator<Item = &'a str>,
    dialect: Dialect,
) -> Result<Vec<(String, String)>, &'static str> {
    let exported = after_export(line);
    let mut rest = exported.unwrap_or(line).trim_start();
    let mut pairs = Vec::new();
    while !rest.is_empty() && !rest.starts_with('#') {
        let Some((key, text)) = split_key(rest, dialect)? else {
            break;
        };
        let mut chars = text.trim_start().chars();
        let parsed = match chars.next() {
            Some(quote @ ('"' | '\'')) => {
                quoted_value(quote, chars.as_str(), &mut following, dialect)?
            }
            _ => bare_value(text, exported.is_some())?,
        };
        if parsed.value.contains('\0') {
            return Err("a value cannot hold a NUL character");
        }
        pairs.push((key.trim().to_owned(), parsed.value));
        rest = parsed.rest;
    }
    Ok(pairs)
}

/// What follows the word `export`, unless that word is the name of the variable.
fn after_export(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix("export")?;
    let is_keyword = rest.starts_with(char::is_whitespace) && !rest.trim_start().starts_with('=');
    is_keyword.then_some(rest)
}

/// A key and what follows it. `None` for a name alone, which leaves its value to the environment.
fn split_key(text: &str, dialect: Dialect) -> Result<Option<(&str, &str)>, &'static str> {
    let separators: &[char] = match dialect {
        Dialect::Plain => &['='],
        Dialect::Compose => &['=', ':'],
    };
    let is_name = |name: &str| match dialect {
        Dialect::Plain => is_variable_name(name),
        Dialect::Compose => name
            .chars()
            .all(|c| c.is_alphanumeric() || "_.-[]".contains(c)),
    };
    match text.split_once(separators) {
        Some((key, rest)) if is_name(key.trim()) => Ok(Some((key, rest))),
        Some(_) => Err("a name may hold only letters, digits and `_`"),
        None if dialect == Dialect::Compose && is_name(text.trim()) => Ok(None),
        None => Err("this line has no `=`"),
    }
}

fn starts_with_an_assignment(text: &str) -> bool {
    text.split_once('=')
        .is_some_and(|(name, _)| is_variable_name(name))
}

/// A value with no quotes.
///
/// It may hold spaces, as in `DSN=host=db user=me`. Only `export` marks a line as one for a shell,
/// where each further `NAME=` begins another variable.
fn bare_value(text: &str, is_exported: bool) -> Result<Parsed<'_>, &'static str> {
    const BLANKS: [char; 2] = [' ', '\t'];
    let comment_start = [" #", "\t#"]
        .iter()
        .filter_map(|mark| text.find(mark))
        .min();
    let uncommented = &text[..comment_start.unwrap_or(text.len())];
    let mut later_words = uncommented.split(BLANKS).skip(1);
    let sets_several = is_exported && later_words.any(starts_with_an_assignment);
    if !sets_several {
        return Ok(Parsed {
            value: uncommented.trim().to_owned(),
            rest: "",
        });
    }
    let (value, rest) = text.split_once(BLANKS).unwrap_or((text, ""));
    let rest = rest.trim_start();
    if value.ends_with(';') || !starts_with_an_assignment(rest) {
        return Err("it is unclear where the first value of this `export` ends");
    }
    Ok(Parsed {
        value: value.to_owned(),
        rest,
    })
}

/// A value up to its closing quote. `first` is what follows the opening quote on its line.
fn quoted_value<'a>(
    quote: char,
    first: &'a str,
    following: impl Iterator<Item = &'a str>,
    dialect: Dialect,
) -> Result<Parsed<'a>, &'static str> {
    let is_compose_literal = dialect == Dialect::Compose && quote == '\'';
    let mut value = String::new();
    for line in std::iter::once(first).chain(following) {
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match c {
                '$' if is_compose_literal => value.push_str("$$"),
                '\\' if is_compose_literal && chars.as_str().starts_with(quote) => {
                    chars.next();
                    value.push(quote);
                }
                '\\' if quote == '"' => push_escape(&mut value, &mut chars, dialect),
                _ if c == quote => {
                    let rest = after_closing_quote(chars.as_str())?;
                    return Ok(Parsed { value, rest });
                }
                _ => value.push(c),
            }
        }
        value.push('\n');
    }
    Err("the quote that opens here is never closed")
}

/// Reads what follows a backslash between double quotes. An unknown escape stays as it is.
fn push_escape(value: &mut String, chars: &mut Chars, dialect: Dialect) {
    match chars.next() {
        Some('$') if dialect == Dialect::Compose => value.push_str("$$"),
        Some('n') => value.push('\n'),
        Some('r') => value.push('\r'),
        Some('t') => value.push('\t'),
        Some(escaped @ ('"' | '\\' | '$')) => value.push(escaped),
        Some(other) => value.extend(['\\', other]),
        None => value.push('\\'),
    }
}

/// The rest of the line, which may hold only a comment or, after a space, another assignment.
fn after_closing_quote(text: &str) -> Result<&str, &'static str> {
    let rest = text.trim_start();
    let sets_another = text.starts_with(char::is_whitespace) && starts_with_an_assignment(rest);
    if rest.is_empty() || rest.starts_with('#') || sets_another {
        Ok(rest)
    } else {
        Err("text follows the closing quote")
    }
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
            let pairs = parse(line).map_err(|line| line.problem)?.into_iter();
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
            FaultyLine {
                number: 2,
                problem: "this line has no `=`"
            }
        );
        assert_eq!(parse("A=\"open\nB=2").unwrap_err().number, 1);
    }
}
