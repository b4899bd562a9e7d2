//! What a pod's status means to a batch.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// By name. One that is being deleted is no longer among them.
pub type Pods = BTreeMap<String, PodState>;

/// What matters of one pod's status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodState {
    /// All of its containers run, and for the first time.
    pub is_ready: bool,
    /// The containers that have died, and whether each ran out of memory.
    pub dead: BTreeMap<String, bool>,
    /// What keeps it from starting.
    pub obstacle: Option<Obstacle>,
}

/// What keeps a pod from starting, in the cluster's words.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// No node will take it, for this reason.
    Unschedulable(String),
    /// An image cannot be pulled.
    Unpullable {
        /// The container that needs it.
        container: String,
        /// What the cluster says.
        why: String,
    },
    /// A container cannot be started.
    Unstartable {
        /// Its name.
        container: String,
        /// What the cluster says.
        why: String,
    },
}

impl PodState {
    /// `None` for a pod that has ended, was evicted or is being deleted.
    pub(super) fn of(pod: &Pod) -> Option<Self> {
        let status = pod.status.as_ref()?;
        let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        if has_ended || pod.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let containers = status.container_statuses.as_deref().unwrap_or_default();
        let dead: BTreeMap<_, _> = containers.iter().filter_map(death).collect();
        let runs = |container: &ContainerStatus| {
            container
                .state
                .as_ref()
                .is_some_and(|state| state.running.is_some())
        };
        let unschedulable = status.conditions.iter().flatten().find_map(|condition| {
            (condition.type_ == "PodScheduled" && condition.status == "False")
                .then(|| Obstacle::Unschedulable(condition.message.clone().unwrap_or_default()))
        });
        let mut all = status
            .init_container_statuses
            .iter()
            .flatten()
            .chain(containers);
        Some(Self {
            is_ready: !containers.is_empty() && containers.iter().all(runs) && dead.is_empty(),
            dead,
            obstacle: unschedulable.or_else(|| all.find_map(obstacle)),
        })
    }
}

fn death(container: &ContainerStatus) -> Option<(String, bool)> {
    let states = [&container.last_state, &container.state];
    let first = states
        .into_iter()
        .find_map(|state| state.as_ref()?.terminated.as_ref())?;
    Some((
        container.name.clone(),
        first.reason.as_deref() == Some("OOMKilled"),
    ))
}

fn obstacle(status: &ContainerStatus) -> Option<Obstacle> {
    let waiting = status.state.as_ref()?.waiting.as_ref()?;
    let (reason, container) = (waiting.reason.as_deref()?, status.name.clone());
    let last_words = status
        .last_state
        .as_ref()
        .and_then(|state| state.terminated.as_ref());
    let why = last_words
        .and_then(|end| end.message.clone())
        .or(waiting.message.clone());
    let why = why.unwrap_or_else(|| reason.to_owned());
    match reason {
        "ContainerCreating" | "PodInitializing" => None,
        _ if reason.contains("Image") => Some(Obstacle::Unpullable { container, why }),
        _ => Some(Obstacle::Unstartable { container, why }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_container_that_was_killed_whole_is_known_by_its_first_death() {
        let container = |name, last, state| json!({"name": name, "image": "", "imageID": "", "ready": false, "restartCount": 1, "lastState": last, "state": state});
        let ended = |reason| json!({"terminated": {"exitCode": 137, "reason": reason}});
        let statuses = [
            container("game", json!({}), json!({"running": {}})),
            container("player-1", ended("OOMKilled"), ended("Completed")),
            container("player-2", json!({}), ended("Error")),
        ];
        let pod = json!({"status": {"phase": "Running", "containerStatuses": statuses}});
        let state = PodState::of(&serde_json::from_value(pod).unwrap()).unwrap();
        let dead = [
            ("player-1".to_owned(), true),
            ("player-2".to_owned(), false),
        ]
        .into();
        assert_eq!(
            state,
            PodState {
                is_ready: false,
                dead,
                obstacle: None
            }
        );
    }
}
