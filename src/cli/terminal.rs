//! The only place that writes to the terminal. Data goes to stdout, talk to stderr.

use std::borrow::Cow;
use std::io::Write as _;
use std::os::fd::AsFd;

use anstyle::{AnsiColor, Style};
use sandlot_base::error::Error;
use sandlot_base::text::{printable, without_logins};

use super::wrapping::wrap;

pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default().bold();
pub const DIM: Style = Style::new().dimmed();

/// Between the columns of a table.
const GAP: &str = "  ";

// A reader that has left, as `head` does, is no reason to fail, so write errors are dropped.

/// `text` must be made of [`line`]s or be otherwise safe to show.
pub fn talk(text: &str) {
    let _ = anstream::stderr()
        .lock()
        .write_all(fitted(text, std::io::stderr()).as_bytes());
}

pub fn data(text: &str) {
    verbatim(&fitted(text, std::io::stdout()));
}

/// Data whose lines must stay as they are, also on a terminal.
pub fn verbatim(text: &str) {
    let _ = anstream::stdout().lock().write_all(text.as_bytes());
}

/// A terminal would break a long line inside a word. A pipe or a file gets whole lines.
fn fitted(text: &str, stream: impl AsFd) -> Cow<'_, str> {
    columns_of(stream).map_or(text.into(), |columns| wrap(text, columns).into())
}

/// The width of a stream that is a terminal.
fn columns_of(stream: impl AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

pub fn json(value: &impl serde::Serialize) {
    let _ = std::io::stdout()
        .lock()
        .write_all(sandlot_base::json::pretty(value).as_bytes());
}

pub fn json_line(value: &impl serde::Serialize) {
    let _ = writeln!(
        std::io::stdout().lock(),
        "{}",
        sandlot_base::json::compact(value)
    );
}

/// Only for someone at a terminal. If there is no browser, the printed address will do.
pub fn open_in_browser(address: &str) {
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        let _ = open::that_detached(address);
    }
}

/// A styled label, and text that may be anyone's.
pub fn line(style: Style, label: &str, text: &str) -> String {
    format!(
        "{style}{label}{style:#} {}\n",
        printable(&without_logins(text))
    )
}

pub fn note(text: &str) -> String {
    line(DIM, "note:", text)
}

pub fn warning(text: &str) -> String {
    line(YELLOW, "warning:", text)
}

pub fn causes(causes: &[String]) -> String {
    causes
        .iter()
        .map(|cause| line(DIM, "  cause:", cause))
        .collect()
}

pub fn hint(hint: Option<&String>) -> String {
    hint.map(|hint| line(CYAN, "hint:", hint))
        .unwrap_or_default()
}

pub fn error(error: &Error) -> String {
    line(RED, "error:", &error.message) + &causes(&error.causes) + &hint(error.hint.as_ref())
}

/// Rows in aligned columns, the first being the header. `right` lists the columns of figures.
pub fn table(rows: &[Vec<String>], right: &[usize]) -> String {
    table_within(
        columns_of(std::io::stdout()).unwrap_or(usize::MAX),
        rows,
        right,
    )
}

/// The columns that pass `room` go into further tables, each of which repeats the first column.
fn table_within(room: usize, rows: &[Vec<String>], right: &[usize]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| printable(&row[column]).chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut parts: Vec<Vec<usize>> = Vec::new();
    for (column, width) in widths.iter().enumerate() {
        let used = |part: &[usize]| {
            part.iter()
                .map(|&other| widths[other] + GAP.len())
                .sum::<usize>()
        };
        match parts.last_mut() {
            Some(part) if part.len() == 1 || used(part) + width <= room => part.push(column),
            Some(_) => parts.push(vec![0, column]),
            None => parts.push(vec![0]),
        }
    }
    let line = |part: &[usize], index: usize| {
        let cells = part.iter().map(|&column| {
            let (cell, width) = (printable(&rows[index][column]), widths[column]);
            if right.contains(&column) {
                format!("{cell:>width$}")
            } else {
                format!("{cell:<width$}")
            }
        });
        let style = if index == 0 { DIM } else { Style::new() };
        format!(
            "{style}{}{style:#}\n",
            cells.collect::<Vec<_>>().join(GAP).trim_end()
        )
    };
    let tables = parts
        .iter()
        .map(|part| (0..rows.len()).map(|index| line(part, index)).collect());
    tables.collect::<Vec<String>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_is_too_wide_goes_on_below() {
        let rows = [
            ["side", "player", "wins", "reply"],
            ["A", "cmd:python3 bot.py", "7", "3 ms"],
        ];
        let table = table_within(30, &rows.map(|row| row.map(str::to_owned).to_vec()), &[2]);
        insta::assert_snapshot!(anstream::adapter::strip_str(&table), @r"
        side  player              wins
        A     cmd:python3 bot.py     7

        side  reply
        A     3 ms
        ");
    }
}
