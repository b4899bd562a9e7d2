//! A game's secrets. They belong to its name, and so to all of its versions. No route gives a value.

use axum::extract::Path;
use sandlot_base::json;
use sandlot_run::store::{PolicyName, Store};
use serde_json::Value;

use super::tables::Secret;
use super::{Game, tables};
use crate::Hub;
use crate::access::Audience;
use crate::accounts::{Account, Caller, User};
use crate::web::{Answer, Json, Problem, Raw};

const MOST_SECRETS: usize = 64;

fn own_game(store: &Store, user: &Account, id_or_name: &str) -> Answer<Game> {
    let caller = Caller(Some(user.clone()));
    let game = caller.sees(tables::find(store, id_or_name)?)?;
    caller.must_be_in(Audience::Owner(game.owner), "see or change its secrets")?;
    Ok(game)
}

fn for_coworld(game: &Game, user: &Account, secret: &Secret) -> Value {
    let mut shown = json::value(secret);
    shown["coworld_id"] = game.id.clone().into();
    shown["coworld_name"] = game.name.clone().into();
    shown["owner_user_id"] = user.name.clone().into();
    shown
}

fn named(store: &Store, game: &Game, user: &Account, name: &str) -> Answer<Json<Value>> {
    let secret = tables::secrets(store, &game.name)?
        .into_iter()
        .find(|it| it.secret_name == name);
    Ok(Json(for_coworld(
        game,
        user,
        &secret.ok_or_else(|| Problem::unknown("secret"))?,
    )))
}

pub async fn list(
    hub: Hub,
    User(user): User,
    Path(game): Path<String>,
) -> Answer<Json<Vec<Value>>> {
    hub.read(move |store| {
        let game = own_game(store, &user, &game)?;
        let secrets = tables::secrets(store, &game.name)?;
        Ok(Json(
            secrets
                .iter()
                .map(|secret| for_coworld(&game, &user, secret))
                .collect(),
        ))
    })
    .await
}

pub async fn put(
    hub: Hub,
    User(user): User,
    Path((game, name)): Path<(String, String)>,
    body: Raw,
) -> Answer<Json<Value>> {
    // What stands in the place of a name may be the secret itself, so it is not quoted.
    PolicyName::check(&name).map_err(|_| {
        Problem::invalid("a secret's name has up to 64 letters, digits, `.`, `_` and `-`")
    })?;
    let value = body.whole().await?;
    hub.write(move |store| {
        let game = own_game(store, &user, &game)?;
        store.seal_for_game(&game.name, &name, &value)?;
        // This error undoes the change.
        if tables::secrets(store, &game.name)?.len() > MOST_SECRETS {
            return Err(Problem::new(
                409,
                format!("a game may have {MOST_SECRETS} secrets"),
            ));
        }
        named(store, &game, &user, &name)
    })
    .await
}

pub async fn remove(
    hub: Hub,
    User(user): User,
    Path((game, name)): Path<(String, String)>,
) -> Answer<Json<Value>> {
    hub.write(move |store| {
        let game = own_game(store, &user, &game)?;
        let removed = named(store, &game, &user, &name)?;
        tables::remove_secret(store, &game.name, &name)?;
        Ok(removed)
    })
    .await
}
