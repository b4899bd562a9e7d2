//! Things that wait for their owner's next call, under a random name, and not for long.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_io::random;
use tokio::time::Instant;

use crate::lock;

/// Counted from a ticket's last use.
const LIFETIME: Duration = Duration::from_secs(3600);
/// One more replaces the owner's oldest.
const MOST_FOR_ONE_OWNER: usize = 64;

pub struct Tickets<T>(Mutex<HashMap<String, Ticket<T>>>);

struct Ticket<T> {
    owner: i64,
    expires: Instant,
    value: T,
}

impl<T> Default for Tickets<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Tickets<T> {
    pub fn issue(&self, owner: i64, value: T) -> Result<String> {
        let (name, now, mut tickets) = (
            text::hex(&random::bytes::<18>()?),
            Instant::now(),
            lock(&self.0),
        );
        tickets.retain(|_, ticket| ticket.expires > now);
        let own: Vec<_> = tickets
            .iter()
            .filter(|(_, ticket)| ticket.owner == owner)
            .collect();
        let oldest = own
            .iter()
            .min_by_key(|(_, ticket)| ticket.expires)
            .map(|(name, _)| name.to_string());
        if let Some(oldest) = oldest.filter(|_| own.len() >= MOST_FOR_ONE_OWNER) {
            tickets.remove(&oldest);
        }
        tickets.insert(
            name.clone(),
            Ticket {
                owner,
                expires: now + LIFETIME,
                value,
            },
        );
        Ok(name)
    }

    /// Uses a ticket without using it up.
    pub fn with<R>(&self, name: &str, work: impl FnOnce(i64, &mut T) -> R) -> Option<R> {
        let mut tickets = lock(&self.0);
        let ticket = tickets
            .get_mut(name)
            .filter(|ticket| ticket.expires > Instant::now())?;
        ticket.expires = Instant::now() + LIFETIME;
        Some(work(ticket.owner, &mut ticket.value))
    }

    /// Uses a ticket up, if it is `owner`'s or, with `None`, anyone's. Gives its owner too.
    pub fn take(&self, name: &str, owner: Option<i64>) -> Option<(i64, T)> {
        let mut tickets = lock(&self.0);
        tickets
            .get(name)
            .filter(|ticket| owner.is_none_or(|owner| owner == ticket.owner))?;
        tickets
            .remove(name)
            .filter(|ticket| ticket.expires > Instant::now())
            .map(|ticket| (ticket.owner, ticket.value))
    }

    /// The name of one of `owner`'s that fits.
    pub fn find(&self, owner: i64, fits: impl Fn(&T) -> bool) -> Option<String> {
        let tickets = lock(&self.0);
        tickets
            .iter()
            .find(|(_, ticket)| ticket.owner == owner && fits(&ticket.value))
            .map(|(name, _)| name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_ticket_is_its_owners_once_and_for_a_while() {
        let tickets = Tickets::default();
        let [first, second] = [1, 2].map(|value| tickets.issue(7, value).unwrap());
        assert_eq!(
            [Some(8), Some(7), Some(7)].map(|owner| tickets.take(&first, owner)),
            [None, Some((7, 1)), None]
        );
        tokio::time::advance(LIFETIME).await;
        assert_eq!(
            (
                tickets.with(&second, |_, _| ()),
                tickets.take(&second, None)
            ),
            (None, None)
        );
        (0..100).for_each(|value| drop(tickets.issue(7, value)));
        assert_eq!(lock(&tickets.0).len(), MOST_FOR_ONE_OWNER);
    }
}
