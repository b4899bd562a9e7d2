//! Fuzzes the parser that the variable TARGET names.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("TARGET").unwrap_or_default();
    sandlot::fuzz::TARGETS
        .iter()
        .find(|(name, _)| *name == wanted)
        .expect("a known TARGET")
        .1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
