//! The command line: each verb parses its flags, calls the library and prints.

mod admin;
mod bridge;
mod build;
mod bundled;
mod certify;
mod check;
mod clean;
mod cluster;
mod contest;
mod doctor;
mod export;
mod flags;
mod forward;
mod help;
mod hub;
mod init;
mod play;
mod policies;
mod progress;
mod python;
mod relay;
mod replay;
mod report;
mod review;
mod rules;
mod run_episode;
mod serve;
mod serve_terms;
mod signals;
mod solve;
mod steps;
mod submit;
mod terminal;
mod upload_policy;
mod wrapping;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use sandlot_base::error::{AtPath, Error, Kind, Result};
use sandlot_bundled::REGISTRY;
use sandlot_bundled::exploitation::respond;
use sandlot_games::ninth::solver::{Cache, keep_solutions_in};
use sandlot_io::cache;
use sandlot_run::registry::Installation;
use sandlot_run::runtime::{SupervisorFiles, supervise};
use tokio::runtime::Builder;

/// Runs games between programs.
#[derive(Parser)]
#[command(name = "sandlot", version, max_term_width = 100)]
#[command(after_help = "Each verb's --help has an example. `sandlot` alone says where to begin.")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

// Only the chosen verb's flags are built, which shortens every start. A doc comment on a struct of
// flags would then replace its verb's description, so those structs have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Play one episode, or a batch of them
    RunEpisode(run_episode::RunEpisode),
    /// Play one episode with one player in every slot
    Scrimmage(run_episode::Scrimmage),
    /// Find out whether policy A is better than policy B
    Compare(contest::compare::Compare),
    /// Play a round robin, and rate the players
    Tournament(contest::tournament::Tournament),
    /// Search for better values of a policy's numbers, and test them
    Tune(contest::tune::Tune),
    /// Compute a game's exact equilibrium
    Solve(solve::Solve),
    /// Measure how much a best response takes from a policy
    Exploit(contest::exploit::Exploit),
    /// Grade the decisions of a replay or a batch against the equilibrium
    Review(review::Review),
    /// Play a game in the browser, or watch one
    Play(play::Play),
    /// Watch, share or verify a replay
    Replay(replay::Replay),
    /// Write a batch's decisions for a trainer, as JSONL or Parquet
    Export(export::Export),
    /// Let a trainer play a bundled game over standard input and output
    Bridge(bridge::Bridge),
    /// Build a game's images, and write its manifest
    Build(build::Build),
    /// Check a manifest or a template, with no engine
    Check(check::Check),
    /// Say whether a game is fit to host
    Certify(certify::Certify),
    /// Start a new policy or game
    #[command(subcommand)]
    Init(init::Init),
    /// Store a policy with its secrets, on this machine or on a hub
    UploadPolicy(upload_policy::UploadPolicy),
    /// List, show and remove stored policies, and change their secrets
    Policies(policies::Policies),
    /// Enter an uploaded policy in a hub's league
    Submit(submit::Submit),
    #[command(flatten)]
    Hub(hub::HubVerb),
    /// Run a hub: uploads, leagues and leaderboards
    Serve(serve::Serve),
    /// Manage this machine's hub, also while it runs
    #[command(subcommand)]
    Admin(admin::Admin),
    /// Show what this machine can run
    Doctor(doctor::Doctor),
    /// Remove the containers, networks and processes that dead runs left
    Clean(clean::Clean),
    #[command(hide = true)]
    Remove(clean::Remove),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  sandlot completions bash > ~/.local/share/bash-completion/completions/sandlot"
    )]
    Completions { shell: clap_complete::Shell },
    /// Be a bundled game's referee (what its container runs)
    Game(bundled::Game),
    /// Be a bundled policy (what its container runs)
    Player(bundled::Player),
    /// Be the first process of a reused container
    #[command(hide = true)]
    Supervise {
        folder: PathBuf,
        #[arg(long)]
        line: Option<PathBuf>,
    },
    /// Carry out one call of the Python package's
    #[command(hide = true)]
    Python,
    /// Referee rules that run as a child process
    #[command(hide = true)]
    Rules(rules::Rules),
    /// Hold a player's socket for a Python function
    #[command(hide = true)]
    Forward(forward::Forward),
    /// Play the response that `exploit` has worked out
    #[command(hide = true)]
    Respond { file: PathBuf },
    /// What sandlot's containers in a pod run
    #[command(subcommand, hide = true)]
    Pod(cluster::Pod),
}

