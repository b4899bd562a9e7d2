//! `serve`.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use clap::Args;
use sandlot_arenas::payments::stripe::Stripe;
use sandlot_arenas::payments::x402;
use sandlot_arenas::{at_bat, bot_arena};
use sandlot_base::error::Result;
use sandlot_hub::{Server, Settings, USUAL_ADDRESS};
use sandlot_relay::Usd;
use sandlot_run::plan::LlmSpec;
use sandlot_run::store::Store;
use url::Url;

use super::flags::{at_least_a_second, listen_address, size};
use super::relay::UpstreamFlags;
use super::serve_terms::TermFlags;
use super::{Exit, relay, signals, terminal};

const MORE: &str = "\
It keeps everything in SANDLOT_HOME, and logs a line of JSON for each event to stderr.

Example:
  sandlot serve &
  sandlot admin token create ada
  sandlot admin league create bottom-of-the-ninth";

#[derive(Args)]
#[command(after_help = MORE)]
pub struct Serve {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = USUAL_ADDRESS, value_parser = listen_address)]
    listen: SocketAddr,
    /// Where users reach the hub, such as https://hub.example.org [default: the address that each one used]
    #[arg(long, value_name = "URL", value_parser = origin)]
    public_url: Option<Url>,
    /// Take each client's address from the X-Forwarded-For that your proxy adds
    #[arg(long)]
    behind_proxy: bool,
    /// Requests a second for each token or address; 0 for any number
    #[arg(long, value_name = "N", default_value_t = 300)]
    rate_limit: u32,
    /// How much each user may have uploaded
    #[arg(long, value_name = "SIZE", default_value = "10Gi", value_parser = size)]
    quota: u64,
    /// How many episodes to play at once [default: one for each core, at most 16]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    #[command(flatten)]
    llm: UpstreamFlags,
    /// What each user's policies may spend in all; `admin llm-budget` sets one user's
    #[arg(long, value_name = "USD", default_value = "0", requires = "llm_upstream", help_heading = relay::HEADING)]
    llm_user_budget: Usd,
    #[command(flatten, next_help_heading = "Requests and uploaded games")]
    terms: TermFlags,
    #[command(flatten, next_help_heading = "AT-BAT")]
    at_bat: AtBat,
    #[command(flatten, next_help_heading = "Bot Arena")]
    bot_arena: BotArena,
}

#[derive(Args)]
struct BotArena {
    /// How many galaxies may run at once; further runs wait in the queue
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    arenas: u16,
    /// How long a governor has to connect
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = at_least_a_second)]
    gate_seconds: Duration,
    /// How long it may then have no stream open and make no call
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = at_least_a_second)]
    silence_seconds: Duration,
    /// How long a match of Game 2 waits for more, once it has two
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = at_least_a_second)]
    gather_seconds: Duration,
    /// Stripe's API. Runs cost money only with SANDLOT_STRIPE_KEY and SANDLOT_STRIPE_WEBHOOK_SECRET
    #[arg(long, value_name = "URL", default_value = "https://api.stripe.com")]
    stripe_url: Url,
}

impl BotArena {
    fn settings(self) -> Result<bot_arena::Settings> {
        let Self {
            gate_seconds: gate,
            silence_seconds: silence,
            gather_seconds: gathering,
            ..
        } = self;
        Ok(bot_arena::Settings {
            arenas: self.arenas.into(),
            gate,
            silence,
            gathering,
            stripe: Stripe::from_environment(&self.stripe_url)?,
        })
    }
}

#[derive(Args)]
struct AtBat {
    /// The clock of each pitch
    #[arg(long, value_name = "SECONDS", default_value = "90", value_parser = pitch_clock)]
    pitch_seconds: f64,
    /// How many house games may run at once. They call the model that the `llm` player's variables name
    #[arg(long, value_name = "N", default_value_t = 2)]
    house_games: u8,
    /// Charge 0.50 USDC for a match, settled through this x402 facilitator
    #[arg(long, value_name = "URL", requires = "x402_pay_to")]
    x402_facilitator: Option<Url>,
    /// The address that is paid
    #[arg(long, value_name = "0x…", requires = "x402_facilitator", value_parser = payee)]
    x402_pay_to: Option<String>,
    /// Base, or eip155:84532 for Base Sepolia
    #[arg(long, value_name = "ID", default_value = "eip155:8453", requires = "x402_facilitator", value_parser = network)]
    x402_network: [&'static str; 3],
}

fn pitch_clock(word: &str) -> Result<f64, &'static str> {
    word.parse()
        .ok()
        .filter(|&seconds| seconds > 0.0 && seconds <= 600.0)
        .ok_or("give a number above 0 and up to 600")
}

fn payee(word: &str) -> Result<String, &'static str> {
    x402::hex_digits(word, 20)
        .filter(|_| word.starts_with("0x"))
        .map(|_| word.to_owned())
        .ok_or("write 0x and 40 hex digits")
}

fn network(word: &str) -> Result<[&'static str; 3], String> {
    let known = x402::NETWORKS.map(|[id, ..]| id);
    x402::NETWORKS
        .into_iter()
        .find(|[id, ..]| *id == word)
        .ok_or_else(|| sandlot_base::text::choose_from(word, &known))
}

impl From<AtBat> for at_bat::Settings {
    fn from(flags: AtBat) -> Self {
        let paid = flags.x402_facilitator.zip(flags.x402_pay_to);
        let x402 = paid.map(|(facilitator, pay_to)| x402::Settings {
            facilitator,
            pay_to,
            network: flags.x402_network,
        });
        Self {
            pitch_seconds: flags.pitch_seconds,
            house_games: flags.house_games.into(),
            x402,
        }
    }
}

fn origin(word: &str) -> Result<Url, &'static str> {
    let url = Url::parse(word)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/");
    url.ok_or("write it like https://hub.example.org, with no path")
}

impl Serve {
    pub async fn run(self) -> Result<Exit> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let settings = Settings {
            installation: super::installation()?,
            listen: self.listen,
            public_url: self.public_url.clone(),
            is_behind_a_proxy: self.behind_proxy,
            rate_limit: self.rate_limit,
            quota: self.quota,
            jobs: self.jobs.map_or(cores.min(16), usize::from),
            terms: self.terms.terms(self.public_url.is_some())?,
            llm: self.llm.open_for_a_hub()?.map(LlmSpec::of),
            llm_user_budget: self.llm_user_budget,
            log: |line| drop(std::io::stderr().write_all(format!("{line}\n").as_bytes())),
        };
        let ready = |address| terminal::data(&format!("The hub is at http://{address}\n"));
        let bot_arena = self.bot_arena.settings()?;
        let stop = signals::stop_token()?;
        let mut server = Server::open(Store::local()?, settings, stop).await?;
        sandlot_arenas::add(&mut server, self.at_bat.into(), bot_arena).await?;
        server.run(ready).await?;
        Ok(Exit::Success)
    }
}
