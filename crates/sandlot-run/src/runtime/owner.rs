//! Which run a container, a network or a process belongs to, and whether that run still lives.
//!
//! The mark holds all that is needed to tell, so runs need no shared file to respect each other.

use std::sync::LazyLock;

use rustix::process::{Pid, test_kill_process};
use sandlot_base::text::sha256_hex;

/// On containers and networks.
pub const LABEL: &str = "sandlot.run";
/// In the environment of child processes, whose own children inherit it.
pub const VARIABLE: &str = "STARTED_BY_SANDLOT";

/// Process ids mean something only on the same host and in the same namespace.
static PLACE: LazyLock<String> = LazyLock::new(|| {
    let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let place = format!(
        "{:?} {}",
        rustix::system::uname().nodename(),
        namespace.display()
    );
    sha256_hex(place.as_bytes())[..8].to_owned()
});

pub static THIS_RUN: LazyLock<String> = LazyLock::new(|| {
    let pid = std::process::id();
    format!(
        "{}-{pid}-{}",
        *PLACE,
        start_time(pid).flatten().unwrap_or(0)
    )
});

/// Only if that is certain: a run that we cannot see may well be alive.
pub fn is_dead(run: &str) -> bool {
    let mut parts = run.split('-');
    let (Some(place), Some(Ok(pid)), Some(Ok(started))) = (
        parts.next(),
        parts.next().map(str::parse::<u32>),
        parts.next().map(str::parse::<u64>),
    ) else {
        return false;
    };
    let is_gone = |pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
    place == *PLACE
        && (i32::try_from(pid)
            .ok()
            .and_then(Pid::from_raw)
            .is_some_and(is_gone)
            || start_time(pid).is_some_and(|now| now != Some(started)))
}

/// Tells a process from a later one with its id. `None` if unknown, `Some(None)` for a zombie.
fn start_time(pid: u32) -> Option<Option<u64>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let is_zombie = fields.next()? == "Z";
    Some(Some(fields.nth(18)?.parse().ok()?).filter(|_| !is_zombie))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_is_surely_gone_is_dead() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(!is_dead(&THIS_RUN));
        assert!(is_dead(&format!("{}-{}-1", *PLACE, child.id())));
        assert!(!is_dead(&format!("elsewhere-{}-1", child.id())));
        assert!(!is_dead("nonsense"));
    }
}
