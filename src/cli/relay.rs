//! The flags of the relay, and its figures in words.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, ValueEnum};
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_relay::{Address, Api, GivenPrice, Limits, Relay, Settings, Upstream, Usage, Usd};
use sandlot_run::plan::{EpisodeSpec, LlmSpec, Variable, llm_variables};

use super::terminal;

pub const HEADING: &str = "Language models";
const KEY_VARIABLE: &str = "SANDLOT_LLM_KEY";

#[derive(Clone, Copy, ValueEnum)]
enum ApiFlag {
    Openai,
    Anthropic,
}

// Where calls go, and what they may cost. A hub has these too.
#[derive(Args)]
pub struct UpstreamFlags {
    /// Relay the calls of the game, and of players with --use-llm, to this server; its key is in SANDLOT_LLM_KEY
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    llm_upstream: Option<String>,
    /// The format that it speaks [default: openai, but for Anthropic's own]
    #[arg(long, value_enum, value_name = "API", requires = "llm_upstream", help_heading = HEADING)]
    llm_api: Option<ApiFlag>,
    /// Take its key from this variable
    #[arg(long, value_name = "VAR", requires = "llm_upstream", help_heading = HEADING)]
    llm_api_key_env: Option<String>,
    /// The model that answers, whatever is asked for
    #[arg(long, value_name = "[SLOT:]MODEL", value_parser = NonEmptyStringValueParser::new(), help_heading = HEADING)]
    llm_model: Vec<String>,
    /// Dollars for a million tokens, where the upstream tells no prices
    #[arg(long, value_name = "[MODEL=]IN,OUT", help_heading = HEADING)]
    llm_price: Vec<GivenPrice>,
    /// The most that the whole run may spend
    #[arg(long, value_name = "USD", help_heading = HEADING)]
    llm_budget: Option<Usd>,
    /// Refuse an episode's calls once it has spent this
    #[arg(long, value_name = "USD", help_heading = HEADING)]
    llm_episode_budget: Option<Usd>,
    /// Refuse a slot's calls once it has spent this in an episode
    #[arg(long, value_name = "USD", help_heading = HEADING)]
    llm_slot_budget: Option<Usd>,
    /// Calls a minute for each slot; coworld's hosts allow 30 [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000), help_heading = HEADING)]
    llm_rate: Option<u32>,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Alone {
    #[command(flatten)]
    flags: RelayFlags,
}

#[derive(Args)]
pub struct RelayFlags {
    /// Pass COWORLD_LLM_ENDPOINT or OPENROUTER_API_KEY, and COWORLD_LLM_MODEL, to the players
    #[arg(long)]
    use_llm: bool,
    #[command(flatten)]
    upstream: UpstreamFlags,
    /// Add every call to this file
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    llm_record: Option<PathBuf>,
    /// Answer from this file, and call no upstream; with --llm-record too, pay only for new calls
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    llm_replay: Option<PathBuf>,
    /// A template for the prompt of the player `llm`
    #[arg(long, value_name = "[SLOT:]FILE", help_heading = HEADING)]
    llm_prompt: Vec<String>,
}

impl UpstreamFlags {
    /// The relay of a hub, whose slots hold other players in every episode.
    pub fn open_for_a_hub(&self) -> Result<Option<Relay>> {
        if self.models_of_slots().next().is_some() {
            return Err(Error::usage("a hub takes one --llm-model for all slots"));
        }
        self.open(None, None)
    }

    fn open(&self, record: Option<PathBuf>, replay: Option<PathBuf>) -> Result<Option<Relay>> {
        if self.llm_upstream.is_none() && replay.is_none() {
            // A budget that nothing keeps must not pass unnoticed.
            let stray = self.as_given().first().map(|(flag, _)| *flag);
            let stray = stray.or(self.llm_model.first().map(|_| "llm-model"));
            return match stray.or(record.map(|_| "llm-record")) {
                Some(flag) => Err(Error::usage(format!("--{flag} needs a relay"))
                    .hint("give --llm-upstream URL; there is no default")),
                None => Ok(None),
            };
        }
        let only_replays = replay.is_some() && record.is_none();
        if only_replays && self.llm_upstream.is_some() {
            terminal::talk(&terminal::note(
                "--llm-replay calls no upstream; add --llm-record with the same file to pay for new calls",
            ));
        }
        let address = self.llm_upstream.as_deref().filter(|_| !only_replays);
        let settings = Settings {
            upstream: address.map(|address| self.upstream(address)).transpose()?,
            model: self.model_of_all().cloned(),
            prices: self.llm_price.clone(),
            limits: Limits {
                run: self.llm_budget,
                episode: self.llm_episode_budget,
                slot: self.llm_slot_budget,
                calls_per_minute: self.llm_rate,
            },
            record,
            replay,
        };
        Relay::open(settings).map(Some)
    }

    fn upstream(&self, address: &str) -> Result<Upstream> {
        // The parser of flags would quote an address that holds a key.
        let address: Address = address
            .parse()
            .map_err(|fix| Error::usage("--llm-upstream is not a server's address").hint(fix))?;
        let read = |name: &str| {
            let value = std::env::var(name).ok()?;
            Some(value.trim().to_owned()).filter(|key| !key.is_empty())
        };
        let key = match &self.llm_api_key_env {
            Some(name) => Some(read(name).ok_or_else(|| {
                Error::usage("--llm-api-key-env names no variable that is set")
                    .hint("export the key, and give its variable's name")
            })?),
            None => read(KEY_VARIABLE).or_else(|| read(address.usual_key_variable()?)),
        };
        let api = match self.llm_api {
            Some(ApiFlag::Openai) => Api::OpenAi,
            Some(ApiFlag::Anthropic) => Api::Anthropic,
            None => address.usual_api(),
        };
        Upstream::new(address, api, key)
    }

