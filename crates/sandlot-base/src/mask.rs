//! Keeping secrets and tokens out of everything that is shown or stored.

use std::sync::Arc;

use memchr::memmem::Finder;

/// Shorter values would blank out ordinary words.
const SHORTEST: usize = 8;
const MARK: &[u8] = b"***";

/// The values to hide.
#[derive(Clone, Default)]
pub struct Mask(Arc<[Finder<'static>]>);

impl Mask {
    /// This mask, hiding `values` too, also in the form that they take inside a JSON string.
    pub fn and<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut finders = self.0.to_vec();
        for value in values
            .into_iter()
            .filter(|value| value.chars().count() >= SHORTEST)
        {
            let quoted = super::json::compact(&value);
            let lines = value
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= SHORTEST);
            // A secret may be a JSON object around the key that matters.
            let inner: serde_json::Value = serde_json::from_str(value).unwrap_or_default();
            let inner = inner
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(_, field)| field.as_str());
            // Or it may be an address, whose password a program prints alone.
            let logins = value
                .split("://")
                .skip(1)
                .filter_map(super::text::login_at_start);
            let passwords = logins.map(|login| login.split_once(':').map_or(login, |pair| pair.1));
            let parts = lines.chain(inner.chain(passwords).filter(|part| part.len() >= SHORTEST));
            for form in [value, &quoted[1..quoted.len() - 1]]
                .into_iter()
                .chain(parts)
            {
                if finders
                    .iter()
                    .all(|finder| finder.needle() != form.as_bytes())
                {
                    finders.push(Finder::new(form).into_owned());
                }
            }
        }
        Self(finders.into())
    }

    pub fn text(&self, text: &str) -> String {
        let mut stream = self.stream();
        let mut masked = stream.push(text.as_bytes());
        masked.extend(stream.finish());
        String::from_utf8_lossy(&masked).into_owned()
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream {
            mask: self.clone(),
            held: Vec::new(),
            hidden: 0,
        }
    }
}

/// Masks bytes that arrive in pieces, also when a value is split between two of them.
pub struct MaskedStream {
    mask: Mask,
    /// The end of the input so far, which could be the start of a value.
    held: Vec<u8>,
    /// How much of `held` a mark that went out already stands for.
    hidden: usize,
}

impl MaskedStream {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let unfinished = |finder: &Finder| {
            let needle = finder.needle();
            let longest = (needle.len() - 1).min(self.held.len());
            (1..=longest)
                .rev()
                .find(|&length| self.held.ends_with(&needle[..length]))
        };
        let hold = self.mask.0.iter().filter_map(unfinished).max().unwrap_or(0);
        self.release(self.held.len() - hold)
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut found = Vec::new();
        for finder in self.mask.0.iter() {
            let starts = finder
                .find_iter(&self.held)
                .take_while(|&start| start < end);
            found.extend(starts.map(|start| start..start + finder.needle().len()));
        }
        found.sort_by_key(|range| range.start);
        let mut released = Vec::with_capacity(end);
        let mut done = self.hidden;
        for range in found {
            if range.start >= done {
                released.extend_from_slice(&self.held[done..range.start]);
                released.extend_from_slice(MARK);
            }
            done = done.max(range.end);
        }
        released.extend_from_slice(&self.held[done.min(end)..end]);
        self.hidden = done.saturating_sub(end);
        self.held.drain(..end);
        released
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_wherever_the_writes_split_it() {
        let mask = Mask::default().and(["sk-12345678", "sk-12345678-long", "5678-longer", "short"]);
        let input = b"a sk-12345678 b sk-12345678-longer short sk-1234";
        for size in 1..input.len() {
            let mut stream = mask.stream();
            let mut output: Vec<u8> = input.chunks(size).flat_map(|c| stream.push(c)).collect();
            output.extend(stream.finish());
            assert_eq!(
                str::from_utf8(&output).unwrap(),
                "a *** b *** short sk-1234",
                "{size}"
            );
        }
    }

    #[test]
    fn the_password_in_a_secret_address_is_hidden_alone_too() {
        let mask = Mask::default().and(["http://me:hunter2-hunter2@proxy:3128"]);
        assert_eq!(
            mask.text("me, hunter2-hunter2 at proxy"),
            "me, *** at proxy"
        );
    }

    #[test]
    fn escaped_and_line_by_line_forms_are_hidden() {
        let mask = Mask::default().and(["first-\"line\"\nsecond-line"]);
        assert_eq!(
            mask.text(r#"{"k":"first-\"line\"\nsecond-line"}"#),
            r#"{"k":"***"}"#
        );
        assert_eq!(mask.text("> second-line"), "> ***");
    }
}
