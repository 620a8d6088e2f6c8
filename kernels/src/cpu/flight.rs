//! The closed loop on the CPU.
//!
//! A *strip* is one vector of a cell's episodes. A *tile* is the strips, of any cells of one group, that a thread
//! flies in step. At each step, the lanes of a tile that are alive and got no packet are packed into rows for the
//! model, so no multiply-add goes to a lane that does not need it.

use rayon::prelude::*;

use super::network::{Packed, Predictor};
use crate::closed_loop::{Draws, EpisodeTally, Estimator, Flight, Flights, Pending, SUMS, Score, TraceStep};
use crate::episodes::append;
use crate::lane::{Components, Lane};
use crate::link::{LinkDraws, LinkSettings, LinkState};
use crate::plant::{Plant, with_plant};
use crate::random::{Purpose, Stream, episode_lanes, normal};
use crate::simd::{F32s, InstructionSet, Isa, MAX_LANES, with_isa};
use crate::{Control, Error};

/// The episodes of a full tile.
pub(super) const TILE_EPISODES: usize = 512;
/// Tiles of long episodes are narrower, so that their history of distances stays within this many numbers.
const TILE_HISTORY: usize = 1 << 20;

/// A cell, and the first of its episodes that a strip holds.
type Place<'a> = (&'a Flights<'a>, usize);

/// Flies all episodes of `cells`, in which those of a group are adjacent.
pub(super) fn fly(set: InstructionSet, cells: &[&Flights], control: &Control) -> Result<(), Error> {
    // A few tiles for each thread even out their lengths.
    let episodes: usize = cells.iter().map(|cell| cell.episodes).sum();
    let threads = rayon::current_num_threads();
    let share = if threads == 1 { episodes } else { episodes / (4 * threads) };
    let groups: Vec<_> = cells.chunk_by(|a, b| std::ptr::eq(a.setting, b.setting)).collect();
    groups.into_par_iter().with_max_len(1).try_for_each(|cells| {
        let scenario = &cells[0].setting.scenario;
        let width = share.clamp(3 * MAX_LANES, TILE_EPISODES).min(TILE_HISTORY / scenario.steps);
        with_isa!(set, simd => with_plant!(&scenario.env, plant => fly_group(simd, plant, cells, width, control)))
    })
}

fn fly_group<P: Plant, S: Isa>(
    simd: S,
    plant: &P,
    cells: &[&Flights],
    width: usize,
    control: &Control,
) -> Result<(), Error> {
    let lanes = F32s::<S>::LANES;
    let mut places: Vec<Place> =
        cells.iter().flat_map(|&cell| (0..cell.episodes).step_by(lanes).map(move |first| (cell, first))).collect();
    // Strips of the same episodes share their wind draws. Strips that need the model fill its rows together.
    places.sort_by_key(|&(cell, first)| (cell.cell.estimator, first));
    let model = packed_model(cells);
    let tiles = places.len().div_ceil((width / lanes).max(1));
    places.par_chunks(places.len().div_ceil(tiles)).with_max_len(1).try_for_each(|places| {
        fly_tile(simd, plant, places, model.as_ref(), control, None)?.iter().for_each(Strip::book);
        Ok(())
    })
}

/// The first episode of a cell, step by step.
pub(super) fn trace(set: InstructionSet, cell: &Flights) -> Result<Vec<TraceStep>, Error> {
    let (mut steps, model) = (Vec::new(), packed_model(&[cell]));
    with_isa!(set, simd => with_plant!(&cell.setting.scenario.env, plant => {
        fly_tile(simd, plant, &[(cell, 0)], model.as_ref(), &Control::none(), Some(&mut steps))?;
    }));
    Ok(steps)
}

fn packed_model(cells: &[&Flights]) -> Option<Packed> {
    cells.iter().find(|cell| cell.cell.estimator == Estimator::Model)?.setting.model.map(Packed::new)
}

