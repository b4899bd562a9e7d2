//! A hub's answers as tables and as lines of facts.

use std::io::Write;
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use sandlot_base::error::Result;
use sandlot_base::text::{list, printable};
use sandlot_io::files;
use serde_json::Value;

use super::Common;
use crate::cli::{Exit, terminal};

/// Headings, each with the JSON pointers to what stands under it. Several are joined with `:`.
pub type Columns = &'static [(&'static str, &'static [&'static str])];

/// A value as one cell.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
        Value::Number(number) if number.is_f64() => {
            ((number.as_f64().unwrap_or_default() * 1e3).round() / 1e3 + 0.0).to_string()
        }
        Value::Array(items) => list(
            items
                .iter()
                .map(|item| text(item.get("label").unwrap_or(item))),
        ),
        Value::Object(fields) => list(
            fields
                .iter()
                .map(|(name, value)| format!("{name}={}", text(value))),
        ),
        number => number.to_string(),
    }
}

fn cell(row: &Value, pointers: &[&str]) -> String {
    let part = |pointer: &&str| {
        let value = row.pointer(pointer)?;
        // A policy's version is a number, and is written as in `mine:v3`.
        let mark = if pointer.ends_with("version") && value.is_u64() && pointers.len() > 1 {
            "v"
        } else {
            ""
        };
        Some(format!("{mark}{}", text(value)))
    };
    Vec::from_iter(pointers.iter().filter_map(part)).join(":")
}

/// A column that is empty in every row is left out.
pub fn table(rows: &Value, columns: Columns) {
    let rows = rows.as_array().map_or(&[][..], Vec::as_slice);
    if rows.is_empty() {
        return terminal::talk(&terminal::note("there are none"));
    }
    let used: Vec<_> = columns
        .iter()
        .filter(|(_, at)| rows.iter().any(|row| !cell(row, at).is_empty()))
        .collect();
    let mut cells = vec![
        used.iter()
            .map(|(heading, _)| heading.to_string())
            .collect::<Vec<_>>(),
    ];
    cells.extend(
        rows.iter()
            .map(|row| used.iter().map(|(_, at)| cell(row, at)).collect()),
    );
    let is_of_figures = |&column: &usize| {
        rows.iter()
            .any(|row| row.pointer(used[column].1[0]).is_some_and(Value::is_number))
    };
    terminal::data(&terminal::table(
        &cells,
        &Vec::from_iter((0..used.len()).filter(is_of_figures)),
    ));
}

/// A line for each column that has something.
pub fn facts(record: &Value, columns: Columns) {
    for (label, pointers) in columns {
        for line in cell(record, pointers).lines() {
            terminal::verbatim(&format!("{label}: {}\n", printable(line)));
        }
    }
}

impl Common {
    /// Prints the JSON if that was asked for, and otherwise calls `show`.
    pub(super) fn print(&self, answer: &Value, show: impl FnOnce()) -> Result<Exit> {
        if self.json {
            terminal::json(answer);
        } else {
            show();
        }
        Ok(Exit::Success)
    }

    pub(super) fn record(&self, record: &Value, columns: Columns) -> Result<Exit> {
        self.print(record, || facts(record, columns))
    }

    pub(super) fn rows(&self, rows: &Value, columns: Columns) -> Result<Exit> {
        self.print(rows, || table(rows, columns))
    }

    pub(super) fn page(&self, page: &Value, columns: Columns) -> Result<Exit> {
        self.print(page, || {
            table(&page["entries"], columns);
            if let Some(cursor) = page["next_cursor"].as_str() {
                terminal::talk(&terminal::note(&format!(
                    "there are more: --cursor {cursor}"
                )));
            }
        })
    }
}

/// Writes a file to `output`, or else to stdout: as it is into a pipe, and as harmless text to a terminal.
pub fn deliver(content: &[u8], output: Option<&Path>) -> Result<Exit> {
    match output {
        Some(path) => {
            files::create_dir(&files::absolute(path)?.with_file_name(""))?;
            files::write_atomic(path, content)?;
            terminal::talk(&terminal::line(
                terminal::GREEN,
                "Saved",
                &path.to_string_lossy(),
            ));
        }
        None if std::io::IsTerminal::is_terminal(&std::io::stdout()) => {
            let text = String::from_utf8_lossy(content);
            terminal::verbatim(&String::from_iter(
                text.lines().map(|line| format!("{}\n", printable(line))),
            ));
        }
        None => drop(std::io::stdout().write_all(content)),
    }
    Ok(Exit::Success)
}

pub fn episode_bar(episodes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {human_pos}/{human_len} episodes{msg}");
    ProgressBar::new(episodes).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
