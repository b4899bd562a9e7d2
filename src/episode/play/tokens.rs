//! Whether a game keeps each slot for the holder of that slot's token.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::probes;

/// How long a slot listens for its first message once every slot has joined.
const FIRST_MESSAGE: Duration = Duration::from_secs(2);

/// What is wrong, in words. Afterwards the game is good for nothing else.
pub async fn flaws(address: SocketAddr, tokens: &[String]) -> Vec<String> {
    let last = tokens.len().saturating_sub(1);
    let mut attempts = vec![
        ("no token", format!("player?slot={last}")),
        ("an empty token", probes::player_query(last, "")),
        ("a wrong token", probes::player_query(last, "bad")),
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
    let flaws: Vec<_> =
        join_all(attempts.iter().map(try_to_join)).await.into_iter().flatten().collect();
    if !flaws.is_empty() {
        return flaws;
    }
    let join = async |(slot, token): (usize, &String)| {
        probes::open(address, &probes::player_query(slot, token)).await.ok()
    };
    let mut sockets = join_all(tokens.iter().enumerate().map(join)).await;
    let listen = async |(slot, socket): (usize, &mut Option<probes::Socket>)| {
        let heard =
            timeout(FIRST_MESSAGE, probes::next_data(socket.as_mut()?)).await.ok()??.into_data();
        let is_in = |token: &String| memchr::memmem::find(&heard, token.as_bytes()).is_some();
        let other = (0..tokens.len()).find(|&other| other != slot && is_in(&tokens[other]))?;
        Some(format!(
            "slot {slot} is sent the token of slot {other}; leave `tokens` out of whatever the game shows"
        ))
    };
    join_all(sockets.iter_mut().enumerate().map(listen))
        .await
        .into_iter()
        .flatten()
        .take(1)
        .collect()
}
