//! What has been released, and so must not change: the help, the hub's OpenAPI documents, the
//! shape of each `--json` output, and the library's public items.
//!
//! A snapshot here may gain lines when a feature is added. A line that goes or changes breaks
//! somebody's script.

mod help;
mod json_shapes;
mod library;
mod openapi;

/// Compares `text` with `snapshots/FOLDER/NAME.snap`.
fn assert_unchanged(folder: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(format!("snapshots/{folder}"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}
