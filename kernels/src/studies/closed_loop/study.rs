//! The study around the simulation: which cells run together, and what becomes of their results.

use rayon::prelude::*;

use super::conclude::conclude;
use super::setup::{GroupSetup, PreparedCell};
use super::{LoopCell, LoopGroup, LoopOutcome, Mode};
use crate::Error;
use crate::backend::{Job, Stop, Threads};
use crate::context::Context;
use crate::engine::Engine;
use crate::estimator::Estimator;
use crate::link::Link;

/// Each thread has this many episodes to simulate between two waits for the others.
const WAVE_EPISODES: usize = 16_384;

impl Engine {
    /// The closed-loop and tracking studies. Outcomes are in the order of the groups and their cells.
    ///
    /// # Errors
    ///
    /// If the call is stopped, the device fails, or a group's model or behaviour does not suit its plant.
    pub fn closed_loop(&self, groups: &[LoopGroup], context: &Context) -> Result<Vec<Vec<LoopOutcome>>, Error> {
        // The back end gets the cells in waves, which bounds the memory of their tallies.
        let wave = (WAVE_EPISODES * rayon::current_num_threads()).max(2 * self.batch_limits().episodes);
        let most_episodes = |group: &LoopGroup| group.cells.iter().map(|cell| cell.episodes).max().unwrap_or(0);
        let mut outcomes = Vec::new();
        for groups in waves(groups, wave, most_episodes) {
            let setup = |group| GroupSetup::new(self, group, 0..most_episodes(group), context);
            let setups: Vec<GroupSetup> = groups.par_iter().map(setup).collect::<Result<_, _>>()?;
            // The baseline of the distance is a cell with a perfect link.
            let baseline = |(group, setup): (&LoopGroup, &GroupSetup<'_>)| {
                let episodes = most_episodes(group);
                let cell = LoopCell { episodes, link: Link::PERFECT, estimator: Estimator::Hold, forecast: false };
                (group.mode == Mode::ClosedLoop && setup.scenario.env.plant.has_distance()).then_some(cell)
            };
            let baselines: Vec<Option<PreparedCell>> =
                groups.iter().zip(&setups).map(|pair| pair.1.prepare(&baseline(pair)?, false).ok()).collect();
            self.simulate(&baselines.iter().flatten().collect::<Vec<_>>(), context.stop)?;

            let cells =
                groups.iter().enumerate().flat_map(|(index, group)| group.cells.iter().map(move |cell| (index, cell)));
            let cells: Vec<(usize, &LoopCell)> = cells.collect();
            let mut finished = Vec::new();
            for cells in waves(&cells, wave, |(_, cell)| cell.episodes) {
                let prepared: Vec<_> = cells.iter().map(|&(group, cell)| setups[group].prepare(cell, false)).collect();
                self.simulate(&prepared.iter().flatten().collect::<Vec<_>>(), context.stop)?;
                finished.par_extend(cells.par_iter().zip(prepared).map(|(&(group, cell), prepared)| {
                    conclude(&setups[group], cell, prepared, baselines[group].as_ref())
                }));
            }
            let mut finished = finished.into_iter();
            outcomes.extend(groups.iter().map(|group| finished.by_ref().take(group.cells.len()).collect()));
        }
        Ok(outcomes)
    }

    /// Simulates all episodes of `cells`, and adds them to their tallies.
    fn simulate(&self, cells: &[&PreparedCell], stop: Stop) -> Result<(), Error> {
        let jobs: Vec<Job> = cells.iter().map(|cell| cell.job()).collect();
        self.device.run(&jobs, Threads::Pool, stop, &|index, results| cells[index].record(&results))
    }
}

/// Cuts `items` into runs that each just reach `size`.
fn waves<T>(items: &[T], size: usize, weight: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut filled = 0;
    items.split_inclusive(move |item| {
        filled += weight(item);
        let full = filled >= size;
        filled = if full { 0 } else { filled };
        full
    })
}
