//! `policies`.

use clap::{Args, Subcommand};
use sandlot_base::error::{Error, Result};
use sandlot_base::text::printable;
use sandlot_base::{json, text};
use sandlot_hub::client::{Client, Version};
use sandlot_run::engine::Engine;
use sandlot_run::store::{Artifact, Policy, PolicyName, Store};
use serde_json::json;

use super::upload_policy::SecretFlags;
use super::{Exit, terminal};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  sandlot policies secrets mine --secret-env API_KEY\n  sandlot policies --server https://hub.example.org"
)]
pub struct Policies {
    #[command(subcommand)]
    action: Option<Action>,
    /// Your policies on this hub, and not this machine's. Your token comes from SANDLOT_TOKEN
    #[arg(long, global = true, value_name = "URL")]
    server: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List every version (the default)
    #[command(after_help = "Example:\n  sandlot policies list")]
    List,
    /// Show NAME:vN, or the newest version of NAME
    #[command(after_help = "Example:\n  sandlot policies show mine:v2")]
    Show { policy: String },
    /// Remove NAME:vN, or every version of NAME
    #[command(after_help = "Example:\n  sandlot policies remove mine:v1")]
    Remove { policy: String },
    /// Set, replace or remove the secrets of NAME:vN, or of the newest version of NAME
    #[command(
        after_help = "Example:\n  sandlot policies secrets mine --secret-env API_KEY --remove OLD_KEY"
    )]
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
        let action = self.action.unwrap_or(Action::List);
        let (document, text) = match &super::hub::chosen_server(self.server.as_deref()) {
            Some(server) => action.on_a_hub(&Client::new(server)?).await?,
            None => action.here(&Store::local()?).await?,
        };
        if self.json {
            terminal::json(&document)
        } else {
            terminal::data(&text)
        }
        Ok(Exit::Success)
    }
}

/// What came of an action, as JSON and in words.
type Outcome = (serde_json::Value, String);

impl Action {
    async fn here(self, store: &Store) -> Result<Outcome> {
        Ok(match self {
            Self::List => {
                let policies = store.policies(None)?;
                (
                    json!({"store": store.path.to_string_lossy(), "policies": policies}),
                    list(&policies, store),
                )
            }
            Self::Show { policy } => show(&store.find(&PolicyName::parse(&policy)?)?),
            Self::Secrets {
                policy,
                set,
                remove,
            } => {
                show(&store.change_secrets(&PolicyName::parse(&policy)?, &remove, &set.read()?)?)
            }
            Self::Remove { policy } => {
                let removed = store.remove(&PolicyName::parse(&policy)?)?;
                untag(&removed).await;
                (
                    json!({"removed": removed}),
                    format!(
                        "Removed {}\n",
                        text::list(removed.iter().map(Policy::label))
                    ),
                )
            }
        })
    }

    async fn on_a_hub(self, client: &Client) -> Result<Outcome> {
        Ok(match self {
            Self::List => {
                let versions = client.versions(None, None).await?;
                let text = list_versions(&versions, &client.server);
                (json!({"store": client.server, "policies": versions}), text)
            }
            Self::Show { policy } => show(&client.version(&PolicyName::parse(&policy)?).await?),
            Self::Secrets { .. } => {
                return Err(
                    Error::usage("a hub does not change the secrets of a version")
                        .hint("upload a new version with `sandlot upload-policy --server`"),
                );
            }
            Self::Remove { policy } => {
                let removed = client
                    .versions(Some(&PolicyName::parse(&policy)?), None)
                    .await?;
                for version in &removed {
                    client.remove(version).await?;
                }
                let labels = text::list(removed.iter().map(Version::label));
                (
                    json!({"removed": removed}),
                    format!("Removed {}\n", printable(&labels)),
                )
            }
        })
    }
}

fn list_versions(versions: &[Version], server: &str) -> String {
    if versions.is_empty() {
        return format!(
            "You have no policies on {server}; `sandlot upload-policy --server` adds one.\n"
        );
    }
    let row = |one: &Version| vec![one.label(), one.id.clone(), text::list(&one.secrets)];
    let mut rows = vec![["policy", "id", "secrets"].map(str::to_owned).to_vec()];
    rows.extend(versions.iter().map(row));
    terminal::table(&rows, &[])
}

fn what(policy: &Policy) -> String {
    match &policy.spec.artifact {
        Artifact::Image {
            uploaded_as,
            image_id,
            ..
        } => {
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
        vec![
            policy.label(),
            policy.created_at.clone(),
            what(policy),
            text::list(&policy.secrets),
        ]
    };
    let header = ["policy", "uploaded", "is", "secrets"]
        .map(str::to_owned)
        .to_vec();
    terminal::table(
        &std::iter::once(header)
            .chain(policies.iter().map(row))
            .collect::<Vec<_>>(),
        &[],
    )
}

fn show(policy: &impl serde::Serialize) -> Outcome {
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
