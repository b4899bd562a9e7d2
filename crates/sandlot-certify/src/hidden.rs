//! `hidden-information`: a secret commit changes nothing that anyone else is sent.
//!
//! We take every slot and a spectator's place, play the plainest moves up to the first secret ask,
//! and vary only that answer. The answer that would reveal it is never given, so whatever arrives
//! has arrived before the reveal, however late.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use futures_util::{FutureExt, SinkExt};
use sandlot_base::json::{JsonPath, Object, first_difference};
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_run::drill::Drill;
use sandlot_run::episode::play::probes;
use sandlot_run::episode::play::probes::Socket;
use sandlot_run::episode::{Control, Event};
use sandlot_run::plan::{PlayerSpec, Runtime};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tungstenite::Message;

use crate::Certifier;
use crate::purpose::Purpose;
use crate::recording::Difference;
use crate::step::{Finding, Step};
use crate::trials::NotRun;

/// How long nothing must arrive before a look is complete: at first, and to confirm a difference.
const QUIET: [Duration; 2] = [Duration::from_millis(30), Duration::from_millis(1000)];
/// A game that never stops sending is looked at for this many quiet times.
const LONGEST_LOOK: u32 = 4;

/// The position among each field's legal values, or `None` for an illegal answer: that a commit
/// fell back can give it away too.
type Commit = Option<usize>;

/// The first is what the others are compared with.
const COMMITS: [Commit; 4] = [Some(0), Some(1), Some(usize::MAX), None];

#[derive(Clone, Copy)]
struct Secret<'a> {
    ask: &'a str,
    revealed_by: &'a str,
}

/// By onlooker, the frames that it was sent; or why the secret ask never came.
type Look = Result<Value, String>;

