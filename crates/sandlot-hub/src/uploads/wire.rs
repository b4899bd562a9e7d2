//! The paths and bodies of `coworld`'s upload calls, for the hub and for our client alike.

use std::collections::BTreeMap;

use sandlot_manifest::{Resources, Startup};
use sandlot_run::store::{Policy, Secrets};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const FLAGS: &str = "/observatory/flags/me";
pub const IMAGES: &str = "/observatory/v2/container_images";
pub const BEGIN_IMAGE: &str = "/observatory/v2/container_images/upload";
pub const COMPLETE_IMAGE: &str = "/observatory/v2/container_images/upload/complete";
pub const SECRETS: &str = "/observatory/stats/policy-secret-envs";
pub const IMAGE_VERSION: &str = "/observatory/stats/policies/docker-img/complete";
pub const BEGIN_FILE: &str = "/observatory/stats/policies/files/upload";
pub const FILE_VERSION: &str = "/observatory/stats/policies/files/complete";
pub const VERSIONS: &str = "/observatory/stats/policy-versions";
pub const LEAGUES: &str = "/observatory/v2/leagues";
pub const SUBMISSIONS: &str = "/observatory/v2/league-submissions";

pub type Tags = BTreeMap<String, String>;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Id {
    pub id: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewImage {
    pub name: String,
    /// What you know the image by. If you have uploaded that before, there is nothing to push.
    pub client_hash: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub id: String,
    pub name: String,
    pub version: u32,
    pub status: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ImageUpload {
    pub image: Image,
    pub pre_signed_info: Option<PushInfo>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PushInfo {
    pub region: String,
    pub registry: String,
    pub repository: String,
    pub tag: String,
    pub image_uri: String,
    /// For `Authorization: Basic` on the OCI routes.
    pub authorization_token: String,
    pub endpoint_url: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SecretEnv {
    pub policy_secret_env: Secrets,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ImageVersion {
    pub container_image_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_secret_env_id: Option<String>,
    /// Honoured on a cluster, within its operator's limits. On one machine all get the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup: Option<Startup>,
    pub tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileVersion {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// SHA-256, in hex.
    pub content_hash: String,
    pub size_bytes: u64,
    pub tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FileUpload {
    /// Null if you have uploaded that content before.
    pub upload_url: Option<String>,
    pub existing_policy_version: Option<Version>,
}

/// One version of a policy on a hub.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Version {
    /// It stays the same for good.
    #[schemars(description = "")]
    pub id: String,
    /// The policy's name.
    #[schemars(description = "")]
    pub name: String,
    /// From 1.
    #[schemars(description = "")]
    pub version: u32,
    /// Their names only.
    #[serde(default)]
    pub secrets: Vec<String>,
}

impl Version {
    /// Such as `mine:v3`.
    pub fn label(&self) -> String {
        format!("{}:v{}", self.name, self.version)
    }
}

impl From<Policy> for Version {
    fn from(
        Policy {
            id,
            name,
            version,
            secrets,
            ..
        }: Policy,
    ) -> Self {
        Self {
            id,
            name,
            version,
            secrets,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct VersionQuery {
    pub name_exact: Option<String>,
    pub version: Option<u32>,
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    pub entries: Vec<Version>,
}
