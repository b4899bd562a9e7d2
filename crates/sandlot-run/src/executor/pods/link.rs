//! Our end of the talk with one pod's worker.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, interval, sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec};

use super::calls::TakenCalls;
use super::dispatch::Dispatch;
use super::inbox::{Inbox, Piece};
use super::messages::{BEAT, LONGEST_REPORT, Report, SILENCE, VERSION, WorkerRequest};
use crate::episode::{Event, Party, calls};
use crate::runtime::cluster::OWN_NAME;

/// After an episode shorter than this, a pod is given one in advance, to hide the round trip.
/// Longer ones would only wait there while other pods are idle.
const SHORT_EPISODE_SECONDS: f64 = 1.0;
const RETRY: Duration = Duration::from_secs(1);

/// Why a pod plays no more.
enum End {
    Spent,
    Lost(String),
}

impl End {
    fn damaged() -> Self {
        Self::Lost("it sent a damaged file".to_owned())
    }
}

struct Link<'a, 'r> {
    dispatch: &'a Dispatch<'a, 'r>,
    pod: &'a str,
    /// The episodes that it has been given. The first is being played.
    held: VecDeque<u64>,
    depth: usize,
    /// The files of that first one, so far.
    inbox: Inbox,
    /// Its calls to language models, once it has made one.
    calls: Option<TakenCalls>,
}

/// Uses a pod up. An `Err` ends the batch.
pub async fn serve(dispatch: &Dispatch<'_, '_>, pod: String) -> Result<()> {
    let mut link = Link {
        dispatch,
        pod: &pod,
        held: VecDeque::new(),
        depth: 0,
        inbox: Inbox::new(dispatch.queue.folder.to_owned()),
        calls: None,
    };
    let mut pods = dispatch.pods.subscribe();
    let gone = async {
        drop(pods.wait_for(|pods| !pods.contains_key(&pod)).await);
        // A pod that ended by itself may have a last report on its way.
        sleep(RETRY).await;
    };
    let end = tokio::select! {
        end = link.enter() => end?,
        () = gone => End::Lost("it was deleted or evicted".to_owned()),
    };
    if let End::Lost(why) = end {
        let lost = Error::machine(format!("the pod {pod} was lost")).cause(&why);
        match link.held.pop_front() {
            Some(number) => dispatch.lose(number, lost)?,
            None => dispatch.warn(Error::machine("a pod was lost").cause(why)),
        }
    }
    dispatch.give_back(link.held);
    Ok(())
}

impl Link<'_, '_> {
    async fn enter(&mut self) -> Result<End> {
        let mut worker = loop {
            match self.dispatch.job.enter(self.pod).await {
                Ok(worker) => break worker,
                Err(why) => self
                    .dispatch
                    .warn(Error::machine("cannot enter a pod").cause(why)),
            }
            sleep(RETRY).await;
        };
        let (Some(input), Some(output), Some(errors)) =
            (worker.stdin(), worker.stdout(), worker.stderr())
        else {
            return Ok(End::Lost("it has no streams".to_owned()));
        };
        let end = self.talk(input, output).await?;
        let mut said = Vec::new();
        if let End::Lost(_) = end {
            let _ = timeout(RETRY, errors.take(1000).read_to_end(&mut said)).await;
        }
        Ok(match said.is_empty() {
            true => end,
            false => End::Lost(text::one_line(&String::from_utf8_lossy(&said), 300)),
        })
    }

    async fn talk(
        &mut self,
        mut input: impl AsyncWrite + Unpin,
        output: impl AsyncRead + Unpin,
    ) -> Result<End> {
        let mut reports = FramedRead::new(output, LinesCodec::new_with_max_length(LONGEST_REPORT));
        let (mut pods, mut deaths_told) = (self.dispatch.pods.subscribe(), 0);
        let (mut beats, mut heard) = (interval(BEAT), Instant::now());
        let mut requests = self.dispatch.cluster_batch.brief.clone();
        loop {
            let mut returned = pin!(self.dispatch.returned.notified());
            while self.held.len() < self.depth
                && let Some(number) = self.dispatch.next_episode()
            {
                self.held.push_back(number);
                add(
                    &mut requests,
                    &WorkerRequest::Play {
                        number,
                        seed: self.dispatch.queue.work.seed_of(number),
                    },
                );
            }
            let sent = timeout(SILENCE, input.write_all(requests.as_bytes())).await;
            requests = String::new();
            if sent.is_err() || heard.elapsed() > SILENCE {
                return Ok(End::Lost(format!(
                    "it said nothing for {}",
                    text::duration(SILENCE)
                )));
            }
            tokio::select! {
                line = reports.next() => {
                    let Some(report) = line.and_then(|line| serde_json::from_str(&line.ok()?).ok()) else {
                        return Ok(End::Lost("the connection to it broke".to_owned()));
                    };
                    heard = Instant::now();
                    if let Some(end) = self.take(report).await? {
                        return Ok(end);
                    }
                }
                Some(Some((id, response))) = OptionFuture::from(self.calls.as_mut().map(TakenCalls::next_answer)) => {
                    add(&mut requests, &WorkerRequest::Answer { id, response });
                }
                () = &mut returned => {}
                _ = beats.tick() => add(&mut requests, &WorkerRequest::Beat),
                _ = pods.changed() => {
                    let pods = pods.borrow();
                    let dead = pods.get(self.pod).map(|pod| &pod.dead);
                    let Some(dead) = dead.filter(|dead| dead.len() > deaths_told) else { continue };
                    deaths_told = dead.len();
                    for (container, &out_of_memory) in dead {
                        add(&mut requests, &WorkerRequest::Died { container: container.clone(), out_of_memory });
                    }
                }
            }
        }
    }

