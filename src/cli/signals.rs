//! Stopping only escalates: the first signal ends the run in good order, the third at once.

use std::process::Command;
use std::sync::mpsc;

use futures_util::future::OptionFuture;
use sandlot_base::error::{Error, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, terminal};

/// A token that Ctrl-C, SIGTERM, SIGQUIT and a hang-up cancel.
///
/// It listens on a thread of its own, so that it works while the main one is busy.
pub fn stop_token() -> Result<CancellationToken> {
    let (token, (ready, listening)) = (CancellationToken::new(), mpsc::channel());
    let stop = token.clone();
    let listen = async move {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut quit = signal(SignalKind::quit())?;
        let mut hangup = (!is_under_nohup())
            .then(|| signal(SignalKind::hangup()))
            .transpose()?;
        let _ = ready.send(());
        let mut requests = 0;
        while requests < 3 {
            tokio::select! {
                _ = interrupt.recv() => requests += 1,
                _ = terminate.recv() => requests += 1,
                _ = quit.recv() => requests += 1,
                // A closing terminal sends several, and none means that someone is impatient.
                Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => {}
            }
            stop.cancel();
            if requests == 2 {
                terminal::talk(&terminal::note(
                    "cleaning up; once more leaves that to the next run",
                ));
            }
        }
        std::process::exit(Exit::Interrupted as i32)
    };
    let thread = move || -> std::io::Result<()> {
        tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?
            .block_on(listen)
    };
    let started = std::thread::Builder::new().spawn(thread).is_ok() && listening.recv().is_ok();
    started
        .then_some(token)
        .ok_or_else(|| Error::machine("cannot listen for signals"))
}

/// Whether we were started with hang-ups ignored. Safe Rust cannot read that setting, but a child
/// inherits it, and then survives a hang-up.
fn is_under_nohup() -> bool {
    let child = Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    child.is_ok_and(|child| child.status.success())
}
