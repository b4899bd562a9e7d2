//! Shares a vector's tables out among threads.

use rayon::ThreadPool;
use sandlot_core::Slot;

use crate::{Arrays, Raised, Report, Table};

/// What is done with one table. It is given its row's number, and the slot of its learner.
pub trait Work: Fn(usize, &mut dyn Table, Slot, Arrays) -> Result<Report, Raised> + Sync {}
impl<F: Fn(usize, &mut dyn Table, Slot, Arrays) -> Result<Report, Raised> + Sync> Work for F {}

/// At least one table, with its rows of the arrays.
pub struct Share<'a> {
    pub first_row: usize,
    pub tables: &'a mut [(Box<dyn Table>, Slot)],
    pub observations: &'a mut [f32],
    pub masks: &'a mut [i8],
}

impl Share<'_> {
    /// Works through the tables on this thread.
    pub fn do_here(self, work: &impl Work) -> Result<Vec<Report>, Raised> {
        let rows = self.tables.len();
        let observations = self
            .observations
            .chunks_exact_mut(self.observations.len() / rows);
        let arrays = observations.zip(self.masks.chunks_exact_mut(self.masks.len() / rows));
        let mut reports = Vec::with_capacity(rows);
        for ((table, slot), (observation, mask)) in self.tables.iter_mut().zip(arrays) {
            let row = self.first_row + reports.len();
            reports.push(work(
                row,
                &mut **table,
                *slot,
                Arrays { observation, mask },
            )?);
        }
        Ok(reports)
    }

    /// This thread takes a part too, since waking another takes as long as a short step.
    pub fn do_on(self, pool: &ThreadPool, work: &impl Work) -> Result<Vec<Report>, Raised> {
        let parts = self.split(pool.current_num_threads() + 1);
        let mut reports: Vec<_> = parts.iter().map(|_| Ok(Vec::new())).collect();
        pool.in_place_scope(|scope| {
            let mut parts = parts.into_iter().zip(&mut reports);
            let own = parts.next();
            for (part, reports) in parts {
                scope.spawn(move |_| *reports = part.do_here(work));
            }
            if let Some((part, reports)) = own {
                *reports = part.do_here(work);
            }
        });
        let reports: Vec<_> = reports.into_iter().collect::<Result<_, _>>()?;
        Ok(reports.into_iter().flatten().collect())
    }

    fn split(self, parts: usize) -> Vec<Self> {
        let (rows, size) = (self.tables.len(), self.tables.len().div_ceil(parts));
        let observations = self
            .observations
            .chunks_mut(self.observations.len() / rows * size);
        let arrays = observations.zip(self.masks.chunks_mut(self.masks.len() / rows * size));
        let mut shares = Vec::new();
        for (tables, (observations, masks)) in self.tables.chunks_mut(size).zip(arrays) {
            shares.push(Self {
                first_row: self.first_row + shares.len() * size,
                tables,
                observations,
                masks,
            });
        }
        shares
    }
}
