//! What can be told of a grid from the words of its cells: combinations that cannot be meant, and idle parameters.
//!
//! Neither depends on the numbers of a cell, so only a few cells of each arm need a look, however large the grid is.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Arm, Grid};
use crate::params::{Cell, Kind, Param};
use crate::studies::rules;

impl Grid {
    /// Refuses the grid if a cell that is not excluded breaks a rule.
    pub(super) fn check(&self) -> Result<()> {
        for (arm, start) in self.arms_with_starts() {
            if arm.samples(start).into_iter().all(|point| self.check_cell(&self.cell(point)).is_ok()) {
                continue;
            }
            let fault = |point| Some((point, self.check_cell(&self.included_cell(point)?).err()?));
            if let Some((point, error)) = (start..arm.end).into_par_iter().by_exponential_blocks().find_map_first(fault)
            {
                let is_alone = self.points() == 1;
                return if is_alone {
                    Err(error)
                } else {
                    Err(error).context(format!("the cell {}", self.describe(point)))
                };
            }
        }
        Ok(())
    }

    fn check_cell(&self, cell: &Cell) -> Result<()> {
        if let Some((label, file)) = self.file(cell[Param::Weights]) {
            let (plant, [obs, action]) = (cell.plant(), file.components);
            ensure!(
                file.components == [plant.observation.len(), plant.action.len()],
                "the weights file {label} models {obs} observed components and {action} of action, but {} has {} and {}; \
                 use a model of this plant",
                plant.name,
                plant.observation.len(),
                plant.action.len()
            );
        }
        self.study.check(cell)?;
        rules::check(self.study, cell)
    }

    /// The parameters that are set but that no cell takes notice of, each with the reason.
    pub(super) fn idle_parameters(&self) -> Vec<(Param, &'static str)> {
        let mut noticed = [false; Param::ALL.len()];
        for (arm, start) in self.arms_with_starts() {
            for cell in arm.samples(start).into_iter().map(|point| self.cell(point)) {
                for &param in arm.axes.keys() {
                    let followed =
                        arm.followers.iter().any(|&(follower, source)| source == param && cell.has(follower));
                    let overruled = cell.has(Param::Weights) && FROM_WEIGHTS.contains(&param);
                    noticed[param as usize] |= cell.has(param) && !overruled || followed;
                }
            }
        }
        let idle = self.parameters.iter().filter(|&&param| self.sets(param) && !noticed[param as usize]);
        idle.map(|&param| (param, param.declaration().used.map_or("without `weights`", |used| used.text))).collect()
    }

    fn arms_with_starts(&self) -> impl Iterator<Item = (&Arm, u32)> {
        self.arms.iter().zip(std::iter::once(0).chain(self.arms.iter().map(|arm| arm.end)))
    }
}

/// What a weights file decides.
const FROM_WEIGHTS: [Param; 3] = [Param::Model, Param::Hidden, Param::Latent];

impl Arm {
    /// A point for each combination of its words, flags and files.
    fn samples(&self, start: u32) -> Vec<u32> {
        let (mut points, mut stride) = (vec![start], 1);
        for (&param, axis) in self.axes.iter().rev() {
            let indices: Vec<usize> = match param.declaration().kind {
                Kind::Word(_) | Kind::Flag | Kind::File => (0..axis.size()).collect(),
                _ => vec![0],
            };
            points = indices
                .iter()
                .flat_map(|&index| points.iter().map(move |point| point + index as u32 * stride))
                .collect();
            stride *= axis.size() as u32;
        }
        points
    }
}
