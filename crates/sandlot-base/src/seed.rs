//! Seeds that follow from other values.

use sha2::{Digest, Sha256};

/// A number that follows from `parts` and does not give them away. It is below 2^53, so that every
/// JSON reader keeps it exact.
///
/// Recorded episodes depend on these numbers, so the arithmetic must never change.
pub fn derived(parts: &[&[u8]]) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
    }
    let mut first_bytes = [0; 8];
    first_bytes.copy_from_slice(&hasher.finalize()[..8]);
    u64::from_be_bytes(first_bytes) >> 11
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_seed_is_the_first_53_bits_of_the_sha256_of_its_parts() {
        assert_eq!(super::derived(&[b"a", b"bc"]), 0xba78_16bf_8f01_cfea >> 11);
    }
}
