//! `doctor`.

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_base::text::count;
use sandlot_bundled::REGISTRY;
use sandlot_run::engine::Engine;
use sandlot_run::runtime::cluster::{Cluster, Target};
use sandlot_run::runtime::sweep::{Leftovers, Whose};
use sandlot_run::runtime::{ReservedPort, sweep};
use serde::Serialize;
use serde_json::json;

use super::cluster::ClusterChoice;
use super::terminal::{GREEN, YELLOW};
use super::{Exit, terminal};

#[derive(Args)]
#[command(after_help = "It exits 0 as long as some runtime works.\n\nExample:\n  sandlot doctor")]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Also check that the cluster answers, and allows all that a batch needs
    #[arg(long, help_heading = "Kubernetes")]
    kubernetes: bool,
    #[command(flatten)]
    choice: ClusterChoice,
}

#[derive(Serialize)]
struct Finding {
    id: &'static str,
    ok: bool,
    detail: String,
    hint: Option<String>,
}

fn finding(id: &'static str, found: Result<String>) -> Finding {
    match found {
        Ok(detail) => Finding {
            id,
            ok: true,
            detail,
            hint: None,
        },
        Err(error) => Finding {
            id,
            ok: false,
            detail: error.to_string(),
            hint: error.hint,
        },
    }
}

impl Doctor {
    pub async fn run(self) -> Result<Exit> {
        let engine = Engine::connect().await;
        let cores = count(
            std::thread::available_parallelism().map_or(1, usize::from),
            "core",
        );
        let mut findings = vec![
            finding(
                "embedded",
                Ok(format!("bundled games: {}", text::list(REGISTRY.names()))),
            ),
            finding(
                "process",
                ReservedPort::pick().map(|_| format!("{cores}, and loopback ports are free")),
            ),
            finding(
                "docker",
                engine.clone().and_then(|engine| describe(&engine)),
            ),
        ];
        if let Ok(engine) = &engine {
            let missing = engine.features.missing_limits();
            findings.extend(missing.map(|why| finding("limits", Err(Error::machine(why)))));
            findings.push(finding("build", builder(engine).await));
        }
        if self.kubernetes || self.choice.is_given() {
            findings.push(finding("kubernetes", cluster(&self.choice.target()).await));
        }
        findings.push(finding("leftovers", leftovers(engine.as_ref().ok()).await));
        findings.push(finding("python", python().await));
        if self.json {
            terminal::json(&json!({"version": env!("CARGO_PKG_VERSION"), "findings": findings}));
        } else {
            for Finding {
                id,
                ok,
                detail,
                hint,
            } in &findings
            {
                let (style, mark) = if *ok { (GREEN, "ok") } else { (YELLOW, "no") };
                terminal::data(&terminal::line(style, &format!("{mark}  {id:<10}"), detail));
                hint.iter().for_each(|hint| {
                    terminal::data(&terminal::line(
                        terminal::CYAN,
                        &format!("{:15}hint:", ""),
                        hint,
                    ))
                });
            }
        }
        Ok(Exit::Success)
    }
}

fn describe(engine: &Engine) -> Result<String> {
    engine.require_local()?;
    let Engine {
        version,
        platform,
        cores,
        memory,
        ..
    } = engine;
    Ok(format!(
        "engine {version} at {}: {platform}, {}, {}",
        engine.address(),
        count(*cores, "core"),
        text::bytes(*memory)
    ))
}

async fn cluster(target: &Target) -> Result<String> {
    let cluster = Cluster::connect(target).await?;
    let image = target
        .own_image(&super::installation()?.binary)
        .await
        .map(|image| format!("; its pods need the image {}", image.local));
    Ok(format!(
        "{cluster} allows a batch{}",
        image.unwrap_or_default()
    ))
}

async fn output_of(command: &mut tokio::process::Command) -> Option<String> {
    let output = command
        .stdout(std::process::Stdio::piped())
        .output()
        .await
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

async fn builder(engine: &Engine) -> Result<String> {
    let bundled = if engine.can_run_this_binary() {
        "from this binary"
    } else if engine
        .own_image(&super::installation()?.binary)
        .await
        .is_ok()
    {
        "from the released image"
    } else {
        "from a checkout, with a registry, until you load the released image"
    };
    match output_of(engine.command_line().arg("--version")).await {
        Some(client) => Ok(format!("{client}; bundled games build {bundled}")),
        None => Err(Error::machine(format!(
            "there is no `docker` command for Dockerfiles; bundled games build {bundled}"
        ))
        .hint("install the Docker client")),
    }
}

async fn leftovers(engine: Option<&Engine>) -> Result<String> {
    let mut left = sweep::processes(Whose::DeadRuns).len();
    if let Some(engine) = engine {
        left += Leftovers::find(engine, Whose::DeadRuns)
            .await?
            .all()
            .count();
    }
    match left {
        0 => Ok("no dead run has left anything".to_owned()),
        _ => Err(
            Error::machine(format!("dead runs left {}", count(left, "thing")))
                .hint("`sandlot clean` removes them"),
        ),
    }
}

async fn python() -> Result<String> {
    let script = "import platform, websockets.sync.client, websockets.version as v; print('Python', platform.python_version(), 'with websockets', v.version)";
    output_of(tokio::process::Command::new("python3").args(["-c", script]))
        .await
        .ok_or_else(|| {
            Error::machine("the Python starter needs python3 with websockets")
                .hint("python3 -m pip install websockets")
        })
}
