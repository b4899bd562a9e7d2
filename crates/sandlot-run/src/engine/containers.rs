//! Reading containers' records from engines that know more states than Docker does.

use bollard::errors::Error;
use bollard::models::{ContainerInspectResponse, ContainerSummary};
use bollard::query_parameters::ListContainersOptions;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Engine;

impl Engine {
    /// What the engine knows of one container.
    pub async fn container(&self, id: &str) -> Result<ContainerInspectResponse, Error> {
        let forget_state = |record: &mut Value| {
            record.pointer_mut("/State/Status").map(Value::take);
        };
        self.api
            .inspect_container(id, None)
            .await
            .or_else(|error| read_again(error, forget_state))
    }

    /// The containers that fit, running or not.
    pub async fn containers(
        &self,
        options: ListContainersOptions,
    ) -> Result<Vec<ContainerSummary>, Error> {
        let forget_states = |records: &mut Value| {
            for record in records.as_array_mut().into_iter().flatten() {
                record.get_mut("State").map(Value::take);
            }
        };
        let listed = self.api.list_containers(Some(options)).await;
        listed.or_else(|error| read_again(error, forget_states))
    }
}

/// The client library refuses a whole answer for a state such as Podman's `stopped`. We never
/// use a state's name, so the answer is read again without it.
fn read_again<T: DeserializeOwned>(error: Error, mend: impl Fn(&mut Value)) -> Result<T, Error> {
    let Error::JsonDataError { contents, .. } = &error else {
        return Err(error);
    };
    let mut answer: Value = serde_json::from_str(contents).unwrap_or_default();
    mend(&mut answer);
    serde_json::from_value(answer).map_err(|_| error)
}