    fn model_of_all(&self) -> Option<&String> {
        self.llm_model
            .iter()
            .rfind(|word| Variable::model_of_a_slot(word).is_none())
    }

    fn models_of_slots(&self) -> impl Iterator<Item = Variable> {
        self.llm_model
            .iter()
            .filter_map(|word| Variable::model_of_a_slot(word))
    }

    /// All but the models of slots, which follow their players.
    fn as_given(&self) -> Vec<(&'static str, String)> {
        let api = self
            .llm_api
            .and_then(|api| Some(api.to_possible_value()?.get_name().to_owned()));
        let dollars = |amount: Option<Usd>| amount.map(|amount| amount.dollars().to_string());
        let single = [
            (
                "llm-upstream",
                self.llm_upstream.as_deref().map(text::without_logins),
            ),
            ("llm-api", api),
            ("llm-api-key-env", self.llm_api_key_env.clone()),
            ("llm-model", self.model_of_all().cloned()),
            ("llm-budget", dollars(self.llm_budget)),
            ("llm-episode-budget", dollars(self.llm_episode_budget)),
            ("llm-slot-budget", dollars(self.llm_slot_budget)),
            ("llm-rate", self.llm_rate.map(|rate| rate.to_string())),
        ];
        let single = single
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value?)));
        let prices = self
            .llm_price
            .iter()
            .map(|price| ("llm-price", price.to_string()));
        single.chain(prices).collect()
    }
}

impl RelayFlags {
    /// Reads the flags that the Python package has made of its keywords.
    pub fn parse(words: &[String]) -> Result<Self> {
        let parsed = Alone::try_parse_from(words).map_err(|error| {
            let whole = error.to_string();
            let first_part = whole.split("\n\n").next().unwrap_or_default();
            Error::usage(text::one_line(
                first_part.trim_start_matches("error: "),
                300,
            ))
        });
        Ok(parsed?.flags)
    }

    /// Opens the relay, if one is asked for, and adds what the players get to `spec`'s variables.
    pub fn add_to(&self, spec: &mut EpisodeSpec) -> Result<()> {
        for word in &self.llm_prompt {
            spec.variables.push(Variable::read_prompt(word)?);
        }
        spec.variables.extend(self.upstream.models_of_slots());
        spec.llm = self.open()?;
        if self.use_llm && spec.llm.is_none() {
            spec.variables.extend(llm_variables()?);
        }
        Ok(())
    }

    fn open(&self) -> Result<Option<LlmSpec>> {
        let relay = self
            .upstream
            .open(self.llm_record.clone(), self.llm_replay.clone())?;
        let mut flags = self.upstream.as_given();
        // An episode repeats only with the answers that it had.
        let replay = self.llm_record.as_ref().or(self.llm_replay.as_ref());
        if self.llm_record.is_none() && replay.is_some() {
            flags.retain(|(flag, _)| *flag == "llm-model");
        }
        for (flag, path) in [
            ("llm-record", self.llm_record.as_ref()),
            ("llm-replay", replay),
        ] {
            flags.extend(path.map(|path| (flag, path.display().to_string())));
        }
        Ok(relay.map(|relay| LlmSpec {
            is_for_all_players: self.use_llm,
            flags,
            ..LlmSpec::of(relay)
        }))
    }
}

/// A header, and a row for each caller that made a call. `total` is all that the run has made.
pub fn usage_rows<'a>(
    callers: impl Iterator<Item = (String, &'a Usage)>,
    total: Option<&Usage>,
) -> Vec<Vec<String>> {
    let mut callers: Vec<_> = callers.filter(|(_, usage)| !usage.is_empty()).collect();
    let listed = callers
        .iter()
        .fold(0, |sum, (_, usage)| usage.calls.saturating_add(sum));
    if let Some(total) = total.filter(|total| !total.is_empty() && total.calls != listed) {
        callers.push(("this run, in all".to_owned(), total));
    }
    if callers.is_empty() {
        return Vec::new();
    }
    let header = [
        "calls to models",
        "calls",
        "tokens in",
        "tokens out",
        "cost",
    ];
    let row = |(name, usage): (String, &Usage)| {
        let tokens = [usage.input_tokens, usage.output_tokens].map(|count| count.to_string());
        [&[name, calls(usage)][..], &tokens, &[cost(usage)]].concat()
    };
    [header.map(str::to_owned).to_vec()]
        .into_iter()
        .chain(callers.into_iter().map(row))
        .collect()
}

/// The same for a terminal, with an empty line after it. It is nothing if there was no call.
pub fn usage_table(rows: &[Vec<String>]) -> String {
    match rows {
        [] => String::new(),
        _ => terminal::table(rows, &[1, 2, 3, 4]) + "\n",
    }
}

/// The table of a run that does not tell its callers apart.
pub fn total_table(total: Option<&Usage>) -> String {
    usage_table(&usage_rows([].into_iter(), total))
}

fn calls(usage: &Usage) -> String {
    let kinds = [
        (usage.replayed_calls, "replayed"),
        (usage.refused_calls, "refused"),
    ];
    let kinds = kinds.iter().filter(|(count, _)| *count > 0);
    match text::list(kinds.map(|(count, kind)| format!("{count} {kind}"))) {
        kinds if kinds.is_empty() => usage.calls.to_string(),
        kinds => format!("{} ({kinds})", usage.calls),
    }
}

fn cost(usage: &Usage) -> String {
    match (usage.unpriced_calls, usage.cost_usd) {
        (0, cost) => cost.to_string(),
        (_, Usd::ZERO) => "unknown".to_owned(),
        (_, cost) => format!("{cost} or more"),
    }
}
