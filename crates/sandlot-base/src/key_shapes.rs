//! Spotting credentials in text that is about to become public.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::mask::Mask;

/// Keys with a vendor's prefix. Each alternative captures the prefix, and then the random part.
static VENDORS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \b(?: (sk-|[sr]k_live_|[sr]k_test_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza|gsk_|xai-) ([A-Za-z0-9_-]{20,})
            | (AKIA|ASIA) ([0-9A-Z]{16})\b
            | (eyJ) ([A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,})\.[A-Za-z0-9_-]{10,} )";
    Regex::new(pattern).ok()
});
/// `NAME=value`, which captures both.
static ASSIGNMENTS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)\b([A-Za-z_][A-Za-z0-9_]*)=["']?([!#-&(-~]+)"#).ok());
/// An address with a login, which captures the password.
static LOGINS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)://[\w.%-]+:([\w.%+=-]{12,})@").ok());

/// What kind of key `text` seems to hold, in words that do not give it away.
pub fn find(text: &str) -> Option<String> {
    for assignment in matches(&ASSIGNMENTS, text) {
        let name = &assignment[1];
        if is_secret_name(name) && is_secret_value(&assignment[2]) {
            return Some(format!("a value for {name}"));
        }
    }
    for key in matches(&VENDORS, text) {
        let mut groups = key.iter().skip(1).flatten();
        if let Some(prefix) = groups.next()
            && let Some(rest) = groups.next()
            && looks_random(rest.as_str())
        {
            return Some(format!("a key that starts with `{}`", prefix.as_str()));
        }
    }
    if matches(&LOGINS, text).any(|login| looks_random(&login[1])) {
        return Some("an address with a password in it".to_owned());
    }
    if text.contains("-----BEGIN") && text.contains("PRIVATE KEY-----") {
        return Some("a private key".to_owned());
    }
    None
}

/// Like [`find`], but it also finds the values that `known` hides.
pub fn find_any(text: &str, known: &Mask) -> Option<String> {
    match find(text) {
        None if known.text(text) != text => Some("one of the policy's secrets".to_owned()),
        found => found,
    }
}

fn matches<'a>(pattern: &'a Option<Regex>, text: &'a str) -> impl Iterator<Item = Captures<'a>> {
    pattern
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let last_report = name.rsplit('_').next().unwrap_or_default();
    let sounds_secret =
        ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"].contains(&last_report);
    // Base images carry the public keys that their downloads were checked against.
    let is_public = ["GPG", "PGP", "PUBLIC"]
        .iter()
        .any(|word| name.contains(word));
    sounds_secret && name != "KEY" && !is_public
}

fn is_secret_value(value: &str) -> bool {
    let is_a_reference = value.starts_with(['$', '/', '<', '{', '.']) || value.contains("://");
    value.len() >= 12 && !is_a_reference && looks_random(value)
}

/// Tells a key from a placeholder such as `your-api-key-goes-here` or `xxxxxxxxxxxxxxxx`.
fn looks_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let has_digits = bytes.iter().any(u8::is_ascii_digit);
    let mixes_cases =
        bytes.iter().any(u8::is_ascii_uppercase) && bytes.iter().any(u8::is_ascii_lowercase);
    let is_one_long_word = value.len() >= 16 && !value.contains(['-', '_']);
    let repeats_one_letter = bytes.iter().all(|&byte| byte == bytes[0]);
    has_digits || mixes_cases || (is_one_long_word && !repeats_one_letter)
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn keys_are_found_and_not_repeated() {
        let random = "a1B2c3D4e5F6g7H8i9J0k1L2";
        for (text, expected) in [
            (format!("JEV_API_KEY={random}"), "a value for JEV_API_KEY"),
            (
                format!("|1 NPM_TOKEN={random} /bin/sh -c npm ci"),
                "a value for NPM_TOKEN",
            ),
            (
                format!("call it with sk-ant-{random}."),
                "a key that starts with `sk-`",
            ),
            (
                format!("AKIA{}", "A1".repeat(8)),
                "a key that starts with `AKIA`",
            ),
            (
                format!("git clone https://ci:{random}@git.example/x"),
                "an address with a password in it",
            ),
        ] {
            assert_eq!(find(&text).as_deref(), Some(expected));
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "GPG_KEY=7169605F62C751356D054A26A821E680E5FA6305",
            "PYTHON_SHA256=c909157bb25ec114e5869124cc2a9c4a4d4c1e957ca4ff553f1edc692101154e",
            "API_KEY=$API_KEY_FROM_CI_2 TOKEN=<your token> MAX_TOKENS=100000000000",
            "OPENAI_API_KEY=sk-put-your-own-key-in-here",
            "API_KEY=secret://coworld/game/key1",
            "a task-based-multi-agent-game-2 at /player?slot=0&token=...",
        ] {
            assert_eq!(find(text), None, "{text}");
        }
    }
}
