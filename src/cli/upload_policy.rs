//! `upload-policy`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{ArgGroup, Args};
use indicatif::{ProgressBar, ProgressStyle};
use sandlot_base::error::{Error, Result};
use sandlot_base::text::printable;
use sandlot_base::{json, text};
use sandlot_bundled::REGISTRY;
use sandlot_hub::client::{Client, Observer, Transfer};
use sandlot_io::files;
use sandlot_manifest::{Resources, Startup};
use sandlot_run::build::build_policy;
use sandlot_run::episode::upload::{Subject, upload};
use sandlot_run::plan::PlayerSpec;
use sandlot_run::plan::Variable;
use sandlot_run::store::{Artifact, PolicyName, Secrets, Spec, Store};
use serde_json::json;

use super::{Exit, terminal};

const EXAMPLES: &str = "\
Examples:
  sandlot upload-policy py:mine.py
  sandlot upload-policy my-policy:dev --name mine --secret-env API_KEY
  sandlot upload-policy daf-jev-decider --game bottom-of-the-ninth --secret-env JEV_API_KEY

For py:FILE it builds an image with that file, the .py files below its folder that it imports, and
the packages of a requirements.txt beside it.";

#[derive(Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("subject").required(true).args(["image", "file"])))]
pub struct UploadPolicy {
    /// An image, a py:FILE, a "cmd:…" to run from this folder, with --game a bundled player, or with --server a saved image's file
    image: Option<String>,
    /// A file or folder, for a game-hosted game
    #[arg(long, value_name = "PATH", conflicts_with_all = ["game", "Launch", "SecretFlags", "Llm"])]
    file: Option<PathBuf>,
    /// The game of a bundled player
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    game: Option<String>,
    /// Using a name again adds a version [default: the image's or the file's own]
    #[arg(long, short)]
    name: Option<String>,
    /// A note to keep with this version
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    tag: Vec<(String, String)>,
    /// The tag `title`
    #[arg(long)]
    title: Option<String>,
    /// The tag `description`
    #[arg(long)]
    description: Option<String>,
    #[command(flatten)]
    secrets: SecretFlags,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    llm: Llm,
    /// The hub to upload to, with SANDLOT_TOKEN or coworld's credentials file [default: SANDLOT_SERVER, else this machine's store]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Print the new version as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct SecretFlags {
    /// A secret, stored encrypted; a bare KEY takes its value from the environment
    #[arg(long, value_name = "KEY[=VALUE]")]
    secret_env: Vec<String>,
    /// A .env file of secrets
    #[arg(long, value_name = "FILE")]
    secret_env_file: Vec<String>,
}

#[derive(Args)]
struct Launch {
    /// The image's command; repeat it for each word
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    run: Vec<String>,
    /// A variable that is no secret
    #[arg(long, value_name = "KEY[=VALUE]")]
    env: Vec<String>,
    /// The cores that it needs, such as 500m; also its cap, unless --cpu-limit is given
    #[arg(long)]
    cpu: Option<String>,
    #[arg(long, value_name = "CPU")]
    cpu_limit: Option<String>,
    /// The memory that it needs, such as 2Gi; also its cap
    #[arg(long)]
    memory: Option<String>,
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=1))]
    gpu: Option<u8>,
    /// Kept, but of no effect on one machine
    #[arg(long, value_name = "TYPE")]
    instance_type: Option<String>,
    /// Start the game only when this port of the policy answers
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1024..))]
    startup_port: Option<u16>,
    /// [default: /healthz]
    #[arg(long, value_name = "PATH", requires = "startup_port")]
    startup_path: Option<String>,
    /// [default: 1200]
    #[arg(long, value_name = "SECONDS", requires = "startup_port", value_parser = clap::value_parser!(u64).range(1..=1200))]
    startup_timeout: Option<u64>,
}

#[derive(Args)]
struct Llm {
    /// Set COWORLD_LLM_ENABLED for the policy
    #[arg(long)]
    use_llm: bool,
    /// Set COWORLD_LLM_MODEL
    #[arg(long, value_name = "MODEL", requires = "use_llm")]
    llm_model: Option<String>,
    /// The base address of an OpenAI-compatible API, which the player `llm` then calls
    #[arg(long, value_name = "URL", requires = "llm_model")]
    llm_endpoint: Option<url::Url>,
    /// The variable that holds that API's key
    #[arg(long, value_name = "VAR", requires = "llm_endpoint")]
    llm_api_key_env: Option<String>,
    /// Kept in COWORLD_HTTPS_HOSTS, but of no effect here, where the internet is open
    #[arg(long, value_name = "HOST")]
    https_host: Vec<String>,
}