#[inline(never)]
fn fly_tile<'a, P: Plant, S: Isa>(
    simd: S,
    plant: &P,
    places: &[Place<'a>],
    model: Option<&Packed>,
    control: &Control,
    mut trace: Option<&mut Vec<TraceStep>>,
) -> Result<Vec<Strip<'a, P, S>>, Error> {
    let scenario = places[0].0.setting.scenario;
    let wind_stream = Stream { seed: scenario.seed, purpose: Purpose::Evaluation };
    let (obs, action) = (P::Obs::<f32>::LEN, P::Action::<f32>::LEN);
    let mut predictor = model.map(Predictor::new);
    let mut rows = vec![0.0; (places.len() * F32s::<S>::LANES + 1) * (obs + action)];
    let mut strips: Vec<Strip<P, S>> = places.iter().map(|&place| Strip::new(simd, place)).collect();
    let mut flying: Vec<&mut Strip<P, S>> = strips.iter_mut().collect();
    let mut pending = Vec::with_capacity(flying.len());
    simd.compiled(
        #[inline(always)]
        || {
            let constants = plant.constant_lanes(F32s::splat(simd, 0.0));
            for t in 1..=scenario.link_warmup_steps + scenario.steps {
                control.check()?;
                let (mut wind, mut wind_of, mut filled) = ([F32s::splat(simd, 0.0); 2], None, 0);
                for strip in &mut flying {
                    if wind_of != Some(strip.first) {
                        let position = simd.splat_u32s((scenario.warmup_steps + t) as u32);
                        let [a, b, ..] = wind_stream.uniform(simd, strip.episodes, position);
                        (wind, wind_of) = (normal(a, b), Some(strip.first));
                    }
                    let draws = Draws { wind, link: strip.link_draws(simd) };
                    let step = strip.flight.act(&constants, &strip.settings, draws);
                    filled += strip.pack(&step, &mut rows[filled..]);
                    pending.push(step);
                }
                if let Some(predictor) = &mut predictor {
                    predictor.advance(simd, &mut rows[..filled], obs, action);
                }
                let (mut predicted, measured) = (&rows[..], t > scenario.link_warmup_steps);
                for (strip, step) in flying.iter_mut().zip(&pending) {
                    let guess = strip.guess(step, &mut predicted);
                    let score = strip.flight.settle(step, &guess);
                    if measured {
                        strip.record(&score);
                    }
                    if let Some(trace) = &mut trace {
                        trace.push(strip.trace_step(t, measured, step, &score));
                    }
                }
                pending.clear();
                flying.retain(
                    #[inline(always)]
                    |strip| strip.flight.alive.any(),
                );
                if flying.is_empty() {
                    break;
                }
            }
            Ok(())
        },
    )?;
    Ok(strips)
}

/// One vector of a cell's episodes, with their statistics.
struct Strip<'a, P: Plant, S: Isa> {
    cell: &'a Flights<'a>,
    /// The first lane's place among the survivors.
    first: usize,
    episodes: S::u32s,
    settings: LinkSettings<F32s<S>, P::Obs<F32s<S>>>,
    flight: Flight<P, F32s<S>>,
    sums: [[f64; MAX_LANES]; SUMS],
    max_age: F32s<S>,
    /// A vector for each measured step. Ages and errors are kept only for the table by age.
    distances: Vec<S::f32s>,
    ages_and_errors: Vec<[F32s<S>; 2]>,
}

impl<'a, P: Plant, S: Isa> Strip<'a, P, S> {
    fn new(simd: S, (cell, first): Place<'a>) -> Self {
        simd.compiled(
            #[inline(always)]
            || {
                let (survivors, scenario) = (&cell.setting.survivors, &cell.setting.scenario);
                let zero = F32s::splat(simd, 0.0);
                let (mut start, mut used) = (vec![zero; survivors.width()], zero);
                for (lane, survivor) in (first..cell.episodes).take(F32s::<S>::LANES).enumerate() {
                    used.lanes_mut()[lane] = 1.0;
                    for (component, &value) in start.iter_mut().zip(&survivors.starts[survivor * survivors.width()..]) {
                        component.lanes_mut()[lane] = value;
                    }
                }
                let episodes = episode_lanes(simd, survivors.episodes[first..].iter().copied());
                let numbers: Vec<_> = cell.link.iter().map(|&number| zero.constant(number)).collect();
                let settings = LinkSettings::new(&numbers);
                let channel = Stream { seed: scenario.seed, purpose: Purpose::Channel };
                let link = LinkState::new(&settings, channel.uniform(simd, episodes, simd.splat_u32s(0))[0]);
                Self {
                    cell,
                    first,
                    episodes,
                    settings,
                    flight: Flight::new(&start, link, zero.below(used)),
                    sums: [[0.0; MAX_LANES]; SUMS],
                    max_age: zero,
                    distances: Vec::with_capacity(scenario.steps),
                    ages_and_errors: Vec::new(),
                }
            },
        )
    }

    /// Draws only what can matter: no draw is below a chance of zero.
    #[inline(always)]
    fn link_draws(&self, simd: S) -> LinkDraws<F32s<S>> {
        let (seed, link) = (self.cell.setting.scenario.seed, &self.cell.cell.link);
        let position = self.flight.link.next_position().to_integers();
        let mut draws = LinkDraws { channel: F32s::splat(simd, 0.5), physical_layer: F32s::splat(simd, 0.5) };
        if link.channel.per > 0.0 {
            draws.channel = Stream { seed, purpose: Purpose::Channel }.uniform(simd, self.episodes, position)[0];
        }
        if link.phy_per > 0.0 {
            let stream = Stream { seed, purpose: Purpose::PhysicalLayer };
            draws.physical_layer = stream.uniform(simd, self.episodes, position)[0];
        }
        draws
    }

