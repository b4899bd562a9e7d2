//! Seeds that follow from other values.

use sha2::{Digest, Sha256};

/// A number below 2^53 that follows from `parts`, and does not give them away.
pub fn derived(parts: &[&[u8]]) -> u64 {
    let digest = parts
        .iter()
        .fold(Sha256::new(), Digest::chain_update)
        .finalize();
    digest[..8]
        .iter()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
        >> 11
}
