//! Many tables that are stepped together, each with one learner.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use sandlot_core::Slot;

use crate::share::{Share, Work};
use crate::{Layout, Raised, Report, Table};

/// When a table whose episode has ended starts the next. These are Gymnasium's modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autoreset {
    /// In the next step, which ignores its action.
    NextStep,
    /// At once. The last observation goes to [`Stepped::final_observations`].
    SameStep,
    /// Only when the caller resets it.
    Disabled,
}

/// Tables of one game and config.
pub struct Vector {
    /// Each with the slot of its learner.
    tables: Vec<(Box<dyn Table>, Slot)>,
    layout: Arc<Layout>,
    slots: usize,
    autoreset: Autoreset,
    /// Whether every table is.
    is_ready: bool,
    /// With the id of the process that started it, since a fork has none of its threads.
    pool: Option<(ThreadPool, u32)>,
}

/// What a step gives. Each list has one row for each table.
pub struct Stepped {
    /// Rows of the layout's features.
    pub observations: Vec<f32>,
    /// Rows of the layout's choices.
    pub masks: Vec<i8>,
    /// What each learner earned.
    pub rewards: Vec<f32>,
    /// Whether the episode ended in this step.
    pub ended: Vec<bool>,
    /// Whether the action was illegal, so that the fallback was played.
    pub illegal: Vec<bool>,
    /// Rows of a score for each slot. They are zeros unless the episode ended.
    pub scores: Vec<f64>,
    /// Only for [`Autoreset::SameStep`]. They are zeros unless the episode ended.
    pub final_observations: Vec<f32>,
}

impl Vector {
    /// `threads` counts those that step the tables, the caller's among them.
    pub fn new(
        tables: Vec<(Box<dyn Table>, Slot)>,
        autoreset: Autoreset,
        threads: usize,
    ) -> Result<Self, String> {
        let (first, _) = tables.first().ok_or("there must be at least one game")?;
        let mut pool = None;
        if threads > 1 {
            let built = ThreadPoolBuilder::new().num_threads(threads - 1).build();
            let built = built.map_err(|error| format!("cannot start threads: {error}"))?;
            pool = Some((built, std::process::id()));
        }
        Ok(Self {
            layout: first.layout().clone(),
            slots: first.slots(),
            tables,
            autoreset,
            is_ready: false,
            pool,
        })
    }

    /// The shapes of one table's arrays.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The tables, in the order of the rows.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = &dyn Table> {
        self.tables.iter().map(|(table, _)| &**table)
    }

    /// Resets each table for which `seed_of` gives something, as [`Table::reset`] does.
    pub fn reset(
        &mut self,
        seed_of: impl Fn(usize) -> Option<Option<u64>> + Sync,
    ) -> Result<Stepped, Raised> {
        let stepped = self.for_each(|row, table, slot, arrays| {
            if let Some(seed) = seed_of(row) {
                table.reset(seed)?;
            }
            table.observe(slot, arrays);
            Ok(Report::default())
        });
        let is_ready = self.tables().all(Table::is_ready);
        self.is_ready = is_ready;
        stepped
    }

    /// Why no step can be taken now, if none can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let waits_for_a_reset = self.autoreset == Autoreset::Disabled;
        if !self.is_ready {
            Some("call reset() first")
        } else if waits_for_a_reset && self.tables().any(Table::is_over) {
            Some("an episode has ended; reset it with options={\"reset_mask\": ended}")
        } else {
            None
        }
    }

    /// Plays one action at each table. `choices` has a row for each, from [`Layout::check`].
    pub fn step(&mut self, choices: &[usize]) -> Result<Stepped, Raised> {
        let (heads, autoreset) = (self.layout.heads.len(), self.autoreset);
        if choices.len() != heads * self.tables.len() {
            return Err("there must be one action for each game".into());
        }
        self.for_each(|row, table, slot, arrays| {
            let choices = &choices[row * heads..][..heads];
            table.step(slot, choices, autoreset == Autoreset::SameStep, arrays)
        })
    }

    fn for_each(&mut self, work: impl Work) -> Result<Stepped, Raised> {
        let (features, choices) = (self.layout.features.len(), self.layout.mask_width());
        let rows = self.tables.len();
        let mut observations = vec![0.0; rows * features];
        let mut masks = vec![0; rows * choices];
        let all = Share {
            first_row: 0,
            tables: &mut self.tables,
            observations: &mut observations,
            masks: &mut masks,
        };
        let reports = match &self.pool {
            Some((pool, owner)) if *owner == std::process::id() => all.do_on(pool, &work),
            _ => all.do_here(&work),
        };
        self.is_ready &= reports.is_ok();
        Ok(self.gather(observations, masks, &reports?))
    }

    fn gather(&self, observations: Vec<f32>, masks: Vec<i8>, reports: &[Report]) -> Stepped {
        let mut scores = vec![0.0; reports.len() * self.slots];
        let mut final_observations = Vec::new();
        if self.autoreset == Autoreset::SameStep {
            final_observations = vec![0.0; observations.len()];
        }
        for (row, report) in reports.iter().enumerate() {
            if let Some(ending) = &report.ending {
                put_row(&mut scores, row, &ending.scores);
                put_row(&mut final_observations, row, &ending.observation);
            }
        }
        Stepped {
            observations,
            masks,
            rewards: reports.iter().map(|it| it.reward).collect(),
            ended: reports.iter().map(|it| it.ending.is_some()).collect(),
            illegal: reports.iter().map(|it| it.is_illegal).collect(),
            scores,
            final_observations,
        }
    }
}

fn put_row<T: Copy>(rows: &mut [T], row: usize, values: &[T]) {
    rows[row * values.len()..][..values.len()].copy_from_slice(values);
}
