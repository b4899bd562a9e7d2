//! The flags of `serve` that say where and how its jobs are played.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use sandlot_base::error::{Error, Result};
use sandlot_hub::jobs::Terms;
use sandlot_io::files;
use sandlot_run::plan::Ceiling;
use sandlot_run::runtime::cluster::PodSettings;

use super::cluster::ClusterFlags;
use super::flags::size;

const SECONDS_IN_A_DAY: u64 = 24 * 3600;

#[derive(Args)]
pub struct TermFlags {
    /// The limit for each wait: a game's start, and a game
    #[arg(long, value_name = "SECONDS", default_value_t = Terms::default().timeout_seconds, value_parser = clap::value_parser!(u32).range(1..))]
    timeout_seconds: u32,
    /// Let their programs reach the internet, and whatever else this machine can
    #[arg(long)]
    allow_internet: bool,
    /// The most cores that an uploaded program gets
    #[arg(long, value_name = "CPU", default_value_t = Terms::default().ceiling.cores, value_parser = cores)]
    max_cpu: f64,
    /// The most memory that it gets
    #[arg(long, value_name = "SIZE", default_value = "4Gi", value_parser = size)]
    max_memory: u64,
    /// The most slots in one episode
    #[arg(long, value_name = "N", default_value_t = Terms::default().most_slots)]
    max_slots: usize,
    /// How many episodes each user may have waiting
    #[arg(long, value_name = "N", default_value_t = Terms::default().most_queued)]
    max_queued: u32,
    /// How long the files of a request are kept; its scores stay
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    keep_days: u16,
    /// The same for a league's episodes [default: for good]
    #[arg(long, value_name = "DAYS")]
    keep_league_days: Option<u16>,
    /// Where all episodes run
    #[arg(long, value_enum, default_value = "docker")]
    runtime: HubRuntime,
    /// The PersistentVolumeClaim through which games' pods share their files with the hub
    #[arg(long, value_name = "NAME", help_heading = "Kubernetes")]
    volume_claim: Option<String>,
    /// Where the hub has that volume
    #[arg(long, value_name = "DIR", help_heading = "Kubernetes")]
    volume_path: Option<PathBuf>,
    /// The hub's own address among the pods
    #[arg(long, value_name = "IP", help_heading = "Kubernetes")]
    pod_ip: Option<IpAddr>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum HubRuntime {
    Docker,
    Kubernetes,
}

fn cores(word: &str) -> Result<f64, &'static str> {
    sandlot_manifest::quantity(word)
        .filter(|&cores| cores >= 0.01)
        .ok_or("write it like 500m or 2")
}

impl TermFlags {
    pub fn terms(self, has_a_public_url: bool) -> Result<Terms> {
        let cluster = match (
            self.runtime,
            self.volume_claim,
            self.volume_path,
            self.pod_ip,
        ) {
            (HubRuntime::Docker, None, None, None) => None,
            (HubRuntime::Kubernetes, Some(volume_claim), Some(path), Some(our_ip))
                if has_a_public_url =>
            {
                Some(PodSettings {
                    target: self.cluster.target(),
                    volume_claim,
                    volume_path: files::absolute(&path)?,
                    our_ip,
                })
            }
            _ => {
                return Err(Error::usage("--runtime kubernetes goes with --volume-claim, --volume-path, --pod-ip and --public-url")
                    .hint("deploy/hub.yaml sets them all; nodes pull uploaded images from the public address"));
            }
        };
        let days = |days: u16| Duration::from_secs(u64::from(days) * SECONDS_IN_A_DAY);
        Ok(Terms {
            timeout_seconds: self.timeout_seconds,
            allows_internet: self.allow_internet,
            ceiling: Ceiling {
                cores: self.max_cpu,
                memory: self.max_memory,
            },
            most_slots: self.max_slots,
            most_queued: self.max_queued,
            keeps_files_for: days(self.keep_days),
            keeps_league_files_for: self.keep_league_days.map(days),
            cluster,
        })
    }
}
