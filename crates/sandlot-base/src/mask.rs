//! Keeping secrets and tokens out of everything that is shown or stored.

use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;
use serde_json::Value;

use crate::{json, text};

/// Hiding shorter values would blank out ordinary words.
const SHORTEST: usize = 8;
const MARK: &[u8] = b"***";

/// A set of values to replace with `***`. The default hides nothing, and a clone is cheap.
#[derive(Clone, Default)]
pub struct Mask {
    finders: Arc<[Finder<'static>]>,
}

impl Mask {
    /// A mask that hides `values` too, in each form in which a program is likely to print them.
    /// Values of fewer than eight characters are not hidden.
    pub fn and<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut finders = self.finders.to_vec();
        for value in values {
            if value.chars().count() < SHORTEST {
                continue;
            }
            for form in printed_forms(value) {
                let is_known = finders
                    .iter()
                    .any(|finder| finder.needle() == form.as_bytes());
                if !is_known {
                    finders.push(Finder::new(&form).into_owned());
                }
            }
        }
        Self {
            finders: finders.into(),
        }
    }

    /// `text`, with `***` in place of each hidden value.
    pub fn text(&self, text: &str) -> String {
        let mut stream = self.stream();
        let mut masked = stream.push(text.as_bytes());
        masked.extend(stream.finish());
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Starts masking output that arrives in pieces.
    pub fn stream(&self) -> MaskedStream {
        MaskedStream {
            mask: self.clone(),
            held: Vec::new(),
            already_masked: 0,
        }
    }
}

/// `value` itself, `value` as it stands inside a JSON string, and those parts of it that a program
/// may print alone.
fn printed_forms(value: &str) -> Vec<String> {
    let quoted = json::compact(&value);
    let escaped = &quoted[1..quoted.len() - 1];
    let mut forms = vec![value.to_owned(), escaped.to_owned()];
    forms.extend(value.lines().map(|line| line.trim().to_owned()));
    // A secret may be a JSON object around the key that matters.
    if let Ok(Value::Object(fields)) = serde_json::from_str(value) {
        forms.extend(fields.values().filter_map(Value::as_str).map(str::to_owned));
    }
    // Or it may be an address with a password.
    for login in value.split("://").skip(1).filter_map(text::login_at_start) {
        let password = login
            .split_once(':')
            .map_or(login, |(_, password)| password);
        forms.push(password.to_owned());
    }
    forms.retain(|form| form.len() >= SHORTEST);
    forms
}

/// Masks bytes that arrive in pieces, also when a value is split between two of them.
pub struct MaskedStream {
    mask: Mask,
    /// The end of the input so far, which could be the start of a value.
    held: Vec<u8>,
    /// How many bytes at the start of `held` belong to a value whose mark has already gone out.
    already_masked: usize,
}

impl MaskedStream {
    /// Takes the next piece, and gives what is now safe to show. An ending that could be the start
    /// of a value is held back.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let mut to_hold = 0;
        for finder in self.mask.finders.iter() {
            to_hold = to_hold.max(unfinished_length(&self.held, finder.needle()));
        }
        self.release(self.held.len() - to_hold)
    }

    /// Gives what was held back, once no more input can come.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    /// Masks and gives up `held[..end]`. Values that overlap share one mark.
    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut released = Vec::with_capacity(end);
        let mut done = self.already_masked;
        for value in self.values_starting_before(end) {
            if value.start >= done {
                released.extend_from_slice(&self.held[done..value.start]);
                released.extend_from_slice(MARK);
            }
            done = done.max(value.end);
        }
        released.extend_from_slice(&self.held[done.min(end)..end]);
        self.already_masked = done.saturating_sub(end);
        self.held.drain(..end);
        released
    }

    /// The places of hidden values in `held`, in the order of their starts.
    fn values_starting_before(&self, end: usize) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for finder in self.mask.finders.iter() {
            let starts = finder
                .find_iter(&self.held)
                .take_while(|&start| start < end);
            places.extend(starts.map(|start| start..start + finder.needle().len()));
        }
        places.sort_by_key(|place| place.start);
        places
    }
}

/// The length of the longest ending of `bytes` that is a start of `value`, short of all of it.
fn unfinished_length(bytes: &[u8], value: &[u8]) -> usize {
    let longest = (value.len() - 1).min(bytes.len());
    (1..=longest)
        .rev()
        .find(|&length| bytes.ends_with(&value[..length]))
        .unwrap_or(0)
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
