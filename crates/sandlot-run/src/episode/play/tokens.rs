//! Whether a game keeps each slot for the holder of that slot's token.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use sandlot_core::Slot;
use tokio::time::timeout;

use super::probes;
use super::probes::Socket;

/// How long the slots listen for their first message, once every one has joined.
const FIRST_MESSAGE: Duration = Duration::from_secs(2);
/// The advice for a game that gives a token away.
pub const LEAVE_TOKENS_OUT: &str = "leave `tokens` out of whatever the game shows";

/// What is wrong, in words. Afterwards the game is good for nothing else.
pub async fn flaws(address: SocketAddr, tokens: &[String], has_asks: bool) -> Vec<String> {
    let page = probes::content(address, "/client/global").await;
    let on_the_page = token_in(&page, tokens, None)
        .map(|slot| format!("/client/global holds the token of slot {slot}; {LEAVE_TOKENS_OUT}"));
    let mut flaws = intrusions(address, tokens).await;
    if flaws.is_empty() {
        flaws.extend(token_sent_to_a_rival(address, tokens, has_asks).await);
    }
    flaws.extend(on_the_page);
    flaws
}

/// The first slot, other than `own`, whose token stands in `content`.
pub fn token_in(content: &[u8], tokens: &[String], own: Option<Slot>) -> Option<Slot> {
    let is_there = |slot: Slot| memchr::memmem::find(content, tokens[slot].as_bytes()).is_some();
    (0..tokens.len()).find(|&slot| Some(slot) != own && is_there(slot))
}

/// The probes of every episode try only one wrong token, and only on slot 0.
async fn intrusions(address: SocketAddr, tokens: &[String]) -> Vec<String> {
    let last = tokens.len().saturating_sub(1);
    let mut attempts = vec![
        ("no token", format!("player?slot={last}")),
        ("an empty token", probes::player_query(last, "")),
        ("a wrong token", probes::player_query(last, &"A".repeat(22))),
    ];
    if let [first, _, ..] = tokens {
        attempts.push(("the token of slot 0", probes::player_query(last, first)));
    }
    let try_to_join = async |(what, query): &(&str, String)| {
        let got_in = probes::gets_in(address, query).await;
        got_in.then(|| {
            format!("/player lets {what} into slot {last}; it must refuse with 401 or 403")
        })
    };
    join_all(attempts.iter().map(try_to_join))
        .await
        .into_iter()
        .flatten()
        .collect()
}

async fn token_sent_to_a_rival(
    address: SocketAddr,
    tokens: &[String],
    has_asks: bool,
) -> Option<String> {
    let join = async |(slot, token): (Slot, &String)| {
        probes::open(address, &probes::player_query(slot, token))
            .await
            .ok()
    };
    let mut sockets = join_all(tokens.iter().enumerate().map(join)).await;
    let listen = async |(slot, socket): (Slot, &mut Option<Socket>)| {
        let heard = timeout(FIRST_MESSAGE, probes::next_data(socket.as_mut()?))
            .await
            .ok()??;
        // Another slot may be asked only after this one, whose asks fall back once it has left.
        if let Some(socket) = socket.take_if(|_| has_asks) {
            probes::hang_up(socket);
        }
        let other = token_in(&heard.into_data(), tokens, Some(slot))?;
        Some(format!(
            "slot {slot} is sent the token of slot {other}; {LEAVE_TOKENS_OUT}"
        ))
    };
    join_all(sockets.iter_mut().enumerate().map(listen))
        .await
        .into_iter()
        .flatten()
        .next()
}