impl Certifier<'_> {
    pub(super) async fn hidden_information(&self) -> Result<Step, NotRun> {
        let secrets: std::collections::BTreeMap<_, _> = self
            .fixtures
            .files
            .iter()
            .flat_map(|file| &file.fixture.secret_asks)
            .collect();
        if !self.profile().speaks_ask_protocol {
            return Ok(Step::skip("the game does not speak the ask protocol"));
        } else if self.trials.plan.runtime == Runtime::Embedded {
            return Ok(Step::skip("the embedded runtime sends no frames"));
        } else if secrets.is_empty() {
            return Ok(Step::skip(
                r#"if an answer is secret until a later one, add "secret_asks": {"ASK": "LATER_ASK"} to a fixture in certification/"#,
            ));
        }
        let mut findings = Vec::new();
        for (ask, revealed_by) in &secrets {
            match self.leak(Secret { ask, revealed_by }).await? {
                Ok(leak) => findings.extend(leak),
                Err(why) => {
                    findings.push(Finding::new(format!("`{ask}` could not be tested: {why}")))
                }
            }
        }
        Ok(Step::unless(
            findings,
            "information_leaked",
            format!(
                "nobody else could tell what was answered to: {}",
                text::list(secrets.keys())
            ),
        ))
    }

    async fn leak(&self, secret: Secret<'_>) -> Result<Result<Option<Finding>, String>, NotRun> {
        let looks =
            async |commits: &[Commit], quiet| -> Result<Result<Vec<Value>, String>, NotRun> {
                let looks = join_all(
                    commits
                        .iter()
                        .map(|&commit| self.look(secret, commit, quiet)),
                )
                .await;
                Ok(looks
                    .into_iter()
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter()
                    .collect())
            };
        match looks(&COMMITS, QUIET[0]).await? {
            Ok(looks) if looks.iter().any(|look| *look != looks[0]) => {}
            settled => return Ok(settled.map(|_| None)),
        }
        // A slow frame or a timestamp also makes a difference, so look again: longer, and at the
        // first commit twice, to learn what varies by itself.
        let commits = [&COMMITS[..1], &COMMITS].concat();
        Ok(looks(&commits, QUIET[1]).await?.map(|mut looks| {
            let (first, others) = looks.split_at_mut(2);
            others
                .iter_mut()
                .zip(["the second", "the last", "a fallback"])
                .find_map(|(other, change)| {
                    let mut usual = first[0].clone();
                    forget_noise(&mut usual, &first[1], other);
                    let Difference {
                        path,
                        sides: [one, two],
                    } = Difference::at(first_difference(&usual, other)?, [&usual, other]);
                    let evidence = vec![
                        format!("with the first legal answer: {one}").into(),
                        format!("with {change}: {two}").into(),
                    ];
                    let (onlooker, frame) = (
                        JsonPath(path.0[..1].to_vec()),
                        JsonPath(path.0[1..].to_vec()),
                    );
                    let message = format!(
                        "{onlooker} can tell what was answered to `{}`, from frames{frame}",
                        secret.ask
                    );
                    Some(Finding {
                        evidence,
                        ..Finding::new(message)
                    })
                })
        }))
    }

    async fn look(
        &self,
        secret: Secret<'_>,
        commit: Commit,
        quiet: Duration,
    ) -> Result<Look, NotRun> {
        let mut spec = self.trials.spec(Purpose::Drill);
        spec.players = vec![PlayerSpec::External];
        spec.options.is_joined_by_us = true;
        let (sender, mut links) = mpsc::unbounded_channel();
        let observer = move |event: Event| {
            if let Event::SlotOpen { url, .. } = event {
                let _ = sender.send(url.to_owned());
            }
        };
        let control = Control {
            stop: self.extras.stop.child_token(),
            observer: Arc::new(observer),
        };
        let onlook = async {
            let mut urls = Vec::new();
            while urls.len() < self.trials.plan.seats.len() {
                urls.push(links.recv().await.unwrap_or_default());
            }
            let look = Onlookers::join(&urls)
                .then(async |onlookers| onlookers?.look(secret, commit, quiet).await)
                .await;
            control.stop.cancel();
            look
        };
        let play = async {
            let trial = self.trials.play(spec, &control).await;
            control.stop.cancel();
            trial
        };
        let mut look = None;
        let (trial, _) = tokio::join!(
            play,
            control
                .stop
                .run_until_cancelled(async { look = Some(onlook.await) })
        );
        match (look, trial) {
            (Some(look), _) => Ok(look),
            (None, trial) => Ok(Err(trial?
                .record
                .failure
                .map_or("the game ended first".to_owned(), |failure| failure.message))),
        }
    }
}

/// Each slot's socket, and then a spectator's.
struct Onlookers {
    address: SocketAddr,
    sockets: Vec<Socket>,
    frames: Vec<Vec<Value>>,
}

impl Onlookers {
    async fn join(urls: &[String]) -> Result<Self, String> {
        let parts: Vec<_> = urls
            .iter()
            .filter_map(|url| url.strip_prefix("ws://")?.split_once('/'))
            .collect();
        let address = parts
            .first()
            .and_then(|(address, _)| address.parse().ok())
            .ok_or("the game has no slot")?;
        // The spectator is in place before play can start, so that it sees all of it.
        let (spectator, first) = spectate(address).await?;
        let mut sockets = Vec::new();
        for (_, query) in &parts {
            sockets.push(
                probes::open(address, query)
                    .await
                    .map_err(probes::Flaw::into_message)?,
            );
        }
        let mut frames = vec![Vec::new(); sockets.len()];
        sockets.push(spectator);
        frames.push(vec![first]);
        Ok(Self {
            address,
            sockets,
            frames,
        })
    }

