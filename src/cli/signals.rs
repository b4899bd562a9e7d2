//! Stopping only escalates: the first signal ends the run in good order, the third at once.

use std::sync::mpsc;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, terminal};
use crate::util::error::{Error, Result};

/// A token that Ctrl-C, SIGTERM and a closed terminal cancel.
///
/// It listens on a thread of its own, so that it works while the main one is busy.
pub fn stop_token() -> Result<CancellationToken> {
    let (token, (ready, listening)) = (CancellationToken::new(), mpsc::channel());
    let stop = token.clone();
    let listen = async move {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        // Under nohup, hang-ups are ignored, and must stay so. Only then is no stream a terminal.
        let on_a_terminal = std::io::IsTerminal::is_terminal(&std::io::stderr());
        let mut hangup =
            signal(if on_a_terminal { SignalKind::hangup() } else { SignalKind::terminate() })?;
        let _ = ready.send(());
        for received in 1.. {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv(), if on_a_terminal => {}
            }
            match received {
                1 => stop.cancel(),
                2 => terminal::talk(&terminal::note(
                    "cleaning up; once more leaves that to the next run",
                )),
                _ => std::process::exit(Exit::Interrupted as i32),
            }
        }
        std::io::Result::Ok(())
    };
    let thread =
        move || tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(listen);
    let started = std::thread::Builder::new().spawn(thread).is_ok() && listening.recv().is_ok();
    started.then_some(token).ok_or_else(|| Error::machine("cannot listen for signals"))
}
