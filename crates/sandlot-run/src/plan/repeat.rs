//! The command line that plays one episode of a plan again.

use sandlot_base::{json, text};
use serde_json::Value;

use super::{CommandOrigin, NO_SLOT, Options, Plan, PlayerSpec, Runtime, Seed, Variable};

impl Plan {
    /// The command that plays one episode of this plan again. Secrets appear by name only.
    pub fn repeat_command(&self, seed: Option<Seed>) -> String {
        if self.has_functions() || self.source.origin.is_the_callers() {
            return self.mask.text(&self.repeat_in_python(seed));
        }
        let mut words = vec!["sandlot".to_owned(), "run-episode".to_owned()];
        words.push(self.source.given.clone());
        words.extend(
            self.spec
                .request
                .iter()
                .map(|path| path.display().to_string()),
        );
        words.extend(self.spec.players.iter().map(ToString::to_string));
        for (name, value) in self.flags(seed) {
            words.extend([format!("--{name}"), value]);
        }
        if self.spec.gives_all_players_the_relay() {
            words.push("--use-llm".to_owned());
        }
        if self.options.checks_the_replay() {
            words.push("--verify-replay".to_owned());
        }
        self.mask.text(&text::shell_line(words))
    }

    /// No command can name a function, so this is a call. Python reads these strings of JSON's too.
    fn repeat_in_python(&self, seed: Option<Seed>) -> String {
        let player = |player: &PlayerSpec| match player {
            PlayerSpec::Function(name) => name.clone(),
            other => json::compact(&other.to_string()),
        };
        let mut arguments = vec![
            match self.source.origin.is_the_callers() {
                true => self.source.given.clone(),
                false => json::compact(&self.source.given),
            },
            format!("[{}]", text::list(self.spec.players.iter().map(player))),
        ];
        arguments.extend(seed.map(|seed| format!("seed={seed}")));
        let variant = self.spec.variant.iter();
        arguments.extend(variant.map(|id| format!("variant={}", json::compact(id))));
        if !self.spec.settings.is_empty() {
            let config = self.spec.settings.iter().cloned().collect();
            arguments.push(format!("config={}", python_literal(&config)));
        }
        if self.runtime != Runtime::Embedded {
            arguments.push(format!("runtime=\"{}\"", self.runtime));
        }
        for (keyword, is_secret) in [("env", false), ("secret_env", true)] {
            let given = self
                .spec
                .variables
                .iter()
                .filter(|it| it.slot != Some(NO_SLOT));
            let entries = given.filter(|it| it.secret == is_secret).map(python_entry);
            let entries = text::list(entries);
            arguments.extend((!entries.is_empty()).then(|| format!("{keyword}={{{entries}}}")));
        }
        for (flag, value) in self.spec.llm.iter().flat_map(|llm| &llm.flags) {
            arguments.push(format!(
                "{}={}",
                flag.replace('-', "_"),
                json::compact(value)
            ));
        }
        if self.spec.gives_all_players_the_relay() {
            arguments.push("use_llm=True".to_owned());
        }
        format!("sandlot.run({})", text::list(arguments))
    }

    /// The flags that take a value.
    fn flags(&self, seed: Option<Seed>) -> Vec<(&'static str, String)> {
        let Self { spec, options, .. } = self;
        let mut flags = Vec::new();
        if self
            .launches()
            .any(|launch| launch.command_origin == CommandOrigin::RunFlag)
        {
            flags.extend(spec.run.iter().map(|word| ("run", word.clone())));
        }
        flags.extend(spec.variant.clone().map(|id| ("variant", id)));
        for (key, value) in &spec.settings {
            flags.push(("set", format!("{key}={value}")));
        }
        match spec.runtime {
            // One episode is easier to look into on this machine, and plays the same there.
            Some(Runtime::Kubernetes) => flags.push(("runtime", Runtime::Docker.to_string())),
            Some(runtime) => flags.push(("runtime", runtime.to_string())),
            None => {}
        }
        let given = spec
            .variables
            .iter()
            .filter(|variable| variable.slot != Some(NO_SLOT));
        let mut variables: Vec<_> = given.filter_map(Variable::as_flag).collect();
        variables.dedup();
        flags.extend(variables);
        flags.extend(spec.llm.iter().flat_map(|llm| llm.flags.clone()));
        let usual = Options::default();
        if options.timeout != usual.timeout {
            flags.push(("timeout-seconds", options.timeout.as_secs_f64().to_string()));
        }
        if options.player_exit_timeout != usual.player_exit_timeout {
            let seconds = options.player_exit_timeout.as_secs_f64();
            flags.push(("player-exit-timeout-seconds", seconds.to_string()));
        }
        flags.extend(seed.map(|seed| ("seed", seed.to_string())));
        flags
    }
}

/// A variable as an entry of a dict. A secret's value is left to the environment.
fn python_entry(variable: &Variable) -> String {
    let slot = variable.slot.map(|slot| format!("{slot}:"));
    let key = json::compact(&(slot.unwrap_or_default() + &variable.name));
    match variable.secret {
        true => format!("{key}: os.environ[{}]", json::compact(&variable.name)),
        false => format!("{key}: {}", json::compact(&variable.value)),
    }
}

fn python_literal(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Array(items) => format!("[{}]", text::list(items.iter().map(python_literal))),
        Value::Object(fields) => {
            let field = |(key, value)| format!("{}: {}", json::compact(key), python_literal(value));
            format!("{{{}}}", text::list(fields.iter().map(field)))
        }
        Value::Number(_) | Value::String(_) => value.to_string(),
    }
}