    async fn look(mut self, secret: Secret<'_>, commit: Commit, quiet: Duration) -> Look {
        let ended = || {
            format!(
                "with the first legal answer to every ask, the game ended before `{}` and `{}` were both asked",
                secret.ask, secret.revealed_by
            )
        };
        let (mut committer, mut is_held, slots) = (None, false, self.sockets.len() - 1);
        while committer.is_none() || !is_held {
            let (slot, frame) = self.next().await.ok_or_else(ended)?;
            if slot == slots || frame["type"] != "observation" {
                continue;
            }
            let is_secret = committer.is_none() && frame["ask"] == secret.ask;
            let action = match commit {
                None if is_secret => Object::new(),
                Some(position) if is_secret => Drill::plain_action(&frame, position),
                _ if frame["ask"] == secret.revealed_by => {
                    is_held = true;
                    continue;
                }
                _ if committer == Some(slot) && frame["rejected"]["ask_id"] == frame["ask_id"] => {
                    continue;
                }
                _ => Drill::plain_action(&frame, 0),
            };
            committer = committer.or(is_secret.then_some(slot));
            let reply = json!({"type": "action", "action": action, "ask_id": frame["ask_id"]});
            self.sockets[slot]
                .send(Message::text(reply.to_string()))
                .await
                .map_err(|_| ended())?;
        }
        let stragglers =
            async { while let Ok(Some(_)) = tokio::time::timeout(quiet, self.next()).await {} };
        let _ = tokio::time::timeout(quiet * LONGEST_LOOK, stragglers).await;
        let latecomer = spectate(self.address).await?.1;
        Ok(self.seen_by_others(committer.unwrap_or_default(), latecomer))
    }

    async fn next(&mut self) -> Option<(usize, Value)> {
        let (message, index, _) = select_all(
            self.sockets
                .iter_mut()
                .map(|socket| Box::pin(probes::next_data(socket))),
        )
        .await;
        let frame = read(message?);
        self.frames[index].push(frame.clone());
        Some((index, frame))
    }

    fn seen_by_others(mut self, committer: Slot, latecomer: Value) -> Value {
        // A game that repeats its state on a clock says nothing new by that.
        self.frames.iter_mut().for_each(Vec::dedup);
        let spectator = self.frames.pop().unwrap_or_default();
        let slots = self
            .frames
            .into_iter()
            .enumerate()
            .filter(|&(slot, _)| slot != committer);
        let slots = slots.map(|(slot, frames)| (format!("slot {slot}"), frames));
        slots
            .chain([
                ("a spectator".to_owned(), spectator),
                ("a spectator who joins late".to_owned(), vec![latecomer]),
            ])
            .collect()
    }
}

async fn spectate(address: SocketAddr) -> Result<(Socket, Value), String> {
    let watch = async {
        let mut socket = probes::open(address, "global").await?;
        let first =
            probes::first_message(&mut socket, None, "/global", probes::FIRST_MESSAGE).await?;
        Ok((socket, read(first)))
    };
    watch.await.map_err(probes::Flaw::into_message)
}

fn read(message: Message) -> Value {
    let bytes = message.into_data();
    let mut frame =
        serde_json::from_slice(&bytes).unwrap_or_else(|_| Value::from(text::hex(&bytes)));
    frame
        .as_object_mut()
        .map(|fields| fields.shift_remove("timeout_seconds"));
    frame
}

/// Blanks, in `usual` and `other`, whatever differs between `usual` and `again`.
fn forget_noise(usual: &mut Value, again: &Value, other: &mut Value) {
    match (&mut *usual, again, &mut *other) {
        (Value::Array(usual), Value::Array(again), Value::Array(other)) => {
            if usual.len() != again.len() {
                let shared = usual.len().min(again.len()).min(other.len());
                usual.truncate(shared);
                other.truncate(shared);
            }
            usual
                .iter_mut()
                .zip(again)
                .zip(other)
                .for_each(|((usual, again), other)| forget_noise(usual, again, other));
        }
        (Value::Object(usual), Value::Object(_), Value::Object(other)) => {
            for (key, usual) in usual {
                other
                    .get_mut(key)
                    .into_iter()
                    .for_each(|other| forget_noise(usual, &again[key], other));
            }
        }
        (usual, _, other) if usual != again => (*usual, *other) = (Value::Null, Value::Null),
        _ => {}
    }
}
