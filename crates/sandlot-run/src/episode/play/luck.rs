//! How the runner learns the luck of an episode whose game is a program.
//!
//! A game on the SDK reports it. A bundled game would have to solve itself in each container to do
//! that, so the runner works it out from the replay.

use sandlot_base::json;
use sandlot_core::referee::report::LUCK_VARIABLE;

use crate::plan::Plan;

/// No sum of changes to a chance comes near this, and a larger one could overflow a variance.
const LARGEST: f64 = 1e6;

pub fn is_credible(luck: f64) -> bool {
    luck.abs() <= LARGEST
}

/// The variable that has a game on the SDK report it.
pub fn variable(plan: &Plan) -> Option<(String, String)> {
    let is_asked = plan.options.measures_luck && plan.source.profile.is_on_the_sdk;
    is_asked.then(|| {
        (
            LUCK_VARIABLE.to_owned(),
            json::compact(&plan.own_policies()),
        )
    })
}

/// `replay` is called only if it is needed.
pub async fn from_the_replay(plan: &Plan, replay: impl FnOnce() -> Option<Vec<u8>>) -> Option<f64> {
    let game = plan.source.profile.bundled;
    let game = game.filter(|_| plan.options.measures_luck)?;
    let (replay, policies) = (replay()?, plan.own_policies());
    let measure = move || {
        let replay = serde_json::from_slice(&replay).ok()?;
        game.rules.luck(&replay, &policies).ok()?
    };
    tokio::task::spawn_blocking(measure).await.ok()?
}
