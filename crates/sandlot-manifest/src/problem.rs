//! What is wrong with a document, and where.

use sandlot_base::error::{Error, Result};
use sandlot_base::json::JsonPath;
use sandlot_base::text;

/// Finding a line means reading the file again, so a broken giant must not yield thousands.
const MOST_KEPT: usize = 100;
const MOST_IN_AN_ERROR: usize = 10;

/// One thing that is wrong in a document.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Where it is.
    pub path: JsonPath,
    /// What it is.
    pub message: String,
}

/// All that is wrong in a document. Only the first are kept, so that there is a limit to them.
#[derive(Debug, Default)]
pub struct Problems {
    /// The first, in the order in which they were found.
    pub kept: Vec<Problem>,
    /// How many there are in all.
    pub total: usize,
}

impl Problems {
    /// Notes one more.
    pub fn add(&mut self, path: JsonPath, message: impl Into<String>) {
        self.total += 1;
        if !self.is_full() {
            self.kept.push(Problem {
                path,
                message: message.into(),
            });
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.kept.len() >= MOST_KEPT
    }

    /// The first few, for a value that stands in no file.
    pub fn lines(&self) -> Vec<String> {
        let shown = self.kept.iter().take(MOST_IN_AN_ERROR);
        shown
            .map(|Problem { path, message }| format!("{path}: {message}"))
            .collect()
    }

    /// An error that lists the problems by their lines in `source`, if there are any.
    pub fn into_result(self, name: &str, source: &str, what: &str) -> Result<()> {
        if self.total == 0 {
            return Ok(());
        }
        let shown = self
            .kept
            .iter()
            .take(MOST_IN_AN_ERROR)
            .map(|Problem { path, message }| {
                format!("{name}:{}: {path}: {message}", path.line_in(source))
            });
        let more = self
            .total
            .checked_sub(MOST_IN_AN_ERROR)
            .filter(|&more| more > 0);
        Err(Error::input(format!("{name} is not a valid {what}"))
            .causes(shown)
            .causes(more.map(|more| format!("and {}", text::count(more, "more problem")))))
    }
}