    async fn take(&mut self, report: Report) -> Result<Option<End>> {
        let (dispatch, control) = (self.dispatch, &self.dispatch.queue.control);
        let episode = match (&report, self.held.front()) {
            (Report::Hello { version }, _) if version != VERSION => {
                let image = &dispatch.cluster_batch.layout.own_image.remote;
                return Err(Error::input(format!(
                    "{image} is sandlot {version}, and this is {VERSION}"
                ))
                .hint(format!(
                    "name an image of this version with --map-image {OWN_NAME}=IMAGE"
                )));
            }
            (Report::Hello { .. }, _) => {
                self.depth = 1;
                return Ok(None);
            }
            (Report::Spent, _) => return Ok(Some(End::Spent)),
            (_, Some(&episode)) => episode,
            (_, None) => return Ok(None),
        };
        dispatch.last_report.set(Instant::now());
        let work = dispatch.queue.work;
        let slots = work.plans().first().seats.len();
        match report {
            Report::Output { speaker, line } => {
                control.emit(Event::Output {
                    episode,
                    speaker,
                    line: &line,
                });
            }
            Report::Fallback(fallback) if fallback.slot < slots => {
                control.emit(Event::Fallback {
                    episode,
                    fallback: &fallback,
                });
            }
            Report::Warning(message) => control.warn(message),
            Report::Trouble { slot, message } => {
                control.emit(Event::Trouble {
                    episode,
                    slot,
                    message: &message,
                });
            }
            Report::File { name, mode, base64 } => {
                let added = self.inbox.add(Piece { name, mode, base64 }).await?;
                return Ok(added.err().map(|_| End::damaged()));
            }
            Report::Call { id, request } => {
                if self.calls.is_none() {
                    let plan = &work.plans().of_episode(episode);
                    let session = calls::open(
                        dispatch.queue.episode(plan, episode),
                        self.inbox.scratch()?,
                        &plan.mask,
                    );
                    self.calls = session.map(TakenCalls::new);
                }
                if let Some(calls) = &mut self.calls {
                    calls.take(id, request);
                }
            }
            Report::HungUp { id } => self.calls.iter_mut().for_each(|calls| calls.hang_up(id)),
            Report::Finished { mut record, replay } => {
                let mut is_void = false;
                if let Some(calls) = self.calls.take() {
                    let report = calls.into_session().close(&control.stop).await;
                    is_void = report.fault.is_some();
                    let plan = &work.plans().of_episode(episode);
                    calls::conclude(
                        report,
                        dispatch.queue.episode(plan, episode),
                        &mut record,
                        control,
                    );
                }
                // Another pod would do no better with an episode that the relay has voided.
                if let Some(failure) = record.failure.as_ref().filter(|_| !is_void) {
                    // What fails as its pod is being deleted is not to blame.
                    if !dispatch.pods.borrow().contains_key(self.pod)
                        || failure.party == Party::Host
                    {
                        return Ok(Some(End::Lost(failure.message.clone())));
                    }
                }
                let mut scratch = None;
                if dispatch.queue.settings.keep.keeps(&record) {
                    let Ok(files) = self.inbox.collect(&mut record).await? else {
                        return Ok(Some(End::damaged()));
                    };
                    scratch = Some(files);
                }
                self.inbox.clear();
                self.held.pop_front();
                self.depth = if record.seconds < SHORT_EPISODE_SECONDS {
                    2
                } else {
                    1
                };
                (record.episode, record.replay) = (episode, replay);
                dispatch.finish(*record, scratch.as_ref())?;
            }
            _ => {}
        }
        Ok(None)
    }
}

fn add(requests: &mut String, request: &WorkerRequest) {
    requests.push_str(&(json::compact(request) + "\n"));
}
