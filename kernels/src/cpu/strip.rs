//! One vector of a cell's episodes: its draws, its rows for the model and its statistics.

use crate::closed_loop::{EpisodeTally, Flight, Flights, Inputs, Mode, Pending, SUMS, Score, TraceStep, World};
use crate::lane::{Components, Lane};
use crate::link::{LinkDraws, LinkSettings, Policy, Sender};
use crate::plant::Plant;
use crate::random::{Purpose, episode_lanes};
use crate::rollout::Estimator;
use crate::simd::{F32s, Isa, MAX_LANES};

/// A cell, and the first of its episodes that a strip holds.
pub(super) type Place<'a> = (&'a Flights<'a>, usize);

pub(super) struct Strip<'a, P: Plant, S: Isa> {
    cell: &'a Flights<'a>,
    /// The first lane's place among the survivors.
    pub first: usize,
    pub episodes: S::u32s,
    settings: LinkSettings<F32s<S>, P::Obs<F32s<S>>>,
    pub flight: Flight<P, F32s<S>>,
    sums: [[f64; MAX_LANES]; SUMS],
    max_age: F32s<S>,
    /// A vector for each measured step.
    distances: Vec<S::f32s>,
    history: Vec<[F32s<S>; 3]>,
}

impl<'a, P: Plant, S: Isa> Strip<'a, P, S> {
    /// The numbers in a row for the model: an observation and an action.
    const ROW: usize = P::Obs::<f32>::LEN + P::Action::<f32>::LEN;

    pub fn new(simd: S, (cell, first): Place<'a>) -> Self {
        simd.compiled(
            #[inline(always)]
            || {
                let (survivors, scenario, zero) =
                    (&cell.setting.survivors, &cell.setting.scenario, F32s::splat(simd, 0.0));
                // All survivors fill their lanes, even past this cell's last: the strips of a squad share them.
                let episodes = episode_lanes(simd, survivors.episodes[first..].iter().copied());
                let (truth, memory) = survivors.vectors::<P, S>(simd, first);
                let [used] = F32s::gather(simd, (first..cell.episodes).map(|_| &[1.0][..]));
                let numbers: Vec<_> = cell.link.iter().map(|&number| zero.constant(number)).collect();
                let settings = LinkSettings::new(&numbers);
                let [draw, ..] = scenario.stream(Purpose::Channel).uniform(simd, episodes, simd.splat_u32s(0));
                let sender = Sender::new(&settings, draw);
                Self {
                    cell,
                    first,
                    episodes,
                    settings,
                    flight: Flight::new(cell.wiring, truth, memory, sender, zero.below(used)),
                    sums: [[0.0; MAX_LANES]; SUMS],
                    max_age: zero,
                    distances: Vec::with_capacity(scenario.steps),
                    history: Vec::with_capacity(if cell.wiring.keeps_history() { scenario.steps } else { 0 }),
                }
            },
        )
    }

    /// The first half of step `t`.
    #[inline(always)]
    pub fn act(&mut self, simd: S, world: World<P, F32s<S>>, t: usize) -> Pending<P, F32s<S>> {
        let (link, due) = (&self.cell.cell.link, self.cell.due[t - 1]);
        let (may_attempt, ack_per) = match link.policy {
            Policy::Timetable(_) => (due, 0.0),
            Policy::Feedback { ack_per, .. } => (true, ack_per),
        };
        let moves = may_attempt || link.channel.clock == crate::Clock::Step;
        let draws = LinkDraws {
            channel: self.draw(simd, Purpose::Channel, moves && link.channel.per > 0.0),
            physical_layer: self.draw(simd, Purpose::PhysicalLayer, may_attempt && link.phy_per > 0.0),
            acknowledgement: self.draw(simd, Purpose::Acknowledgement, ack_per > 0.0),
        };
        let mut threshold = None;
        if let Some(table) = &self.cell.thresholds {
            let entries = threshold.insert(self.flight.threshold_position());
            entries.lanes_mut().iter_mut().for_each(|entry| *entry = table[*entry as usize]);
        }
        let inputs = Inputs { step: t, draws, due: self.max_age.everywhere(due), threshold };
        self.flight.act(world, &self.settings, inputs)
    }

    /// Draws only what can matter: no draw is below a chance of zero.
    #[inline(always)]
    fn draw(&self, simd: S, purpose: Purpose, matters: bool) -> F32s<S> {
        if !matters {
            return F32s::splat(simd, 0.5);
        }
        let position = self.flight.sender.next_position().to_integers();
        self.cell.setting.scenario.stream(purpose).uniform(simd, self.episodes, position)[0]
    }

