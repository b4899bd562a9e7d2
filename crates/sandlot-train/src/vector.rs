//! Many tables that are stepped together, each with one learner.

use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sandlot_core::Slot;

use crate::{Arrays, Layout, Raised, Report, Table};

const SHARES_OF_A_THREAD: usize = 4;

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
    /// `threads` counts those that step the tables. With 1, the caller's does.
    pub fn new(
        tables: Vec<(Box<dyn Table>, Slot)>,
        autoreset: Autoreset,
        threads: usize,
    ) -> Result<Self, String> {
        let (first, _) = tables.first().ok_or("there must be at least one game")?;
        let mut pool = None;
        if threads > 1 {
            let built = ThreadPoolBuilder::new().num_threads(threads).build();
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

    fn for_each(
        &mut self,
        work: impl Fn(usize, &mut dyn Table, Slot, Arrays) -> Result<Report, Raised> + Sync,
    ) -> Result<Stepped, Raised> {
        let (features, choices) = (self.layout.features.len(), self.layout.mask_width());
        let rows = self.tables.len();
        let mut observations = vec![0.0; rows * features];
        let mut masks = vec![0; rows * choices];
        let reports = match &self.pool {
            Some((pool, owner)) if *owner == std::process::id() => {
                // Each thread gets a few shares, so that one which is held up delays little.
                let share = rows.div_ceil(SHARES_OF_A_THREAD * pool.current_num_threads());
                let arrays = observations.par_chunks_mut(share * features);
                let arrays = arrays.zip(masks.par_chunks_mut(share * choices));
                let shares = self.tables.par_chunks_mut(share).zip(arrays).enumerate();
                let reports = shares.map(|(index, (tables, (observations, masks)))| {
                    work_on(tables, index * share, observations, masks, &work)
                });
                pool.install(|| reports.collect::<Result<Vec<_>, _>>())
                    .map(|shares| shares.into_iter().flatten().collect())
            }
            _ => work_on(&mut self.tables, 0, &mut observations, &mut masks, &work),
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

/// Gives `work` each of these tables with its row of the arrays.
fn work_on(
    tables: &mut [(Box<dyn Table>, Slot)],
    first_row: usize,
    observations: &mut [f32],
    masks: &mut [i8],
    work: impl Fn(usize, &mut dyn Table, Slot, Arrays) -> Result<Report, Raised>,
) -> Result<Vec<Report>, Raised> {
    let observations = observations.chunks_exact_mut(observations.len() / tables.len());
    let masks = masks.chunks_exact_mut(masks.len() / tables.len());
    let mut reports = Vec::with_capacity(tables.len());
    for ((table, slot), (observation, mask)) in tables.iter_mut().zip(observations.zip(masks)) {
        let row = first_row + reports.len();
        reports.push(work(
            row,
            &mut **table,
            *slot,
            Arrays { observation, mask },
        )?);
    }
    Ok(reports)
}

fn put_row<T: Copy>(rows: &mut [T], row: usize, values: &[T]) {
    rows[row * values.len()..][..values.len()].copy_from_slice(values);
}
