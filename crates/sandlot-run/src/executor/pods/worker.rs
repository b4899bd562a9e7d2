//! `sandlot pod work`: plays the episodes that it is sent, in the containers of its pod.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use tokio::sync::{mpsc, oneshot};

use super::calls::SentCalls;
use super::messages::{Report, SILENCE, VERSION, WorkerRequest};
use super::roles;
use crate::episode::files::plain_files;
use crate::episode::play::{Episode, Played};
use crate::episode::{Control, Event, Failure, Party, Scratch};
use crate::executor::Keep;
use crate::plan::{Plan, Plans, Seed};
use crate::registry::Installation;
use crate::runtime::cluster::pod;
use crate::runtime::cluster::pod::PodContainer;
use crate::runtime::{Ending, Lane};

const PIECE: u64 = 192 << 10;

/// Serves the batch at the other end of this process's standard input and output.
pub async fn work(installation: &Installation) -> Result<()> {
    send(&Report::Hello {
        version: VERSION.to_owned(),
    });
    let mut requests = read_requests();
    let Some(WorkerRequest::Brief { plans, keep }) = requests.recv().await else {
        return Err(Error::machine(
            "this pod was sent no batch that it can read",
        ));
    };
    let mut plans = plans.unpack(installation, &pod::secrets())?;
    let calls = SentCalls::new(send);
    for plan in plans.iter_mut().filter(|plan| plan.uses_the_relay()) {
        plan.far_relay = Some(calls.clone().handler());
    }
    let roles = roles::of(&plans);
    let containers = roles.iter().map(|role| role.container.clone());
    let containers: Vec<_> = containers.chain([pod::WORKER.to_owned()]).collect();
    let (mut lines, mut deaths) = (pod::connect(&containers).await?.into_iter(), HashMap::new());
    let lane = pod::lane(roles.into_iter().zip(&mut lines).map(|(role, line)| {
        let ((death, ending), memory) = (oneshot::channel(), role.limits.memory);
        deaths.insert(role.container.clone(), (death, memory));
        PodContainer {
            container: role.container,
            key: role.key,
            line,
            memory,
            ending,
        }
    }));
    let (assign, assigned) = mpsc::unbounded_channel();
    let obey = async {
        while let Some(request) = requests.recv().await {
            match request {
                WorkerRequest::Play { number, seed } => drop(assign.send((number, seed))),
                WorkerRequest::Died {
                    container,
                    out_of_memory,
                } => {
                    let Some((death, memory)) = deaths.remove(&container) else {
                        continue;
                    };
                    let _ = death.send(match out_of_memory {
                        true => Ending::OutOfMemory(memory),
                        false => Ending::Lost("its container was stopped".to_owned()),
                    });
                }
                WorkerRequest::Answer { id, response } => calls.answer(id, response),
                WorkerRequest::Beat => send(&Report::Beat),
                WorkerRequest::Brief { .. } => {}
            }
        }
    };
    // Whichever way this ends, the lines close, and that ends every container of the pod.
    tokio::select! {
        () = obey => Ok(()),
        played = play_all(&plans, keep, &lane, assigned) => played,
    }
}

async fn play_all(
    plans: &[Plan],
    keep: Keep,
    lane: &Lane,
    mut assigned: mpsc::UnboundedReceiver<(u64, Option<Seed>)>,
) -> Result<()> {
    let control = Control {
        stop: Default::default(),
        observer: Arc::new(pass_on),
    };
    let mut is_new = true;
    while let Some((number, seed)) = assigned.recv().await {
        let episode = Episode {
            plan: &plans[Plans::turn(number, plans.len())],
            number,
            seed,
        };
        let Played {
            record, scratch, ..
        } = crate::executor::reuse::play_and_confirm(
            episode,
            lane,
            Path::new(pod::SCRATCH),
            &control,
        )
        .await?;
        let Some(mut record) = record else { break };
        if let Some(failure) = record
            .failure
            .as_ref()
            .filter(|it| !is_new && may_be_a_leftover(it))
        {
            let message = format!("{}; it will be played again", failure.message);
            send(&Report::Trouble {
                slot: failure.slot.unwrap_or_default(),
                message,
            });
            break;
        }
        // The relay may yet void the episode, and then its files are those of a failure.
        if keep.keeps(&record) || keep == Keep::Failed && episode.plan.uses_the_relay() {
            send_files(&scratch)?;
        }
        send(&Report::Finished {
            replay: record.replay.take(),
            record: record.into(),
        });
        is_new = false;
        if lane.is_spent() {
            break;
        }
    }
    send(&Report::Spent);
    Ok(())
}

/// What the last episode left, such as its files or its closed connections, can fail a sound
/// program. Only a new pod shows whether the fault is the program's.
fn may_be_a_leftover(failure: &Failure) -> bool {
    failure.party != Party::Host
}

/// Ends when the input does. A connection can also die without closing, and then a write may
/// block for ever, so silence ends the whole process.
fn read_requests() -> mpsc::UnboundedReceiver<WorkerRequest> {
    let ((pass, requests), (heard, hearing)) =
        (mpsc::unbounded_channel(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let lines = io::stdin().lines().map_while(io::Result::ok);
        for request in lines.map_while(|line| serde_json::from_str(&line).ok()) {
            let _ = (pass.send(request), heard.send(()));
        }
    });
    std::thread::spawn(move || {
        while hearing.recv_timeout(SILENCE).is_ok() {}
        std::process::exit(0);
    });
    requests
}

fn send(report: &Report) {
    let _ = io::stdout()
        .lock()
        .write_all((json::compact(report) + "\n").as_bytes());
}

fn pass_on(event: Event) {
    send(&match event {
        Event::Output { speaker, line, .. } => Report::Output {
            speaker,
            line: line.to_owned(),
        },
        Event::Fallback { fallback, .. } => Report::Fallback(fallback.clone()),
        Event::Warning(message) => Report::Warning(message.into()),
        Event::Trouble { slot, message, .. } => Report::Trouble {
            slot,
            message: message.into(),
        },
        _ => return,
    });
}

fn send_files(scratch: &Scratch) -> Result<()> {
    // JSON cannot carry a name that is not text.
    for name in plain_files(&scratch.kept())
        .into_iter()
        .filter(|name| name.to_str().is_some())
    {
        let path = scratch.kept().join(&name);
        let mut file = File::open(&path).at("read", &path)?;
        let mode = file.metadata().at("read", &path)?.mode();
        loop {
            let mut piece = Vec::new();
            (&mut file)
                .take(PIECE)
                .read_to_end(&mut piece)
                .at("read", &path)?;
            send(&Report::File {
                name: name.clone(),
                mode,
                base64: BASE64_STANDARD.encode(&piece),
            });
            if piece.len() < PIECE as usize {
                break;
            }
        }
    }
    Ok(())
}
