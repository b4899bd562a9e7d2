//! Making text safe and short enough to show, and writing amounts as people read them.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Duration;

use sha2::{Digest, Sha256};

/// Only so many characters of two words are compared, since comparing takes quadratic time.
const LONGEST_COMPARED: usize = 64;

/// Whether `c` can command a terminal, or change the direction of the text around it.
fn is_unsafe_to_show(c: char) -> bool {
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\t') || changes_direction
}

/// `text` as one line of at most `limit` characters, with single spaces, and without control or
/// direction-changing characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let safe: String = text
        .chars()
        .filter(|&c| c.is_whitespace() || !is_unsafe_to_show(c))
        .collect();
    let line: String = safe
        .split_whitespace()
        .flat_map(|word| word.chars().chain([' ']))
        .take(limit)
        .collect();
    line.trim_end().to_owned()
}

/// Spells out control and direction-changing characters, so that text cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_to_show) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe_to_show(c) {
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
pub(crate) fn login_at_start(text: &str) -> Option<&str> {
    let address = text.split(char::is_whitespace).next()?;
    let authority = address.split(['/', '?', '#']).next()?;
    // People leave a `/` or a `#` in a password unescaped, which seems to end the authority. It
    // shows in a port that is not a number.
    let has_odd_port = authority
        .split_once(':')
        .is_some_and(|(_, port)| !port.bytes().all(|byte| byte.is_ascii_digit()));
    let ends_in_password = has_odd_port && !authority.contains(['@', '[']);
    let searched = if ends_in_password { address } else { authority };
    let (login, host) = searched.rsplit_once('@')?;
    let is_image_digest = host.starts_with("sha256:");
    if is_image_digest { None } else { Some(login) }
}

/// At most `limit` characters of `text`, and then `…` if it was cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// The candidate that `word` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let comparable = |text: &str| shorten(text, LONGEST_COMPARED).to_lowercase();
    let word = comparable(word);
    let mut distance_to_beat = (word.chars().count() / 3).max(1) + 1;
    let mut closest = None;
    for candidate in candidates {
        let distance = strsim::osa_distance(&word, &comparable(candidate));
        if distance < distance_to_beat {
            distance_to_beat = distance;
            closest = Some(candidate);
        }
    }
    closest
}

/// A hint for a name that is not among `known`.
pub fn choose_from(word: &str, known: &[&str]) -> String {
    match closest(word, known.iter().copied()) {
        Some(guess) => format!("did you mean `{guess}`? The choices are: {}", list(known)),
        None => format!("the choices are: {}", list(known)),
    }
}

/// The items with commas between them: `a, b, c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// `1 slot` or `2 slots`. The noun must make its plural with an `s`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A command line that a POSIX shell reads back as exactly these words.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let words: Vec<_> = words
        .into_iter()
        .map(|word| shell_word(word.as_ref()))
        .collect();
    words.join(" ")
}

fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A time in the unit that suits it: `250 µs`, `12.5 ms`, `3 s`.
pub fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 0.001 => format!("{:.0} µs", seconds * 1e6),
        seconds if seconds < 0.1 => format!("{:.1} ms", seconds * 1e3),
        seconds if seconds < 1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds if seconds.fract() == 0.0 || seconds >= 100.0 => format!("{seconds:.0} s"),
        seconds => format!("{seconds:.1} s"),
    }
}

/// A size in the unit that suits it: `512 bytes`, `1.5 KiB`, `8 MiB`.
pub fn bytes(size: u64) -> String {
    for (unit, name) in [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")] {
        if size < unit {
            continue;
        }
        return if size.is_multiple_of(unit) {
            format!("{} {name}", size / unit)
        } else {
            format!("{:.1} {name}", size as f64 / unit as f64)
        };
    }
    format!("{size} bytes")
}

/// Two lower-case hex digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    let mut digits = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        // Writing to a string cannot fail.
        let _ = write!(digits, "{byte:02x}");
    }
    digits
}

/// The digest as `sha256sum` prints it.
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
