//! The link and estimator on the CPU.
//!
//! A *strip* is one vector of a cell's episodes. A *tile* is the strips, of any cells of one group, that a thread
//! flies in step. At each step, the lanes of a tile that are alive and got no packet are packed into rows for the
//! model, so no multiply-add goes to a lane that does not need it.

use rayon::prelude::*;

use super::predictor::{Packed, Predictor};
use super::strip::{Place, Strip};
use crate::closed_loop::{Flights, Mode, TraceStep, World};
use crate::episodes::Informed;
use crate::lane::Components;
use crate::plant::{Plant, with_plant};
use crate::random::{Purpose, normal};
use crate::rollout::Estimator;
use crate::simd::{F32s, InstructionSet, Isa, MAX_LANES, with_isa};
use crate::trigger::Signal;
use crate::{Control, Error};

/// The episodes of a full tile.
pub(crate) const TILE_EPISODES: usize = 512;
/// Tiles of long episodes or long delays are narrower, so that they keep no more than this many numbers.
const TILE_NUMBERS: usize = 1 << 20;

/// Flies all episodes of `cells`, in which those of a group are adjacent.
pub(super) fn fly(set: InstructionSet, cells: &[&Flights], control: &Control) -> Result<(), Error> {
    // A few tiles for each thread even out their lengths.
    let episodes: usize = cells.iter().map(|cell| cell.episodes).sum();
    let threads = rayon::current_num_threads();
    let share = if threads == 1 { episodes } else { episodes / (4 * threads) };
    let groups: Vec<_> = cells.chunk_by(|a, b| std::ptr::eq(a.setting, b.setting)).collect();
    groups.into_par_iter().with_max_len(1).try_for_each(|cells| {
        let scenario = &cells[0].setting.scenario;
        let kept = scenario.steps + 16 * cells.iter().map(|cell| cell.wiring.slots).max().unwrap_or(0);
        let width = share.clamp(3 * MAX_LANES, TILE_EPISODES).min(TILE_NUMBERS / kept);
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
    // Strips that need the model fill its rows together. Strips of the same episodes share their world.
    places.sort_by_key(|&(cell, first)| (cell.wiring.estimator, first));
    let model = packed_model(cells);
    let tiles = places.len().div_ceil((width / lanes).max(1));
    places.par_chunks(places.len().div_ceil(tiles)).with_max_len(1).try_for_each(|places| {
        fly_tile(simd, plant, places, model.as_ref(), control, None)?.iter().for_each(Strip::book);
        Ok(())
    })
}

/// The first episode of a cell, step by step.
pub(super) fn trace(set: InstructionSet, cell: &Flights, control: &Control) -> Result<Vec<TraceStep>, Error> {
    let (mut steps, model) = (Vec::new(), packed_model(&[cell]));
    with_isa!(set, simd => with_plant!(&cell.setting.scenario.env, plant => {
        fly_tile(simd, plant, &[(cell, 0)], model.as_ref(), control, Some(&mut steps))?;
    }));
    Ok(steps)
}

fn packed_model(cells: &[&Flights]) -> Option<Packed> {
    let with_variance = cells.iter().any(|cell| cell.wiring.signal == Some(Signal::Uncertainty));
    let model = cells.iter().find(|cell| cell.wiring.estimator == Estimator::Model)?.setting.model?;
    Some(Packed::new(model, with_variance))
}

/// The strips of a tile that hold the same episodes and have not all ended.
struct Squad<'s, 'a, P: Plant, S: Isa> {
    strips: Vec<&'s mut Strip<'a, P, S>>,
    /// Under tracking, those episodes with full information.
    replay: Option<Informed<'a, P, S>>,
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
    let (setting, scenario) = (places[0].0.setting, places[0].0.setting.scenario);
    let (stream, obs, action) = (scenario.stream(Purpose::Evaluation), P::Obs::<f32>::LEN, P::Action::<f32>::LEN);
    let mut predictor = model.map(Predictor::new);
    let beliefs: usize = places.iter().map(|(cell, _)| cell.wiring.beliefs()).sum();
    let mut rows = vec![0.0; (beliefs * F32s::<S>::LANES + 1) * (obs + action)];
    let mut strips: Vec<Strip<P, S>> = places.iter().map(|&place| Strip::new(simd, place)).collect();
    let mut pending = Vec::with_capacity(strips.len());
    let replay = |Strip { episodes, flight, .. }: &Strip<'a, P, S>| {
        let start = || Informed::new(simd, plant, &setting.actor, stream, *episodes);
        (setting.mode == Mode::Tracking).then(|| start().resumed(scenario.warmup_steps, flight.truth, flight.memory))
    };
    let mut squads: Vec<Squad<P, S>> = (strips.chunk_by_mut(|a, b| a.first == b.first))
        .map(|strips| Squad { replay: replay(&strips[0]), strips: strips.iter_mut().collect() })
        .collect();
    simd.compiled(
        #[inline(always)]
        || {
            let constants = plant.constant_lanes(F32s::splat(simd, 0.0));
            for t in 1..=scenario.link_steps() {
                control.check()?;
                let mut filled = 0;
                for Squad { strips, replay } in &mut squads {
                    let world = match replay {
                        Some(replay) => World::Replayed(replay.step(), replay.obs, replay.alive),
                        None => {
                            let position = simd.splat_u32s((scenario.warmup_steps + t) as u32);
                            let [a, b, ..] = stream.uniform(simd, strips[0].episodes, position);
                            World::Steered(&constants, normal(a, b))
                        }
                    };
                    for strip in strips {
                        let step = strip.act(simd, world, t);
                        filled += strip.pack(&step, &mut rows[filled..]);
                        pending.push(step);
                    }
                }
                if let Some(predictor) = &mut predictor {
                    predictor.advance(simd, &mut rows[..filled], obs, action);
                }
                let (mut predicted, mut steps, measured) = (&rows[..], pending.iter(), t > scenario.link_warmup_steps);
                for Squad { strips, .. } in &mut squads {
                    let mut ended = false;
                    for (strip, step) in strips.iter_mut().zip(&mut steps) {
                        let variance = strip.unpack(step, &mut predicted);
                        let score = strip.flight.settle(step, variance);
                        if measured {
                            strip.record(&score);
                        }
                        if let Some(trace) = &mut trace {
                            trace.push(strip.trace_step(t, measured, step, &score));
                        }
                        ended |= !strip.flight.alive.any();
                    }
                    if ended {
                        strips.retain(|strip| strip.flight.alive.any());
                    }
                }
                pending.clear();
                squads.retain(|squad| !squad.strips.is_empty());
                if squads.is_empty() {
                    break;
                }
            }
            Ok::<_, Error>(())
        },
    )?;
    Ok(strips)
}
