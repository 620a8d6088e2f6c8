//! The study around the flights, for every back end: what is shared, which cells can fly, and their outcomes.

use std::sync::Mutex;

use rayon::prelude::*;

use super::tally::mean_tail;
use super::{Cell, EpisodeRow, Estimator, Group, Metrics, Outcome, Scenario, Status, Survivors, Tally};
use crate::heldout::{DRAWS_PER_EPISODE, HeldOut};
use crate::link::Link;
use crate::model::Model;
use crate::simd::InstructionSet;
use crate::{Control, Error};

/// What the cells of a group share.
pub(crate) struct Setting<'a> {
    pub scenario: Scenario,
    /// Absent if its training diverged.
    pub model: Option<&'a Model>,
    pub survivors: Survivors,
    pub by_age: bool,
    held_out: Option<HeldOut>,
}

impl<'a> Setting<'a> {
    /// Flies the held-out set, and the warm-up of `episodes`.
    pub fn new(
        group: &Group<'a>,
        episodes: std::ops::Range<usize>,
        set: InstructionSet,
        control: &Control,
    ) -> Result<Self, Error> {
        let scenario = group.scenario;
        if let Some(model) = group.model {
            model.check_fits(&scenario.env).map_err(|error| Error::Mismatch(format!("the model {error}")))?;
        } else if group.cells.iter().any(|cell| cell.estimator == Estimator::Model) {
            return Err(Error::Mismatch("the estimator `model` needs a model".to_owned()));
        }
        let (held_out, survivors) =
            rayon::join(|| HeldOut::fly(&scenario, set, control), || Survivors::fly(&scenario, episodes, set, control));
        let model = group.model.filter(|model| !model.diverged());
        Ok(Self { scenario, model, survivors: survivors?, by_age: group.extras.by_age, held_out: held_out? })
    }

    /// The flights of a cell, or why it has none.
    pub fn flights(&self, cell: &Cell) -> Result<Flights<'_>, Status> {
        if let Some(reason) = cell.link.channel.infeasible() {
            return Err(Status::Infeasible(reason));
        }
        let episodes = self.survivors.among_first(cell.episodes);
        if episodes == 0 {
            let reason = "every episode escaped in the warm-up; shorten warmup_steps or calm the weather";
            return Err(Status::NoSurvivors(reason.to_owned()));
        }
        let Some(held_out) = &self.held_out else {
            return Err(Status::NoSurvivors(format!(
                "under 1 in {DRAWS_PER_EPISODE} held-out episodes outlasted the warm-up; shorten warmup_steps"
            )));
        };
        if cell.estimator == Estimator::Model && self.model.is_none() {
            return Err(Status::Diverged("the model's training loss stopped being finite; lower lr".to_owned()));
        }
        let link = cell.link.numbers(&held_out.ranges);
        let tally = Mutex::new(Tally::new(episodes, self.scenario.steps));
        Ok(Flights { setting: self, cell: *cell, episodes, link, tally })
    }
}

/// The episodes of one cell, for a back end to fly.
pub(crate) struct Flights<'a> {
    pub setting: &'a Setting<'a>,
    pub cell: Cell,
    /// They are the first so many survivors.
    pub episodes: usize,
    /// For [`crate::link::LinkSettings::new`].
    pub link: Vec<f32>,
    tally: Mutex<Tally>,
}

impl Flights<'_> {
    /// Where the back end books what it has flown.
    pub fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().expect("no panic while a tally is held")
    }
}

