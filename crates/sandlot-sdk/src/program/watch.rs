//! Notices rules in this process that are stuck in a loop.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::Game;
use sandlot_core::fault::{Fault, Trail};

pub const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
/// Looks are counted, and not time, so that a machine that was asleep finds no fault.
const LOOKS: u32 = 40;
/// Rules may recurse as deeply as they could on a main thread.
const STACK: usize = 16 << 20;

/// Does `work` on another thread. Nothing can stop that, so after a fault it runs until the process ends.
pub fn watch<G: Game, T: Send + 'static>(
    trail: &Trail<G>,
    between_looks: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Result<T, Fault>> {
    let (sender, done) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK);
    let started = thread.spawn(move || drop(sender.send(work())));
    started.map_err(|error| Error::machine("cannot start a thread").cause(error))?;
    let (mut position, mut looks) = (None, 0);
    while looks < LOOKS * position.map_or(1, |(_, patience)| patience) {
        match done.recv_timeout(between_looks) {
            Ok(done) => return Ok(Ok(done)),
            Err(RecvTimeoutError::Disconnected) => return Err(Error::input("the game panicked")),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let before = std::mem::replace(&mut position, trail.position());
        looks = if position.is_some() && position == before {
            looks + 1
        } else {
            0
        };
    }
    let time = text::duration(between_looks * looks);
    let summary = format!("an endless loop: they have not returned for {time}");
    Ok(Err(trail.fault(summary.into())))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use sandlot_core::linked::Linked;

    use super::*;

    #[test]
    fn work_that_never_leaves_the_rules_is_a_fault_with_its_seed() {
        let trail = Arc::<Trail<Linked>>::default();
        let (used, (_release, stuck)) = (trail.clone(), mpsc::channel::<()>());
        let work = move || {
            used.begin(7);
            used.guard(|| stuck.recv())
        };
        let fault = watch(&trail, Duration::from_millis(1), work)
            .unwrap()
            .unwrap_err();
        assert!(fault.summary.starts_with("an endless loop") && fault.seed == 7);
    }

    #[test]
    fn waiting_outside_the_rules_is_none() {
        let wait = || std::thread::sleep(Duration::from_micros(10) * LOOKS * 100);
        let watched = watch(&Trail::<Linked>::default(), Duration::from_micros(10), wait);
        assert_eq!(watched.unwrap(), Ok(()));
    }
}
