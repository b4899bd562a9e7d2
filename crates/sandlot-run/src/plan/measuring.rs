//! What a plan measures in each episode besides its result.

use std::time::Duration;

use serde_json::Value;

use super::Plan;
use super::choice::Choice;
use crate::episode::{Control, Source};
use crate::profile::OwnCommand;

const WAIT_WITHOUT_A_WORD: Duration = Duration::from_secs(3);

impl Plan {
    /// The field of the results that each record comes with.
    pub fn metric(&self) -> Option<&str> {
        self.spec.metric.as_deref()
    }

    /// By slot, the name of the game's own policy that plays there.
    pub(crate) fn own_policies(&self) -> Vec<Option<String>> {
        self.seats.iter().map(|it| it.own_policy.clone()).collect()
    }
}

/// The name of the policy, if the game's own image plays it. Any other image could do anything under
/// that name.
pub fn own_policy(source: &Source, choice: &Choice) -> Option<String> {
    let Choice::Declared(runnable) = choice else {
        return None;
    };
    let name = match source.profile.is_on_the_sdk {
        true => runnable.run.last()?,
        false => OwnCommand::policy_of(runnable)?,
    };
    (runnable.image == source.manifest.game.runnable.image).then(|| name.to_owned())
}

/// Has a bundled game work out its value function now, so that no episode waits for that.
pub async fn prepare(source: &Source, config: &Value, control: &Control) {
    let Some(game) = source.profile.bundled else {
        return;
    };
    let config = config.clone();
    let mut solving = tokio::task::spawn_blocking(move || game.rules.prepare_to_evaluate(config));
    if tokio::time::timeout(WAIT_WITHOUT_A_WORD, &mut solving)
        .await
        .is_err()
    {
        control
            .note("solving the game for this config, which is needed once; --plain does without");
        control.stop.run_until_cancelled(solving).await;
    }
}
