//! Who is calling, as arguments that a handler can take.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::{Account, AccountKind};
use crate::web::{Answer, Described, Operation, Problem, bearer};
use crate::{Feature, Hub};

async fn authenticate(hub: &Hub, kind: AccountKind, token: &str) -> Answer<Account> {
    let given = token.to_owned();
    let account = hub
        .read(move |store| Ok(Account::with_token(store, kind, &given)?))
        .await?;
    let account =
        account.ok_or_else(|| Problem::unauthorized("this token is unknown, or was revoked"))?;
    hub.guard.vouch_for(token);
    Ok(account)
}

macro_rules! caller {
    ($(#[$doc:meta])* $name:ident, $kind:ident) => {
        $(#[$doc])*
        pub struct $name(
            /// The account that the request's token belongs to.
            pub Account,
        );

        impl Described for $name {
            fn describe(operation: &mut Operation) {
                operation.needs_a_token();
            }
        }

        impl<S: Send + Sync> FromRequestParts<Feature<S>> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, feature: &Feature<S>) -> Answer<Self> {
                let token = bearer(&parts.headers).ok_or_else(|| {
                    Problem::unauthorized("send your token as `Authorization: Bearer TOKEN`")
                })?;
                authenticate(&feature.hub, AccountKind::$kind, token).await.map(Self)
            }
        }
    };
}

caller!(
    /// Someone who uploads policies.
    User,
    User
);
caller!(
    /// An agent of the AT-BAT arena.
    AtBatAgent,
    AtBat
);
caller!(
    /// An agent in Bot Arena's lobby.
    BotArenaAgent,
    BotArena
);

/// A user, or with `None` someone who sent no token.
#[derive(Clone)]
pub(crate) struct Caller(pub Option<Account>);

impl From<User> for Caller {
    fn from(User(account): User) -> Self {
        Self(Some(account))
    }
}

impl Described for Caller {}

impl<S: Send + Sync> FromRequestParts<Feature<S>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, feature: &Feature<S>) -> Answer<Self> {
        if bearer(&parts.headers).is_none() {
            return Ok(Self(None));
        }
        User::from_request_parts(parts, feature)
            .await
            .map(Self::from)
    }
}