fn pair(word: &str) -> Result<(String, String), &'static str> {
    word.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("write it as KEY=VALUE")
}

fn by_name(variables: Vec<Variable>) -> Result<Secrets> {
    match variables.iter().find(|variable| variable.slot.is_some()) {
        Some(scoped) => Err(
            Error::usage(format!("{} has a SLOT: before it", scoped.name))
                .hint("a policy's variables go wherever it sits, so leave that out"),
        ),
        None => Ok(variables
            .into_iter()
            .map(|variable| (variable.name, variable.value))
            .collect()),
    }
}

impl SecretFlags {
    pub fn read(&self) -> Result<Secrets> {
        let secrets = by_name(Variable::read_all(
            &[],
            &self.secret_env_file,
            &self.secret_env,
        )?)?;
        for (name, _) in secrets
            .iter()
            .filter(|(_, value)| value.chars().count() < 8)
        {
            terminal::talk(&terminal::warning(&format!(
                "{name} has fewer than 8 characters, so it will not be masked in logs"
            )));
        }
        Ok(secrets)
    }
}

impl Launch {
    fn resources(&self) -> Result<Option<Resources>> {
        let requests = json!({"cpu": self.cpu, "memory": self.memory, "gpu": self.gpu, "instance-type": self.instance_type});
        if self.cpu_limit.is_none()
            && requests
                .as_object()
                .is_some_and(|given| given.values().all(|value| value.is_null()))
        {
            return Ok(None);
        }
        let resources: Resources =
            json::typed(&json!({"requests": requests, "limits": {"cpu": self.cpu_limit}}))
                .map_err(Error::input)?;
        resources.limits("the policy").map(|_| Some(resources))
    }

    fn startup(&self) -> Option<Startup> {
        let path = format!(
            "/{}",
            self.startup_path
                .as_deref()
                .unwrap_or("healthz")
                .trim_start_matches('/')
        );
        Some(Startup {
            port: self.startup_port?,
            path,
            timeout_seconds: self.startup_timeout.unwrap_or_else(Startup::longest_wait),
        })
    }
}

impl Llm {
    fn add_to(mut self, env: &mut Secrets, secrets: &mut Secrets) -> Result<()> {
        if let Some(url) = &self.llm_endpoint {
            if url.scheme() != "https" && !sandlot_io::http::is_loopback(url) {
                return Err(Error::usage("--llm-endpoint must be an https:// address"));
            }
            let key = self
                .llm_api_key_env
                .as_ref()
                .map(|name| Variable::parse(name, true))
                .transpose()?
                .map(|key| key.value);
            let route = json!({"base_url": url.as_str(), "model": self.llm_model, "api_key": key, "timeout_seconds": 60});
            secrets.insert(
                sandlot_sdk::player::llm::ROUTE_VARIABLE.to_owned(),
                route.to_string(),
            );
        }
        self.https_host.sort();
        env.extend(
            self.use_llm
                .then(|| ("COWORLD_LLM_ENABLED".to_owned(), "true".to_owned())),
        );
        env.extend(
            self.llm_model
                .map(|model| ("COWORLD_LLM_MODEL".to_owned(), model)),
        );
        env.extend((!self.https_host.is_empty()).then(|| {
            (
                "COWORLD_HTTPS_HOSTS".to_owned(),
                json::compact(&self.https_host),
            )
        }));
        Ok(())
    }
}

/// Shows how the transfers of `work` are getting on.
pub async fn with_a_transfer_bar<T>(work: impl AsyncFnOnce(Observer) -> T) -> T {
    let bar = transfer_bar();
    let shown = bar.clone();
    let done = work(Arc::new(move |transfer| show(&shown, transfer))).await;
    bar.finish_and_clear();
    done
}

fn transfer_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:20} {msg}: {bytes} of {total_bytes}, {bytes_per_sec}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn show(bar: &ProgressBar, transfer: Transfer) {
    match transfer {
        Transfer::Begun { what, size } => {
            bar.reset();
            bar.set_length(size);
            bar.set_message(what.to_owned());
        }
        Transfer::Sent(size) => bar.inc(size),
        Transfer::Skipped(what) => bar
            .suspend(|| terminal::talk(&terminal::note(&format!("the server has {what} already")))),
    }
}

