//! Keys that open one thing for a while with no token, for browsers and for `coworld`'s downloads.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_run::store::Store;
use serde::Serialize;
use sha2::Sha256;

use crate::web::{Answer, Problem};

const DAY: Duration = Duration::from_secs(24 * 3600);
const MAC_BYTES: usize = 16;

/// What a key opens.
#[derive(Clone, Copy, Serialize)]
pub enum Link<'a> {
    /// One file of an episode, by its name.
    File(i64, &'a str),
    /// The page that shows an episode's replay.
    Watch(i64),
    /// The files of a game's viewer.
    Viewer(&'a str),
    GamePage(&'a str),
    JobPage(i64),
    /// An uploaded image, for the cluster that plays it.
    Image(&'a str),
}

pub struct Links {
    mac: Hmac<Sha256>,
}

impl Link<'_> {
    /// In seconds since 1970. It moves once a day, so that a link stays the same meanwhile.
    fn expiry(self, now: Duration) -> u64 {
        let days = match self {
            Self::GamePage(_) | Self::JobPage(_) => 30,
            _ => 1,
        };
        (now.as_secs() / DAY.as_secs() + 1 + days) * DAY.as_secs()
    }

    /// An expiry in hex, and the signature. It can be part of an image's name.
    fn key(self, links: &Links, expiry: u64) -> String {
        let signed = links
            .mac
            .clone()
            .chain_update(json::compact(&(expiry, self)));
        format!(
            "{expiry:x}-{}",
            text::hex(&signed.finalize().into_bytes()[..MAC_BYTES])
        )
    }
}

fn now() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}

impl Links {
    pub fn of(store: &Store) -> Result<Self> {
        let key: Option<String> = store.one("SELECT key FROM link_key", [])?;
        let mac = key.and_then(|key| Hmac::new_from_slice(key.as_bytes()).ok());
        Ok(Self {
            mac: mac.ok_or_else(|| Error::machine("the store has no key for links"))?,
        })
    }

    pub fn key(&self, link: Link) -> String {
        link.key(self, link.expiry(now()))
    }

    pub fn opens(&self, link: Link, key: Option<&str>) -> bool {
        key.is_some_and(|key| self.opens_at(now(), link, key))
    }

    pub fn require(&self, link: Link, key: Option<&str>) -> Answer<()> {
        let refusal = || Problem::new(403, "this link is wrong, or has expired; ask for a new one");
        self.opens(link, key).then_some(()).ok_or_else(refusal)
    }

    fn opens_at(&self, now: Duration, link: Link, key: &str) -> bool {
        let expiry = key
            .split_once('-')
            .and_then(|(hex, _)| u64::from_str_radix(hex, 16).ok());
        // Digests are compared, so that the time taken tells nothing of the right key.
        let digest = |key: &str| text::sha256_hex(key.as_bytes());
        expiry.is_some_and(|expiry| {
            expiry > now.as_secs() && digest(&link.key(self, expiry)) == digest(key)
        })
    }

    /// The same for as long as the store lives, and no secret.
    pub fn hub_id(&self) -> String {
        text::hex(
            &self
                .mac
                .clone()
                .chain_update("the hub's id")
                .finalize()
                .into_bytes()[..8],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_opens_one_thing_on_one_hub_until_it_expires() {
        let [hub, other] = [b"a", b"b"].map(|key| Links {
            mac: Hmac::new_from_slice(key).unwrap(),
        });
        let (link, made) = (Link::File(7, "replay"), DAY * 100 + DAY / 2);
        let key = link.key(&hub, link.expiry(made));
        assert!(hub.opens_at(made + DAY, link, &key));
        assert!(!hub.opens_at(made + DAY * 2, link, &key));
        assert!(!other.opens_at(made, link, &key));
        for wrong in [
            Link::File(8, "replay"),
            Link::File(7, "results.json"),
            Link::Watch(7),
        ] {
            assert!(!hub.opens_at(made, wrong, &key));
        }
        assert!(!hub.opens_at(made, link, &format!("f{key}")));
    }
}
