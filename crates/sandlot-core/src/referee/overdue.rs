//! The asks of one slot that timed out, and whose late replies may still come.

use std::collections::VecDeque;

use crate::{Decision, Game, Match};

pub(super) struct Overdue<G: Game> {
    /// The oldest first.
    asks: VecDeque<OverdueAsk>,
    /// A late reply is read in the state in which its ask was made. One copy of the match follows
    /// behind the real one, since a copy for each ask would grow for as long as a slot is silent.
    past: Option<Box<Past<G>>>,
}

struct OverdueAsk {
    id: u64,
    /// Its place among the episode's decisions.
    decision: usize,
}

struct Past<G: Game> {
    game: Match<G>,
    decisions_played: usize,
}

impl<G: Game> Default for Overdue<G> {
    fn default() -> Self {
        Self {
            asks: VecDeque::new(),
            past: None,
        }
    }
}

impl<G: Game> Overdue<G> {
    /// Notes an ask of the turn that is open in `game`, after `decisions_played` earlier decisions.
    pub fn add(&mut self, id: u64, decision: usize, game: &Match<G>, decisions_played: usize) {
        if self.asks.is_empty() {
            self.past = Some(Box::new(Past {
                game: game.clone(),
                decisions_played,
            }));
        }
        self.asks.push_back(OverdueAsk { id, decision });
    }

    /// The oldest ask, and the state in which it was made. `decisions` are all of the episode's.
    #[inline]
    pub fn oldest(&mut self, decisions: &[Decision<G>]) -> Option<(&G, G::Ask)> {
        let wanted = self.asks.front()?.decision;
        self.catch_up(wanted, decisions)
    }

    #[cold]
    fn catch_up(&mut self, wanted: usize, decisions: &[Decision<G>]) -> Option<(&G, G::Ask)> {
        let past = self.past.as_mut()?;
        loop {
            let turn_end = past.decisions_played + past.game.asks().count();
            if wanted < turn_end {
                return Some((past.game.game(), decisions.get(wanted)?.ask));
            }
            let turn = decisions.get(past.decisions_played..turn_end)?;
            past.game.step(turn, &mut Vec::new()).ok()?;
            past.decisions_played = turn_end;
        }
    }

    /// A late reply has come: to the ask that it names, or else to the oldest.
    pub fn settle(&mut self, ask_id: Option<u64>) {
        match ask_id {
            Some(id) => self.asks.retain(|ask| ask.id > id),
            None => drop(self.asks.pop_front()),
        }
    }

    /// No more late replies can come.
    #[inline]
    pub fn clear(&mut self) {
        self.asks.clear();
    }
}
