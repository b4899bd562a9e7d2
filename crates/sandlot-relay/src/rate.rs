//! How often a caller may call.

use std::time::Duration;

/// An allowance of calls that refills evenly, and holds a minute's worth at most.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    /// When it will be full again.
    full_at: Duration,
}

impl Allowance {
    /// Takes one call, or says how long it is until there is one.
    pub fn take(&mut self, now: Duration, per_minute: u32) -> Result<(), Duration> {
        let minute = Duration::from_secs(60);
        let full_at = self.full_at.max(now) + minute / per_minute.max(1);
        match full_at.saturating_sub(now + minute) {
            Duration::ZERO => {
                self.full_at = full_at;
                Ok(())
            }
            wait => Err(wait),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minutes_calls_pass_at_once_and_a_refused_one_uses_nothing() {
        let (mut allowance, at) = (Allowance::default(), Duration::from_secs);
        for _ in 0..30 {
            assert_eq!(allowance.take(at(5), 30), Ok(()));
        }
        assert_eq!(allowance.take(at(5), 30), Err(at(2)));
        assert_eq!(allowance.take(at(6), 30), Err(at(1)));
        assert_eq!(allowance.take(at(7), 30), Ok(()));
        assert_eq!(allowance.take(at(7), 30), Err(at(2)));
    }
}
