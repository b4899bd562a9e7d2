//! `policies`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::upload_policy::SecretFlags;
use super::{Exit, terminal};
use crate::engine::Engine;
use crate::store::{Artifact, Policy, PolicyName, Store};
use crate::util::error::Result;
use crate::util::json;
use crate::util::text::{self, printable};

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot policies secrets mine --secret-env API_KEY")]
pub struct Policies {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List every version (the default)
    List,
    /// Show NAME:vN, or the newest version of NAME
    Show { policy: String },
    /// Remove NAME:vN, or every version of NAME
    Remove { policy: String },
    /// Set, replace or remove the secrets of NAME:vN, or of the newest version of NAME
    Secrets {
        policy: String,
        #[command(flatten)]
        set: SecretFlags,
        /// The name of a secret to remove
        #[arg(long, value_name = "KEY")]
        remove: Vec<String>,
    },
}

impl Policies {
    pub async fn run(self) -> Result<Exit> {
        let store = Store::local()?;
        let (document, text) = match self.action.unwrap_or(Action::List) {
            Action::List => {
                let policies = store.policies(None)?;
                (
                    json!({"store": store.path.to_string_lossy(), "policies": policies}),
                    list(&policies, &store),
                )
            }
            Action::Show { policy } => show(&store.find(&PolicyName::parse(&policy)?)?),
            Action::Secrets { policy, set, remove } => {
                show(&store.change_secrets(&PolicyName::parse(&policy)?, &remove, &set.read()?)?)
            }
            Action::Remove { policy } => {
                let removed = store.remove(&PolicyName::parse(&policy)?)?;
                untag(&removed).await;
                (
                    json!({"removed": removed}),
                    format!("Removed {}\n", text::list(removed.iter().map(Policy::label))),
                )
            }
        };
        if self.json {
            terminal::json(&document)
        } else {
            terminal::data(&text)
        }
        Ok(Exit::Success)
    }
}

fn what(policy: &Policy) -> String {
    match &policy.spec.artifact {
        Artifact::Image { uploaded_as, image_id, .. } => {
            format!("{uploaded_as} ({})", text::shorten(image_id, 19))
        }
        Artifact::Bundled { game, player } => format!("{player}, bundled with {game}"),
        Artifact::File { size_bytes, .. } => format!("a file of {}", text::bytes(*size_bytes)),
        Artifact::Command { command, .. } => format!("cmd:{}", text::shell_line(command)),
    }
}

fn list(policies: &[Policy], store: &Store) -> String {
    if policies.is_empty() {
        return format!(
            "There are no policies in {}; `sandlot upload-policy` adds one.\n",
            printable(&store.path.to_string_lossy())
        );
    }
    let row = |policy: &Policy| {
        vec![policy.label(), policy.created_at.clone(), what(policy), text::list(&policy.secrets)]
    };
    let header = ["policy", "uploaded", "is", "secrets"].map(str::to_owned).to_vec();
    terminal::table(
        &std::iter::once(header).chain(policies.iter().map(row)).collect::<Vec<_>>(),
        &[],
    )
}

fn show(policy: &Policy) -> (serde_json::Value, String) {
    let document = json::value(policy);
    let fields = document
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !["null", "{}", "[]"].contains(&&*value.to_string()));
    let text = fields
        .map(|(key, value)| {
            terminal::line(
                terminal::DIM,
                &format!("{key:<11}"),
                &value.as_str().map_or(value.to_string(), str::to_owned),
            )
        })
        .collect();
    (document, text)
}

async fn untag(removed: &[Policy]) {
    let tag = |policy: &Policy| match &policy.spec.artifact {
        Artifact::Image { image, .. } => Some(image.clone()),
        _ => None,
    };
    let tags: Vec<_> = removed.iter().filter_map(tag).collect();
    if tags.is_empty() {
        return;
    }
    match Engine::connect().await {
        Ok(engine) => {
            drop(futures_util::future::join_all(tags.iter().map(|tag| engine.untag(tag))).await)
        }
        Err(_) => terminal::talk(&terminal::note(&format!(
            "no engine answers, so these tags stay: {}",
            text::list(tags)
        ))),
    }
}
