//! Laying the episodes of many cells out in lanes, and tabulating on the host what their steps will read.

use std::ops::Range;

use rayon::prelude::*;

use crate::closed_loop::{Flights, Mode, Setting};
use crate::episodes::Informed;
use crate::lane::Components;
use crate::model::Model;
use crate::plant::Plant;
use crate::random::{Purpose, episode_lanes, normal};
use crate::rollout::Estimator;
use crate::simd::{F32s, Isa};

/// With several models, lanes come in panels of at most this many, each with one model.
const PANEL: usize = 1024;

/// Some of a cell's episodes, in consecutive lanes.
pub(super) struct Piece<'a> {
    pub cell: &'a Flights<'a>,
    /// Their places among the survivors.
    pub episodes: Range<usize>,
    pub first_lane: usize,
}

/// One batch.
pub(super) struct Lanes<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// The model of each panel, if the estimator has one.
    pub models: Vec<&'a Model>,
    /// The distinct episodes: the columns of the tables of draws.
    sources: Vec<(&'a Setting<'a>, Range<usize>)>,
    /// For each lane: its piece, its column in those tables, and whether it is more than padding.
    pub piece: Vec<i64>,
    pub source: Vec<i64>,
    pub used: Vec<bool>,
}

impl<'a> Lanes<'a> {
    /// The episodes in `range`, counted through all of `cells`.
    pub fn new(cells: &[&'a Flights<'a>], range: Range<usize>) -> Self {
        let mut before = 0;
        let pieces = cells.iter().filter_map(|&cell| {
            let clamp = |at: usize| at.saturating_sub(before).min(cell.episodes);
            let episodes = clamp(range.start)..clamp(range.end);
            before += cell.episodes;
            (!episodes.is_empty()).then_some(Piece { cell, episodes, first_lane: 0 })
        });
        let mut pieces: Vec<Piece> = pieces.collect();
        let model =
            |piece: &Piece<'a>| piece.cell.setting.model.filter(|_| piece.cell.wiring.estimator == Estimator::Model);
        let same_model =
            |a: &Piece<'a>, b: &Piece<'a>| model(a).map(std::ptr::from_ref) == model(b).map(std::ptr::from_ref);
        let sizes: Vec<usize> =
            pieces.chunk_by(same_model).map(|pieces| pieces.iter().map(|piece| piece.episodes.len()).sum()).collect();
        let panel =
            if let [only] = sizes[..] { only } else { sizes.iter().fold(1, |most, &size| most.max(size)).min(PANEL) };

        let (models, sources, piece, source, used) = Default::default();
        let (mut lanes, mut index) = (Self { pieces: Vec::new(), models, sources, piece, source, used }, 0);
        for of_model in pieces.chunk_by_mut(same_model) {
            for of_setting in of_model.chunk_by_mut(|a, b| std::ptr::eq(a.cell.setting, b.cell.setting)) {
                let hull = of_setting
                    .iter()
                    .map(|piece| piece.episodes.clone())
                    .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
                let (hull, first_column) = (hull.unwrap_or_default(), lanes.columns());
                for piece in &mut *of_setting {
                    piece.first_lane = lanes.len();
                    lanes
                        .source
                        .extend(piece.episodes.clone().map(|episode| (first_column + episode - hull.start) as i64));
                    lanes.piece.resize(lanes.source.len(), index);
                    lanes.used.resize(lanes.source.len(), true);
                    index += 1;
                }
                lanes.sources.push((of_setting[0].cell.setting, hull));
            }
            let padded = lanes.len().next_multiple_of(panel);
            lanes.piece.resize(padded, 0);
            lanes.source.resize(padded, 0);
            lanes.used.resize(padded, false);
            if let Some(model) = model(&of_model[0]) {
                lanes.models.resize(padded / panel, model);
            }
        }
        Self { pieces, ..lanes }
    }

    pub fn len(&self) -> usize {
        self.used.len()
    }

