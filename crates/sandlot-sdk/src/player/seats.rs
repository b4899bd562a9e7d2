//! Gives each episode on a connection an agent of its own.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use sandlot_base::error::Result;
use sandlot_base::json;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Agent;
use super::typed::SOURCE;

thread_local! {
    /// While a frame of several episodes is answered, what [`say`] was given for the current one.
    static SAID: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Writes a line to the log of the episode that is being answered.
pub fn say(line: &str) {
    SAID.with_borrow_mut(|said| match said {
        Some(said) => said.extend([line, "\n"]),
        None => drop(writeln!(std::io::stderr(), "{line}")),
    });
}

/// The part of a frame that the loop itself needs.
#[derive(Deserialize)]
pub(super) struct Header<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    #[serde(default)]
    game: &'a str,
    ask_id: Option<u64>,
    /// These two are a `batch`'s.
    #[serde(default)]
    episodes: Vec<u64>,
    #[serde(default, borrow)]
    messages: Vec<&'a RawValue>,
}

pub(super) struct Seats<'a, New> {
    /// It is given the game's name, which only the first observation tells.
    new_agent: New,
    agents: HashMap<u64, Box<dyn Agent + 'a>>,
}

impl<'a, New: FnMut(&str) -> Result<Box<dyn Agent + 'a>>> Seats<'a, New> {
    pub fn new(new_agent: New) -> Self {
        let agents = HashMap::new();
        Self { new_agent, agents }
    }

    pub fn reply(&mut self, header: Header, frame: &str) -> Result<Option<String>> {
        if header.kind != "batch" {
            return self.reply_in(0, &header, frame);
        }
        let (mut replies, mut logs) = (Vec::new(), BTreeMap::new());
        for (episode, message) in header.episodes.into_iter().zip(header.messages) {
            let header = json::parse(SOURCE, message.get())?;
            SAID.set(Some(String::new()));
            let reply = self.reply_in(episode, &header, message.get());
            logs.extend(
                SAID.take()
                    .filter(|it| !it.is_empty())
                    .map(|it| (episode, it)),
            );
            replies.push(reply?.unwrap_or_else(|| "null".to_owned()));
        }
        let (replies, logs) = (replies.join(","), json::compact(&logs));
        Ok(Some(format!(r#"{{"replies":[{replies}],"logs":{logs}}}"#)))
    }

    fn reply_in(&mut self, episode: u64, header: &Header, message: &str) -> Result<Option<String>> {
        if header.kind != "observation" {
            self.agents.remove(&episode);
            return Ok(None);
        }
        let agent = match self.agents.entry(episode) {
            Entry::Occupied(seat) => seat.into_mut(),
            Entry::Vacant(seat) => seat.insert((self.new_agent)(header.game)?),
        };
        let id = header.ask_id.map(|id| format!(r#","ask_id":{id}"#));
        let id = id.unwrap_or_default();
        let action = agent.act(message)?;
        Ok(action.map(|action| format!(r#"{{"type":"action","action":{action}{id}}}"#)))
    }
}
