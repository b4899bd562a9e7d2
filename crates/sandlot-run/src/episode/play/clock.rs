//! An episode's time, which stands still while the whole machine does.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::runtime::measure;

#[derive(Clone, Copy)]
pub struct Clock {
    began: Instant,
    frozen_before: Duration,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            frozen_before: measure::time_frozen(),
            began: Instant::now(),
        }
    }

    pub fn now(self) -> Duration {
        self.began.elapsed().saturating_sub(self.time_frozen())
    }

    pub fn time_frozen(self) -> Duration {
        measure::time_frozen().saturating_sub(self.frozen_before)
    }

    pub async fn sleep_until(self, time: Duration) {
        while self.now() < time {
            sleep(time.saturating_sub(self.now())).await;
        }
    }

    pub async fn sleep(self, time: Duration) {
        self.sleep_until(self.now().saturating_add(time)).await;
    }
}