/// How the command ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// An episode or a check failed, or an input is invalid.
    Failure = 1,
    Misuse = 2,
    Machine = 3,
    Interrupted = 130,
}

impl Exit {
    /// What `coworld` exits with when an episode or a file on a hub is not as it was asked for.
    const INCOMPLETE: Self = Self::Misuse;
}

/// Runs the `sandlot` command with this process's arguments.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = SupervisorFiles::arguments().collect();
    if arguments.len() < 2 {
        terminal::talk(help::WHERE_TO_BEGIN);
        return ExitCode::from(Exit::Misuse as u8);
    }
    let matches = help::with_grouped_verbs(Cli::command()).get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    keep_solutions_in(Cache {
        read: cache::read,
        write: cache::write,
    });
    let exit = match cli.verb {
        Verb::RunEpisode(verb) => block_on(verb.run()),
        Verb::Scrimmage(verb) => block_on(verb.run()),
        Verb::Compare(verb) => block_on(verb.run()),
        Verb::Tournament(verb) => block_on(verb.run()),
        Verb::Tune(verb) => block_on(verb.run()),
        Verb::Supervise { folder, line } => {
            supervise(&folder, line.as_deref()).map(|()| Exit::Success)
        }
        Verb::Pod(verb) => block_on(verb.run()),
        Verb::Solve(verb) => block_on(verb.run()),
        Verb::Exploit(verb) => block_on(verb.run()),
        Verb::Review(verb) => block_on(verb.run()),
        Verb::Respond { file } => respond(&file).map(|()| Exit::Success),
        Verb::Play(verb) => block_on(verb.run()),
        Verb::Replay(verb) => block_on(verb.run()),
        Verb::Export(verb) => verb.run(),
        Verb::Bridge(verb) => block_on(verb.run()),
        Verb::Python => block_on(python::run()),
        Verb::Rules(verb) => return verb.run(),
        Verb::Forward(verb) => verb.run(),
        Verb::Build(verb) => block_on(verb.run()),
        Verb::Check(verb) => block_on(verb.run()),
        Verb::Certify(verb) => block_on(verb.run()),
        Verb::Init(verb) => verb.run(),
        Verb::UploadPolicy(verb) => block_on(verb.run()),
        Verb::Policies(verb) => block_on(verb.run()),
        Verb::Submit(verb) => block_on(verb.run()),
        Verb::Hub(verb) => block_on(verb.run()),
        Verb::Serve(verb) => block_on_with(Builder::new_multi_thread(), verb.run()),
        Verb::Admin(verb) => block_on(verb.run()),
        Verb::Doctor(verb) => block_on(verb.run()),
        Verb::Clean(verb) => block_on(verb.run()),
        Verb::Remove(verb) => block_on(verb.run()),
        Verb::Completions { shell } => Ok(complete(shell)),
        Verb::Game(verb) => block_on(verb.run()),
        Verb::Player(verb) => verb.run(),
    };
    let exit = exit.unwrap_or_else(|error| {
        terminal::talk(&terminal::error(&error));
        match error.kind {
            Kind::Input => Exit::Failure,
            Kind::Usage => Exit::Misuse,
            Kind::Machine => Exit::Machine,
        }
    });
    ExitCode::from(exit as u8)
}

/// This binary, and the games in it.
fn installation() -> Result<Installation> {
    Ok(Installation {
        games: REGISTRY,
        binary: std::env::current_exe().at("find", Path::new("sandlot"))?,
    })
}

fn complete(shell: clap_complete::Shell) -> Exit {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sandlot", &mut script);
    terminal::verbatim(&String::from_utf8_lossy(&script));
    Exit::Success
}

/// One thread is enough: the work is done by other processes, and by threads of its own.
fn block_on(verb: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    block_on_with(Builder::new_current_thread(), verb)
}

fn block_on_with(mut builder: Builder, verb: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|error| Error::machine("cannot start").cause(error))?;
    let exit = runtime.block_on(verb);
    runtime.block_on(sandlot_run::runtime::release_images());
    runtime.shutdown_background();
    exit
}