impl UploadPolicy {
    pub async fn run(self) -> Result<Exit> {
        let (mut secrets, mut env) = (
            self.secrets.read()?,
            by_name(Variable::read_all(&self.launch.env, &[], &[])?)?,
        );
        self.llm.add_to(&mut env, &mut secrets)?;
        let (resources, startup) = (self.launch.resources()?, self.launch.startup());
        let described = [("title", self.title), ("description", self.description)]
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let tags = self.tag.into_iter().chain(described).collect();
        sandlot_run::plan::check_run(&self.launch.run)?;
        let mut policy_name = self.name;
        let subject = match (self.file, self.game, self.image.unwrap_or_default()) {
            (Some(path), ..) => Subject::File(path),
            (None, Some(game), player) => Subject::Bundled { game, player },
            (None, None, word) => {
                let run = self.launch.run.clone();
                match word.parse()? {
                    PlayerSpec::Command(line) => Subject::Command { line, run },
                    PlayerSpec::Image(name) => Subject::Image { name, run },
                    PlayerSpec::Python(python) => {
                        let stem = Path::new(&python.file).file_stem().unwrap_or_default();
                        let usual_name = files::safe_name(&stem.to_string_lossy());
                        PolicyName::check(policy_name.get_or_insert(usual_name))?;
                        let binary = super::installation()?.binary;
                        let progress = |text: String| terminal::talk(&terminal::note(&text));
                        let name = build_policy(&python, &binary, &progress).await?;
                        Subject::Image { name, run }
                    }
                    _ => Subject::Image { name: word, run },
                }
            }
        };
        let spec = |artifact| Spec {
            artifact,
            env,
            tags,
            resources,
            startup,
        };
        if let Some(server) = super::hub::chosen_server(self.server.as_deref()) {
            let (mut client, installation) = (Client::new(&server)?, super::installation()?);
            let upload = async |observer| {
                client
                    .upload(&installation, subject, policy_name, secrets, spec, observer)
                    .await
            };
            let version = with_a_transfer_bar(upload).await?;
            if self.json {
                let mut document = json::value(&version);
                document["store"] = client.server.into();
                terminal::json(&document);
            } else {
                let label = format!("{}:v{}", printable(&version.name), version.version);
                let (id, server) = (printable(&version.id), client.server);
                terminal::data(&format!(
                    "Upload complete: {label}\nPolicy version ID: {id}\nTo enter a league: sandlot submit {label} --league ID --server {server}\n"
                ));
            }
            return Ok(Exit::Success);
        }
        let store = Store::local()?;
        let policy = upload(&store, REGISTRY, subject, policy_name, secrets, spec).await?;
        let versions = store.policies(Some(&policy.name))?;
        if let Some(before) = versions
            .iter()
            .rfind(|other| other.version < policy.version)
        {
            for name in before
                .secrets
                .iter()
                .filter(|name| !policy.secrets.contains(name))
            {
                terminal::talk(&terminal::warning(&format!(
                    "{} has the secret {name}, and this version does not; `sandlot policies secrets {} --secret-env {name}` adds it",
                    before.label(),
                    policy.name
                )));
            }
        }
        if let Artifact::Command { folder, .. } = &policy.spec.artifact {
            terminal::talk(&terminal::note(&format!(
                "only the command is stored; it runs whatever is in {} at the time",
                folder.display()
            )));
        }
        if self.json {
            let mut document = json::value(&policy);
            document["store"] = store.path.to_string_lossy().into();
            terminal::json(&document);
            return Ok(Exit::Success);
        }
        let secrets = if policy.secrets.is_empty() {
            "none".to_owned()
        } else {
            text::list(&policy.secrets) + " (encrypted)"
        };
        let (label, path) = (
            policy.label(),
            printable(&store.path.to_string_lossy()).into_owned(),
        );
        terminal::data(&format!(
            "Upload complete: {label}\nPolicy version ID: {}\nStored on this machine, in {path}\nSecrets: {secrets}\nAs a player: policy:{label}\n",
            policy.id
        ));
        Ok(Exit::Success)
    }
}