/// Runs the study. `fly` gets the cells in waves of about `wave_episodes`, which bounds the memory of their tallies.
pub(crate) fn run(
    groups: &[Group],
    set: InstructionSet,
    wave_episodes: usize,
    control: &Control,
    fly: impl Fn(&[&Flights]) -> Result<(), Error>,
) -> Result<Vec<Vec<Outcome>>, Error> {
    let most_episodes = |group: &Group| group.cells.iter().map(|cell| cell.episodes).max().unwrap_or(0);
    let mut outcomes = vec![Vec::new(); groups.len()];
    let mut done = 0;
    for groups in waves(groups, wave_episodes, most_episodes) {
        let settings: Vec<Setting> = groups
            .par_iter()
            .map(|group| Setting::new(group, 0..most_episodes(group), set, control))
            .collect::<Result<_, _>>()?;
        // The baseline is a cell with a perfect link.
        let baselines: Vec<Option<Flights>> = (groups.iter().zip(&settings))
            .map(|(group, setting)| {
                let cell = Cell { episodes: most_episodes(group), link: Link::PERFECT, estimator: Estimator::Hold };
                setting.flights(&cell).ok()
            })
            .collect();
        fly(&baselines.iter().flatten().collect::<Vec<_>>())?;

        let cells: Vec<(usize, &Cell)> =
            groups.iter().enumerate().flat_map(|(i, group)| group.cells.iter().map(move |cell| (i, cell))).collect();
        for cells in waves(&cells, wave_episodes, |(_, cell)| cell.episodes) {
            let flights: Vec<_> = cells.iter().map(|&(i, cell)| settings[i].flights(cell)).collect();
            fly(&flights.iter().flatten().collect::<Vec<_>>())?;
            let finished: Vec<Outcome> = (cells.par_iter().zip(flights))
                .map(|(&(i, cell), flights)| conclude(&groups[i], &settings[i], cell, flights, baselines[i].as_ref()))
                .collect();
            for (&(i, _), outcome) in cells.iter().zip(finished) {
                outcomes[done + i].push(outcome);
            }
        }
        done += groups.len();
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

fn conclude(
    group: &Group,
    setting: &Setting,
    cell: &Cell,
    flights: Result<Flights, Status>,
    baseline: Option<&Flights>,
) -> Outcome {
    let survivors = setting.survivors.among_first(cell.episodes);
    let warmup_escape_rate = Some((cell.episodes - survivors) as f64 / cell.episodes as f64);
    let episode_rows = |tally: &Tally| {
        let escaped = |episode| EpisodeRow { episode, warmup_escaped: true, ..EpisodeRow::default() };
        let mut rows: Vec<EpisodeRow> = (0..cell.episodes as u64).map(escaped).collect();
        for (&episode, tally) in setting.survivors.episodes.iter().zip(&tally.episodes) {
            rows[episode as usize] = tally.row(episode);
        }
        rows
    };
    let mut tally = match flights {
        Ok(flights) => flights.tally.into_inner().expect("no panic while a tally is held"),
        Err(status @ Status::Infeasible(_)) => return status.into(),
        Err(Status::NoSurvivors(_)) if survivors == 0 => Tally::new(0, 0),
        Err(status) => {
            return Outcome { metrics: Metrics { warmup_escape_rate, ..Metrics::default() }, ..status.into() };
        }
    };

    let mut metrics = Metrics { warmup_escape_rate, ..tally.counts(setting.scenario.steps) };
    let mut by_age = Vec::new();
    let status = match (&setting.held_out, metrics.diverged_episodes, metrics.measured_steps) {
        // The few steps that a diverged episode flew would look good, so only the counts are kept.
        (_, Some(count @ 1..), _) => {
            Status::Diverged(format!("the estimate stopped being finite in {count} of {survivors} episodes"))
        }
        (Some(held_out), _, Some(1..)) => {
            tally.measure(&mut metrics, held_out.obs_var);
            metrics.stationary_age = cell.link.stationary_age().map(|age| age.mean);
            metrics.baseline_dist =
                baseline.and_then(|flights| mean_tail(&flights.tally().episodes[..survivors]).value);
            by_age = tally.by_age(held_out.obs_var);
            Status::Ok
        }
        _ => setting.flights(cell).err().unwrap_or_else(|| {
            Status::NoSurvivors("every episode escaped in the link's warm-up; shorten link_warmup_steps".to_owned())
        }),
    };
    let episodes = if group.extras.episodes { episode_rows(&tally) } else { Vec::new() };
    Outcome { status, metrics, episodes, by_age }
}
