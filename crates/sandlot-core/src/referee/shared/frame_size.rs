//! How many asks a player is sent at once.

use std::collections::VecDeque;
use std::time::Duration;

/// The most asks in a frame, and so the most episodes that are open at once.
pub const MOST_ASKS: usize = 256;
/// A frame is sized to take this part of the deadline, so its asks may be several times slower than
/// any of late.
const PARTS_OF_A_DEADLINE: u32 = 8;
/// Longer frames would save nothing more, and would hold results back.
const LONGEST_FRAME: Duration = Duration::from_millis(500);
const FRAMES_REMEMBERED: usize = 64;

/// Follows one player's speed. The size is always a power of two, so that it seldom changes.
pub struct FrameSize {
    size: usize,
    time_for_a_frame: Duration,
    /// For each of the latest frames, its time divided by its asks.
    times_for_an_ask: VecDeque<Duration>,
}

impl FrameSize {
    pub fn new(deadline: Duration) -> Self {
        Self {
            size: 1,
            time_for_a_frame: (deadline / PARTS_OF_A_DEADLINE).min(LONGEST_FRAME),
            times_for_an_ask: VecDeque::new(),
        }
    }

    pub fn get(&self) -> usize {
        self.size
    }

    /// The player has answered a frame, and took `time` for each of its asks.
    pub fn note(&mut self, time: Duration) {
        if self.times_for_an_ask.len() == FRAMES_REMEMBERED {
            self.times_for_an_ask.pop_front();
        }
        self.times_for_an_ask.push_back(time);
        let slowest = self.times_for_an_ask.iter().max().unwrap_or(&time);
        let fitting = self.time_for_a_frame.as_nanos() / slowest.as_nanos().max(1);
        let most = (2 * self.size).min(MOST_ASKS);
        self.size = 1 << fitting.clamp(1, most as u128).ilog2();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of full frames for a player whose `time` for one is a function of its asks.
    fn sizes(frames: usize, time: impl Fn(u32) -> Duration) -> Vec<usize> {
        let mut size = FrameSize::new(Duration::from_secs(3));
        let answer = |_| {
            let asks = size.get();
            size.note(time(asks as u32) / asks as u32);
            asks
        };
        (0..frames).map(answer).collect()
    }

    #[test]
    fn frames_double_until_they_take_an_eighth_of_the_deadline() {
        let each = |micros| move |asks| Duration::from_micros(micros) * asks;
        assert_eq!(sizes(10, each(0)), [1, 2, 4, 8, 16, 32, 64, 128, 256, 256]);
        assert_eq!(sizes(7, each(20_000)), [1, 2, 4, 8, 16, 16, 16]);
        assert_eq!(sizes(3, each(2_900_000)), [1, 1, 1]);
    }

    #[test]
    fn a_player_that_takes_as_long_for_any_frame_comes_to_get_the_largest() {
        let sizes = sizes(80, |_| Duration::from_millis(20));
        assert_eq!((sizes[10], sizes[79]), (16, MOST_ASKS));
    }

    #[test]
    fn one_slow_frame_shrinks_the_next_at_once() {
        let mut size = FrameSize::new(Duration::from_secs(3));
        (0..20).for_each(|_| size.note(Duration::from_micros(10)));
        size.note(Duration::from_millis(150));
        assert_eq!(size.get(), 2);
    }
}
