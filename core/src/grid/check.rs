//! What can be told of a grid from the words of its cells: combinations that cannot be meant, and idle parameters.
//!
//! Neither depends on the numbers of a cell, so only a few cells of each arm need a look, however large the grid is.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::Grid;
use super::arm::Arm;
use crate::identity::Numerics;
use crate::schema::{Kind, Param, Schema, Unset};

impl Grid {
    /// Refuses the grid if a cell that is not excluded breaks a rule.
    pub(super) fn check(&self, numerics: &Numerics) -> Result<()> {
        for (arm, start) in self.arms_with_starts() {
            if arm
                .samples(self.schema(), start)
                .into_iter()
                .all(|point| self.study.check(&self.cell(point), numerics).is_ok())
            {
                continue;
            }
            let fault = |point| Some((point, self.study.check(&self.included_cell(point)?, numerics).err()?));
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

    /// The parameters that are set but that no cell takes notice of, each with the cells that would.
    pub(super) fn idle_parameters(&self) -> Vec<(Param, String)> {
        let schema = self.schema();
        let mut is_noticed = vec![false; schema.declarations().len()];
        let mut applies = is_noticed.clone();
        for (arm, start) in self.arms_with_starts() {
            for cell in arm.samples(schema, start).into_iter().map(|point| self.cell(point)) {
                let variant = &schema.variants[cell.variant()];
                for &param in arm.axes.keys() {
                    let follows = |&other: &Param| {
                        matches!(variant[other].unset, Unset::Follows(_))
                            && schema.source(other) == Some(param)
                            && cell.has(other)
                            && !arm.axes.contains_key(&other)
                    };
                    let is_overruled = schema[param].decided_by.is_some_and(|other| cell.has(other));
                    is_noticed[param.index()] |=
                        cell.has(param) && !is_overruled || schema.parameters().iter().any(follows);
                    applies[param.index()] |= variant[param].applies;
                }
            }
        }
        let when = |param: Param| match (schema.selector, schema[param].decided_by, schema[param].used) {
            (Some(selector), ..) if !applies[param.index()] => {
                format!("with an `{}` that has it", schema[selector].name)
            }
            (_, Some(other), _) => format!("without `{}`", schema[other].name),
            (.., used) => used.map_or("", |used| used.text).to_owned(),
        };
        let idle = schema.parameters().iter().filter(|&&param| self.sets(param) && !is_noticed[param.index()]);
        idle.map(|&param| (param, when(param))).collect()
    }

    fn arms_with_starts(&self) -> impl Iterator<Item = (&Arm, u32)> {
        self.arms.iter().zip(std::iter::once(0).chain(self.arms.iter().map(|arm| arm.end)))
    }
}

impl Arm {
    /// A point for each combination of its words, flags and files.
    fn samples(&self, schema: &Schema, start: u32) -> Vec<u32> {
        let mut points = vec![start];
        let mut stride = 1;
        for (&param, axis) in self.axes.iter().rev() {
            let indices: Vec<usize> = match schema[param].kind {
                Kind::Word(_) | Kind::Flag | Kind::File(_) => (0..axis.size()).collect(),
                Kind::Int(..) | Kind::Real { .. } => vec![0],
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
