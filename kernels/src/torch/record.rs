//! The statistics of a batch, kept on the device until its last step.

use tch::{Kind, Tensor};

use super::TorchEngine;
use super::column::{Column, Pool};
use super::device::download;
use super::lanes::{Lanes, Piece};
use crate::Error;
use crate::closed_loop::{EpisodeTally, Mode, SUMS, Score, Wiring};

/// Every tensor has the lanes as its last dimension.
pub(super) struct Record {
    wiring: Wiring,
    lanes: usize,
    /// In f64.
    sums: Tensor,
    max_age: Tensor,
    /// A row for each measured step.
    distances: Tensor,
    history: Option<Tensor>,
}

impl Record {
    pub fn new(engine: &TorchEngine, wiring: Wiring, steps: usize, lanes: usize) -> Result<Self, Error> {
        let zeros = |rows: &[usize], kind| {
            Tensor::f_zeros(
                rows.iter().chain([&lanes]).map(|&size| size as i64).collect::<Vec<_>>(),
                (kind, engine.device),
            )
        };
        let history = wiring.keeps_history().then(|| zeros(&[steps, 3], Kind::Float)).transpose()?;
        let (sums, max_age) = (zeros(&[wiring.sums()], Kind::Double)?, zeros(&[], Kind::Float)?);
        Ok(Self { wiring, lanes, sums, max_age, distances: zeros(&[steps], Kind::Float)?, history })
    }

    pub fn add(&mut self, pool: &Pool, step: usize, score: &Score<Column>) -> Result<(), Error> {
        let mut terms = Vec::new();
        score.sums(&self.wiring, |_, term| terms.push(term));
        let _ = self.sums.f_add_(&pool.stack(&terms, self.lanes, 0)?)?;
        self.max_age = score.age.with(|age| self.max_age.f_maximum(age))?;
        score.distance.with(|distance| self.distances.f_get(step as i64)?.f_copy_(distance))?;
        if let Some(history) = &self.history {
            history.f_get(step as i64)?.f_copy_(&pool.stack(&score.history(), self.lanes, 0)?)?;
        }
        Ok(())
    }

    /// Hands each piece's episodes to its cell. `endings` has a row for alive and one for diverged. Nothing is booked
    /// until all has come back, so a batch that fails can be flown again.
    pub fn book(self, lanes: &Lanes, mode: Mode, endings: &Tensor) -> Result<(), Error> {
        let steps = self.sums.f_get(0)?;
        let tail_start = steps.f_sub(&steps.f_div_scalar(4.0)?.f_ceil()?)?;
        let numbers = Tensor::f_arange(self.distances.size()[0], (Kind::Double, steps.device()))?.f_unsqueeze(1)?;
        let tails =
            self.distances.f_mul(&numbers.f_ge_tensor(&tail_start)?)?.f_sum_dim_intlist(0, false, Kind::Double)?;
        let mut largest = Vec::new();
        for Piece { cell, episodes, first_lane } in lanes.pieces.iter().filter(|_| mode == Mode::ClosedLoop) {
            let distances = self.distances.f_narrow(1, *first_lane as i64, episodes.len() as i64)?.f_flatten(0, 1)?;
            let needed = cell.tally().distances.needed.min(distances.numel());
            largest.push(distances.f_topk(needed as i64, 0, true, false)?.0);
        }
        let largest: Vec<Vec<f32>> = largest.iter().map(download).collect::<Result<_, _>>()?;
        let (sums, tails, max_age) =
            (download::<f64>(&self.sums)?, download::<f64>(&tails)?, download::<f32>(&self.max_age)?);
        let (endings, history) = (
            download::<bool>(endings)?,
            self.history.map(|history| download::<f32>(&history.f_permute([2, 0, 1])?)).transpose()?,
        );

        let (count, measured) = (self.lanes, self.distances.size()[0] as usize);
        let episode = |lane: usize| {
            let mut episode = EpisodeTally::new(std::array::from_fn::<_, SUMS, _>(|i| {
                sums.get(i * count + lane).map_or(0.0, |&sum| sum)
            }));
            (episode.tail_distance, episode.max_age) = (tails[lane], max_age[lane]);
            (episode.escaped, episode.diverged) = (!endings[lane], endings[count + lane]);
            if let Some(history) = &history {
                episode.book_history(&self.wiring, |step| history.as_chunks().0[lane * measured + step]);
            }
            episode
        };
        for (i, Piece { cell, episodes, first_lane }) in lanes.pieces.iter().enumerate() {
            let mut tally = cell.tally();
            tally.episodes.splice(episodes.clone(), (*first_lane..first_lane + episodes.len()).map(episode));
            tally.distances.add(largest.get(i).map_or(&[], Vec::as_slice));
        }
        Ok(())
    }
}