    /// How many beliefs the model has to advance.
    #[inline(always)]
    fn modelled(&self) -> usize {
        if self.flight.wiring.estimator == Estimator::Model { self.flight.wiring.beliefs() } else { 0 }
    }

    /// Writes a row for each lane of each belief that needs the model, and gives the numbers written.
    #[inline(always)]
    pub fn pack(&mut self, step: &Pending<P, F32s<S>>, rows: &mut [f32]) -> usize {
        let mut filled = 0;
        for index in 0..self.modelled() {
            let (belief, needed) = self.flight.belief(index, step);
            if !needed.any() {
                continue;
            }
            // Every lane is written, and the next overwrites it unless it was needed: losses are too random to branch on.
            for (lane, &needed) in needed.flags().lanes().iter().enumerate() {
                let (obs, action) = rows[filled..filled + Self::ROW].split_at_mut(P::Obs::<f32>::LEN);
                obs.iter_mut().zip(belief.as_ref()).for_each(|(value, component)| *value = component.lanes()[lane]);
                action
                    .iter_mut()
                    .zip(step.action.as_ref())
                    .for_each(|(value, component)| *value = component.lanes()[lane]);
                filled += Self::ROW * usize::from(needed > 0.0);
            }
        }
        filled
    }

    /// Takes the model's answers off the front of `predicted`, and gives the variance of the receiver's step.
    #[inline(always)]
    pub fn unpack(&mut self, step: &Pending<P, F32s<S>>, predicted: &mut &[f32]) -> F32s<S> {
        let mut variance = self.max_age.constant(0.0);
        for index in 0..self.modelled() {
            let (belief, needed) = self.flight.belief(index, step);
            if !needed.any() {
                continue;
            }
            for (lane, &needed) in needed.flags().lanes().iter().enumerate() {
                let row = &predicted[..Self::ROW];
                belief.as_mut().iter_mut().zip(row).for_each(|(component, &value)| component.lanes_mut()[lane] = value);
                if index == 0 {
                    variance.lanes_mut()[lane] = row[P::Obs::<f32>::LEN];
                }
                *predicted = &predicted[Self::ROW * usize::from(needed > 0.0)..];
            }
        }
        variance
    }

    #[inline(always)]
    pub fn record(&mut self, score: &Score<F32s<S>>) {
        score.sums(
            &self.flight.wiring,
            #[inline(always)]
            |i, terms| {
                for (sum, &term) in self.sums[i].iter_mut().zip(terms.lanes()) {
                    *sum += f64::from(term);
                }
            },
        );
        self.max_age = self.max_age.max(score.age);
        self.distances.push(score.distance.1);
        if self.flight.wiring.keeps_history() {
            self.history.push(score.history());
        }
    }

    #[cold]
    pub fn trace_step(
        &self,
        t: usize,
        measured: bool,
        step: &Pending<P, F32s<S>>,
        score: &Score<F32s<S>>,
    ) -> TraceStep {
        TraceStep {
            step: t as u64,
            measured,
            action: F32s::lane_of(step.action.as_ref(), 0).collect(),
            truth: F32s::lane_of(self.flight.truth.as_ref(), 0).collect(),
            estimate: F32s::lane_of(self.flight.estimate.as_ref(), 0).collect(),
            attempted: score.attempted.lanes()[0] > 0.0,
            delivered: score.delivered.lanes()[0] > 0.0,
            age: score.age.lanes()[0] as u64,
            dist: score.distance.lanes()[0],
            est_mse: score.error.lanes()[0],
        }
    }

    /// Hands the strip's episodes to its cell.
    pub fn book(&self) {
        let (lanes, distances): (_, &[f32]) = (F32s::<S>::LANES, bytemuck::cast_slice(&self.distances));
        let (alive, diverged) = (self.flight.alive.flags(), self.flight.diverged.flags());
        let episode = |lane: usize| {
            let mut episode = EpisodeTally::new(self.sums.each_ref().map(|sums| sums[lane]));
            episode.tail_distance = episode.tail_steps().map(|step| f64::from(distances[step * lanes + lane])).sum();
            episode.max_age = self.max_age.lanes()[lane];
            (episode.escaped, episode.diverged) = (alive.lanes()[lane] == 0.0, diverged.lanes()[lane] > 0.0);
            episode.book_history(&self.flight.wiring, |step| {
                self.history[step].each_ref().map(|values| values.lanes()[lane])
            });
            episode
        };
        let episodes: Vec<_> = (0..lanes.min(self.cell.episodes - self.first)).map(episode).collect();
        let mut tally = self.cell.tally();
        tally.episodes.splice(self.first..self.first + episodes.len(), episodes);
        if self.cell.setting.mode == Mode::ClosedLoop {
            tally.distances.add(distances);
        }
    }
}
