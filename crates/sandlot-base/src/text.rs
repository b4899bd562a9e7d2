//! Turning other people's text into something safe and short to show.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Duration;

use sha2::{Digest, Sha256};

fn is_steering(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Someone's words as one line of at most `limit` characters, with none that steer.
pub fn one_line(text: &str, limit: usize) -> String {
    let plain: String = text
        .chars()
        .filter(|&c| c.is_whitespace() || !is_steering(c))
        .collect();
    let line = plain
        .split_whitespace()
        .flat_map(|word| word.chars().chain([' ']))
        .take(limit);
    line.collect::<String>().trim_end().to_owned()
}

/// Spells out control and direction-changing characters, so that text cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_steering) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_steering(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// `text`, with `***` for the user and password in each address: either may be a secret.
pub fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        shown += "://";
        match login_at_start(piece) {
            Some(login) => shown.extend(["***", &piece[login.len()..]]),
            None => shown += piece,
        }
    }
    shown
}

/// What stands before the `@` in an address whose scheme has been cut off.
pub fn login_at_start(address: &str) -> Option<&str> {
    let word = address.split(char::is_whitespace).next()?;
    let authority = word.split(['/', '?', '#']).next()?;
    // People leave a `/` or a `#` in a password unescaped; then what follows the colon is no port.
    let is_cut_short = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| !port.bytes().all(|b| b.is_ascii_digit()));
    let (login, host) = if is_cut_short { word } else { authority }.rsplit_once('@')?;
    (!host.starts_with("sha256:")).then_some(login)
}

/// At most `limit` characters of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 64).to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &shorten(candidate, 64).to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// A hint for a name that is not among `known`.
pub fn choose_from(word: &str, known: &[&str]) -> String {
    match closest(word, known.iter().copied()) {
        Some(guess) => format!("did you mean `{guess}`? The choices are: {}", list(known)),
        None => format!("the choices are: {}", list(known)),
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A command line that a POSIX shell reads back as exactly these words.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
        if !word.is_empty() && word.chars().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words
        .into_iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 0.001 => format!("{:.0} µs", seconds * 1e6),
        seconds if seconds < 0.1 => format!("{:.1} ms", seconds * 1e3),
        seconds if seconds < 1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds if seconds.fract() == 0.0 || seconds >= 100.0 => format!("{seconds:.0} s"),
        seconds => format!("{seconds:.1} s"),
    }
}

pub fn bytes(size: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| size >> shift > 0) {
        Some((shift, unit)) if size.is_multiple_of(1 << shift) => {
            format!("{} {unit}", size >> shift)
        }
        Some((shift, unit)) => format!("{:.1} {unit}", size as f64 / (1u64 << shift) as f64),
        None => format!("{size} bytes"),
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut digits, byte| {
        let _ = write!(digits, "{byte:02x}");
        digits
    })
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login_and_nothing_else() {
        for (text, shown) in [
            (
                "via http://me:p@ss@proxy:1/a@b.",
                "via http://***@proxy:1/a@b.",
            ),
            (
                "`https://token@a` or tcp://me:a/b#c@d",
                "`https://***@a` or tcp://***@d",
            ),
        ] {
            assert_eq!(without_logins(text), shown);
        }
        for text in [
            "http://a:80/@b me@c",
            "http://[::1]:8/?to=a@b",
            "docker-image://a:b@sha256:0",
            "://",
        ] {
            assert_eq!(without_logins(text), text);
        }
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(
            printable("a\x1b[2J\r\u{202e}é\t"),
            "a\\u{1b}[2J\\r\\u{202e}é\t"
        );
    }

    #[test]
    fn a_shell_reads_the_same_words_back() {
        let words = ["run", "cmd:python3 it's.py", "", "a=$(b)", "x=1"];
        assert_eq!(shlex::split(&shell_line(words)).unwrap(), words);
    }

    #[test]
    fn guesses_only_near_misses() {
        assert_eq!(closest("defualt", ["default", "demo"]), Some("default"));
        assert_eq!(closest("zebra", ["default", "demo"]), None);
    }
}
