//! Values that must differ from run to run: tokens, ids and seeds that nobody chose.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sandlot_base::error::{Error, Result};
use sandlot_base::text::hex;

/// Bytes from the system's secure generator, fit for keys.
pub fn bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::machine("the system gives no random numbers").cause(error))?;
    Ok(bytes)
}

/// A secret of 128 bits, as 22 characters that are safe in a URL.
pub fn token() -> Result<String> {
    Ok(URL_SAFE_NO_PAD.encode(bytes::<16>()?))
}

/// Sixteen hex digits, for naming things apart. Too short for a secret.
pub fn id() -> Result<String> {
    Ok(hex(&bytes::<8>()?))
}

/// A seed below 2^53, so that every JSON reader keeps it exact.
pub fn seed() -> Result<u64> {
    Ok(u64::from_le_bytes(bytes()?) >> 11)
}

/// A version 4 UUID, with hyphens.
pub fn uuid() -> Result<String> {
    let mut bytes = bytes::<16>()?;
    // These bits hold the version and the variant.
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
    Ok(groups.join("-"))
}
