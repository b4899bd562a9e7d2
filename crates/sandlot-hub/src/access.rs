//! Who may see what. Every route that shows a game, a job or an episode's file asks here.

use crate::accounts::{Account, Caller};
use crate::web::{Answer, Problem};

/// Who something is for. An owner of `None` is the hub itself.
#[derive(Clone, Copy)]
pub enum Audience {
    /// Also those with no token: a public game, and all of a league.
    Everyone,
    /// Whoever has a token: a request that is not private, and a game's log.
    Users,
    /// A private game or request, a certification's findings, and the right to stop or remove.
    OwnerAndOperator(Option<i64>),
    /// A seat's log, artifact and calls to models, and a game's secrets.
    Owner(Option<i64>),
}

impl Audience {
    pub fn includes(self, account: Option<&Account>) -> bool {
        match (self, account) {
            (Self::Everyone, _) => true,
            (_, None) => false,
            (Self::Users, Some(_)) => true,
            (Self::OwnerAndOperator(owner), Some(it)) => it.is_operator || owner == Some(it.id),
            (Self::Owner(owner), Some(it)) => owner == Some(it.id),
        }
    }
}

/// Something that not everyone may know of.
pub trait Guarded {
    /// What it is called in "there is no such …".
    const NOUN: &str;

    fn audience(&self) -> Audience;
}

impl Caller {
    pub(crate) fn is_in(&self, audience: Audience) -> bool {
        audience.includes(self.0.as_ref())
    }

    /// What is hidden gets the same answer as what does not exist, so that guessing tells nothing.
    pub(crate) fn sees<T: Guarded>(&self, found: Option<T>) -> Answer<T> {
        let visible = found.filter(|it| self.is_in(it.audience()));
        visible.ok_or_else(|| Problem::unknown(T::NOUN))
    }

    /// For a part of something that the caller sees, or an act on it.
    pub(crate) fn must_be_in(&self, audience: Audience, what: &str) -> Answer<()> {
        match (self.is_in(audience), &self.0) {
            (true, _) => Ok(()),
            (false, None) => Err(Problem::unauthorized(
                "send your token as `Authorization: Bearer TOKEN`",
            )),
            (false, Some(_)) => Err(Problem::new(403, format!("only its owner may {what}"))),
        }
    }
}
