//! The study around the flights, for every back end.

use rayon::prelude::*;

use super::conclude::conclude;
use super::{Cell, Flights, Group, Mode, Outcome, Setting};
use crate::engine::Backend;
use crate::link::Link;
use crate::rollout::Estimator;
use crate::{Control, Error};

/// Each thread has this many episodes to fly between two waits for the others.
const WAVE_EPISODES: usize = 16_384;

/// The back end gets the cells in waves, which bounds the memory of their tallies.
pub(crate) fn run(backend: &dyn Backend, groups: &[Group], control: &Control) -> Result<Vec<Vec<Outcome>>, Error> {
    let wave = (WAVE_EPISODES * rayon::current_num_threads()).max(2 * backend.host().appetite.episodes);
    let most_episodes = |group: &Group| group.cells.iter().map(|cell| cell.episodes).max().unwrap_or(0);
    let mut outcomes = Vec::new();
    for groups in waves(groups, wave, most_episodes) {
        let settings: Vec<Setting> = groups
            .par_iter()
            .map(|group| Setting::new(backend, group, 0..most_episodes(group), control))
            .collect::<Result<_, _>>()?;
        // The baseline is a cell with a perfect link.
        let baselines: Vec<Option<Flights>> = (groups.iter().zip(&settings))
            .map(|(group, setting)| {
                let (episodes, estimator) = (most_episodes(group), Estimator::Hold);
                let cell = Cell { episodes, link: Link::PERFECT, estimator, forecast: false };
                setting.flights(&cell).ok().filter(|_| group.mode == Mode::ClosedLoop)
            })
            .collect();
        backend.fly(&baselines.iter().flatten().collect::<Vec<_>>(), control)?;

        let cells: Vec<(usize, &Cell)> =
            groups.iter().enumerate().flat_map(|(i, group)| group.cells.iter().map(move |cell| (i, cell))).collect();
        let mut finished = Vec::new();
        for cells in waves(&cells, wave, |(_, cell)| cell.episodes) {
            let flights: Vec<_> = cells.iter().map(|&(i, cell)| settings[i].flights(cell)).collect();
            backend.fly(&flights.iter().flatten().collect::<Vec<_>>(), control)?;
            let cells = cells.par_iter().zip(flights);
            finished.par_extend(
                cells.map(|(&(i, cell), flights)| conclude(&settings[i], cell, flights, baselines[i].as_ref())),
            );
        }
        let mut finished = finished.into_iter();
        outcomes.extend(groups.iter().map(|group| finished.by_ref().take(group.cells.len()).collect()));
    }
    Ok(outcomes)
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