    /// 1 in the lanes that need the model.
    #[inline(always)]
    fn needs_model(&self, step: &Pending<P, F32s<S>>) -> Option<F32s<S>> {
        let needed = self.flight.alive & !step.transmission.delivered;
        if self.cell.cell.estimator == Estimator::Model && needed.any() { Some(needed.flags()) } else { None }
    }

    /// Writes a row of estimate and action for each lane that needs the model, and gives the numbers written.
    #[inline(always)]
    fn pack(&self, step: &Pending<P, F32s<S>>, rows: &mut [f32]) -> usize {
        let Some(needed) = self.needs_model(step) else { return 0 };
        let (estimate, action) = (self.flight.estimate.as_ref(), step.action.as_ref());
        let (width, mut filled) = (estimate.len() + action.len(), 0);
        // Every lane is written, and the next overwrites it unless it was needed: losses are too random to branch on.
        for (lane, &needed) in needed.lanes().iter().enumerate() {
            let (row, tail) = rows[filled..filled + width].split_at_mut(estimate.len());
            row.iter_mut().zip(estimate).for_each(|(value, component)| *value = component.lanes()[lane]);
            tail.iter_mut().zip(action).for_each(|(value, component)| *value = component.lanes()[lane]);
            filled += width * usize::from(needed > 0.0);
        }
        filled
    }

    /// The estimator's guess. The model's is taken off the front of `predicted`.
    #[inline(always)]
    fn guess(&self, step: &Pending<P, F32s<S>>, predicted: &mut &[f32]) -> P::Obs<F32s<S>> {
        let mut guess = self.flight.estimate;
        if self.cell.cell.estimator == Estimator::Physics {
            guess = P::predict(&guess, &step.action);
        } else if let Some(needed) = self.needs_model(step) {
            let width = P::Obs::<f32>::LEN + P::Action::<f32>::LEN;
            // The other lanes get some row too, but they either have a packet or have ended.
            for (lane, &needed) in needed.lanes().iter().enumerate() {
                for (component, &value) in guess.as_mut().iter_mut().zip(&predicted[..width]) {
                    component.lanes_mut()[lane] = value;
                }
                *predicted = &predicted[width * usize::from(needed > 0.0)..];
            }
        }
        guess
    }

    #[inline(always)]
    fn record(&mut self, score: &Score<F32s<S>>) {
        for (sums, terms) in self.sums.iter_mut().zip(&score.sums()) {
            for (sum, &term) in sums.iter_mut().zip(terms.lanes()) {
                *sum += f64::from(term);
            }
        }
        self.max_age = self.max_age.max(score.age);
        self.distances.push(score.distance.1);
        if self.cell.setting.by_age {
            self.ages_and_errors.push([score.age, score.error]);
        }
    }

    #[cold]
    fn trace_step(&self, t: usize, measured: bool, step: &Pending<P, F32s<S>>, score: &Score<F32s<S>>) -> TraceStep {
        let first_lane = |components: &[F32s<S>]| {
            let mut values = Vec::new();
            append(&mut values, components, 0);
            values
        };
        TraceStep {
            step: t as u64,
            measured,
            action: first_lane(step.action.as_ref()),
            truth: first_lane(P::observe(&self.flight.truth).as_ref()),
            estimate: first_lane(self.flight.estimate.as_ref()),
            attempted: score.attempted.lanes()[0] > 0.0,
            delivered: score.delivered.lanes()[0] > 0.0,
            age: score.age.lanes()[0] as u64,
            dist: score.distance.lanes()[0],
            est_mse: score.error.lanes()[0],
        }
    }

    /// Hands the strip's episodes to its cell.
    fn book(&self) {
        let (lanes, distances): (_, &[f32]) = (F32s::<S>::LANES, bytemuck::cast_slice(&self.distances));
        let (alive, diverged) = (self.flight.alive.flags(), self.flight.diverged.flags());
        let episode = |lane: usize| {
            let mut episode = EpisodeTally::new(self.sums.each_ref().map(|sums| sums[lane]));
            episode.tail_distance = episode.tail_steps().map(|step| f64::from(distances[step * lanes + lane])).sum();
            episode.max_age = self.max_age.lanes()[lane];
            (episode.escaped, episode.diverged) = (alive.lanes()[lane] == 0.0, diverged.lanes()[lane] > 0.0);
            if self.cell.setting.by_age {
                episode.sort_by_age(|step| self.ages_and_errors[step].map(|values| values.lanes()[lane]).into());
            }
            episode
        };
        let episodes: Vec<_> = (0..lanes.min(self.cell.episodes - self.first)).map(episode).collect();
        let mut tally = self.cell.tally();
        tally.episodes.splice(self.first..self.first + episodes.len(), episodes);
        tally.distances.add(distances);
    }
}
