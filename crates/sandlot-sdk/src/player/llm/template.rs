//! A prompt of the user's own, with `{{name}}` where a part of the ask is to stand.

use sandlot_base::error::{Error, Result};
use sandlot_base::text;

/// These are the same for every ask.
const FIXED: [&str; 2] = ["instructions", "rules"];
/// These are JSON, and can hold what other players wrote.
const OF_THE_ASK: [&str; 7] = [
    "position", "slot", "ask", "state", "events", "legal", "actions",
];
const USUAL_SYSTEM: &str = "{{instructions}}\n\nThe rules:\n\n{{rules}}";
const USUAL_MESSAGE: &str = "{{position}}";
const DIVIDER: &str = "---";

/// The system prompt, and the message that each ask is put in.
pub struct Template {
    system: String,
    message: String,
}

impl Default for Template {
    fn default() -> Self {
        Self {
            system: USUAL_SYSTEM.to_owned(),
            message: USUAL_MESSAGE.to_owned(),
        }
    }
}

impl Template {
    /// A line `---` parts the system prompt from the message. Without one, `text` is the message if
    /// it has a part of the ask in it, and else the system prompt. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let lines: Vec<_> = text.lines().collect();
        for (line, number) in lines.iter().zip(1..) {
            let known = [&FIXED[..], &OF_THE_ASK].concat();
            if let Some(unknown) = placeholders(line).find(|found| !known.contains(found)) {
                return Err(Error::input(format!(
                    "{name}:{number}: a prompt has no {{{{{unknown}}}}}"
                ))
                .hint(text::choose_from(unknown, &known)));
            }
        }
        let has_the_ask = |part: &str| placeholders(part).any(|found| OF_THE_ASK.contains(&found));
        let joined = |lines: &[&str]| lines.join("\n").trim().to_owned();
        let (system, message) = match lines.iter().position(|line| line.trim() == DIVIDER) {
            Some(divider) => (joined(&lines[..divider]), joined(&lines[divider + 1..])),
            None if has_the_ask(text) => (USUAL_SYSTEM.to_owned(), joined(&lines)),
            None => (joined(&lines), USUAL_MESSAGE.to_owned()),
        };
        if system.is_empty() || has_the_ask(&system) || !has_the_ask(&message) {
            return Err(Error::input(format!("{name} is not a system prompt and a message"))
                .hint("put the system prompt first, then a line ---, and then a message with {{position}} or other parts of the ask"));
        }
        Ok(Self { system, message })
    }

    /// The system prompt and the message. What `value` gives is never searched for placeholders.
    pub(super) fn fill(&self, value: impl Fn(&str) -> String) -> [String; 2] {
        [&self.system, &self.message].map(|part| {
            let (mut filled, mut rest) = (String::new(), part.as_str());
            while let Some((before, name, after)) = next_placeholder(rest) {
                filled += before;
                filled += &value(name);
                rest = after;
            }
            filled + rest
        })
    }
}

/// The text before the first placeholder, its name, and the text after it. Other braces are text,
/// since a prompt often shows JSON.
fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("{{").find_map(|(start, _)| {
        let inside = text[start..].trim_start_matches('{');
        let start = text.len() - inside.len() - "{{".len();
        let inside = inside.trim_start_matches(' ');
        let length = inside.find(|c: char| !c.is_ascii_alphabetic() && c != '_')?;
        let after = inside[length..]
            .trim_start_matches(' ')
            .strip_prefix("}}")?;
        (length > 0).then(|| (&text[..start], &inside[..length], after))
    })
}

fn placeholders(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (_, name, after) = next_placeholder(text)?;
        text = after;
        Some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(text: &str) -> [String; 2] {
        Template::parse("t", text)
            .unwrap()
            .fill(|name| format!("<{name} {{{{rules}}}}>"))
    }

    #[test]
    fn a_file_gives_either_part_or_both() {
        let both = filled("Bunt. {\"a\":{\"b\":1}}\r\n --- \r\n{{{ state }}} {{legal}}\r\n");
        assert_eq!(
            both,
            [
                "Bunt. {\"a\":{\"b\":1}}",
                "{<state {{rules}}>} <legal {{rules}}>"
            ]
        );
        assert_eq!(filled("Bunt.\n"), ["Bunt.", "<position {{rules}}>"]);
        let [system, message] = filled("Now: {{state}}");
        assert!(system.starts_with("<instructions") && message.starts_with("Now: <state"));
    }

    #[test]
    fn a_mistake_names_its_line_and_its_fix() {
        let error = Template::parse("p.txt", "Play.\n---\n{{stat}}")
            .err()
            .unwrap();
        assert_eq!(error.message, "p.txt:3: a prompt has no {{stat}}");
        assert!(error.hint.unwrap().contains("state"));
        for wrong in ["", "{{state}}\n---\n{{legal}}", "Play.\n---\nGo."] {
            assert!(Template::parse("p.txt", wrong).is_err(), "{wrong}");
        }
    }
}