    /// The number of distinct episodes.
    pub fn columns(&self) -> usize {
        self.sources.iter().map(|(_, episodes)| episodes.len()).sum()
    }

    /// A row for each distinct episode: its observation and the controller's memory after the warm-up.
    pub fn starts(&self) -> Vec<f32> {
        let rows = self
            .sources
            .iter()
            .flat_map(|(setting, episodes)| setting.survivors.starts_from(episodes.start).take(episodes.len()));
        rows.flatten().copied().collect()
    }

    /// A row for each distinct episode. `fill` is given a vector of them, and pushes a vector for each entry of a row.
    fn tabulate<S: Isa>(
        &self,
        simd: S,
        width: usize,
        fill: impl Fn(&Setting, usize, S::u32s, &mut Vec<F32s<S>>) + Sync,
    ) -> Vec<f32> {
        let lanes = F32s::<S>::LANES;
        let mut table = vec![0.0; self.columns() * width];
        let mut rest = table.as_mut_slice();
        let mut vectors = Vec::new();
        for (setting, episodes) in &self.sources {
            let rows = rest.split_off_mut(..episodes.len() * width).expect("a row for each episode");
            vectors.extend(
                episodes.clone().step_by(lanes).zip(rows.chunks_mut(lanes * width)).map(|vector| (*setting, vector)),
            );
        }
        vectors.into_par_iter().for_each(|(setting, (first, rows))| {
            let mut entries = Vec::with_capacity(width);
            fill(
                setting,
                first,
                episode_lanes(simd, setting.survivors.episodes[first..].iter().copied()),
                &mut entries,
            );
            for (lane, row) in rows.chunks_mut(width).enumerate() {
                row.iter_mut().zip(F32s::lane_of(&entries, lane)).for_each(|(to, from)| *to = from);
            }
        });
        table
    }

    /// The link's draws for one purpose, at positions 0 to `steps`.
    pub fn link_draws<S: Isa>(&self, simd: S, purpose: Purpose, steps: usize) -> Vec<f32> {
        self.tabulate(simd, steps + 1, |setting, _, episodes, entries| {
            simd.compiled(
                #[inline(always)]
                || {
                    for position in 0..=steps as u32 {
                        entries.push(
                            setting.scenario.stream(purpose).uniform(simd, episodes, simd.splat_u32s(position))[0],
                        );
                    }
                },
            );
        })
    }

    /// The numbers a step in [`Lanes::world`].
    pub fn world_width<P: Plant>(mode: Mode) -> usize {
        if mode == Mode::Tracking { P::Action::<f32>::LEN + P::Obs::<f32>::LEN + 1 } else { 2 }
    }

    /// For each step, the two wind draws; or, under tracking, the action, the observation, and 1 if the episode goes on.
    pub fn world<P: Plant, S: Isa>(&self, simd: S, plant_of: impl Fn(&Setting) -> P + Sync, steps: usize) -> Vec<f32> {
        self.tabulate(
            simd,
            steps * Self::world_width::<P>(self.sources[0].0.mode),
            |setting, first, episodes, entries| {
                simd.compiled(
                    #[inline(always)]
                    || {
                        let (stream, warmup) =
                            (setting.scenario.stream(Purpose::Evaluation), setting.scenario.warmup_steps);
                        if setting.mode == Mode::ClosedLoop {
                            for position in warmup + 1..=warmup + steps {
                                let [a, b, ..] = stream.uniform(simd, episodes, simd.splat_u32s(position as u32));
                                entries.extend(normal(a, b));
                            }
                            return;
                        }
                        let (obs, memory) = setting.survivors.vectors::<P, S>(simd, first);
                        let mut replay = Informed::new(simd, &plant_of(setting), &setting.actor, stream, episodes)
                            .resumed(warmup, obs, memory);
                        for _ in 0..steps {
                            entries.extend_from_slice(replay.step().as_ref());
                            entries.extend_from_slice(replay.obs.as_ref());
                            entries.push(replay.alive.flags());
                        }
                    },
                );
            },
        )
    }
}
