//! Spotting credentials in text that is about to become public.

use std::sync::LazyLock;

use regex::Regex;

use crate::mask::Mask;

/// Keys that say what they are.
static VENDORS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \b(?: (sk-|[sr]k_live_|[sr]k_test_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza|gsk_|xai-) ([A-Za-z0-9_-]{20,})
            | (AKIA|ASIA) ([0-9A-Z]{16})\b
            | (eyJ) ([A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,})\.[A-Za-z0-9_-]{10,} )";
    Regex::new(pattern).ok()
});
static ASSIGNMENTS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)\b([A-Za-z_][A-Za-z0-9_]*)=["']?([!#-&(-~]+)"#).ok());
static LOGINS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)://[\w.%-]+:([\w.%+=-]{12,})@").ok());

/// What kind of key `text` seems to hold, in words that do not give it away.
pub fn find(text: &str) -> Option<String> {
    let matches = |pattern: &'static Option<Regex>| {
        pattern
            .iter()
            .flat_map(|pattern| pattern.captures_iter(text))
    };
    let named =
        matches(&ASSIGNMENTS).find(|pair| is_secret_name(&pair[1]) && is_secret_value(&pair[2]));
    let vendor = || {
        matches(&VENDORS).find_map(|found| {
            let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
            parts
                .next()
                .filter(|_| parts.next().is_some_and(looks_random))
        })
    };
    if let Some(pair) = named {
        Some(format!("a value for {}", &pair[1]))
    } else if let Some(prefix) = vendor() {
        Some(format!("a key that starts with `{prefix}`"))
    } else if matches(&LOGINS).any(|login| looks_random(&login[1])) {
        Some("an address with a password in it".to_owned())
    } else {
        (text.contains("-----BEGIN") && text.contains("PRIVATE KEY-----"))
            .then(|| "a private key".to_owned())
    }
}

/// The same, or one of the values that `known` hides.
pub fn find_any(text: &str, known: &Mask) -> Option<String> {
    find(text)
        .or_else(|| (known.text(text) != text).then(|| "one of the policy's secrets".to_owned()))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let last = name.rsplit('_').next().unwrap_or_default();
    // Base images carry the public keys that their downloads were checked against.
    let is_public = ["GPG", "PGP", "PUBLIC"]
        .iter()
        .any(|word| name.contains(word));
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD"].contains(&last)
        && name != "KEY"
        && !is_public
}

fn is_secret_value(value: &str) -> bool {
    let is_a_reference = value.starts_with(['$', '/', '<', '{', '.']) || value.contains("://");
    value.len() >= 12 && !is_a_reference && looks_random(value)
}

/// Tells a key from `your-api-key-goes-here`.
fn looks_random(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let is_unbroken =
        !value.contains(['-', '_']) && value.bytes().any(|byte| byte != value.as_bytes()[0]);
    has(u8::is_ascii_digit)
        || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
        || is_unbroken && value.len() >= 16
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
