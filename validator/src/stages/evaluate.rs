//! `evaluate`: the folds, the held-out decisions, and how they and the comparators fare at the utility gates.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Map, Value as Json, json};
use wmsweep_analysis::output::Builder;

use super::Prepared;
use crate::fit::{CrossFit, Scoring};
use crate::scene::BLOCKS;
use crate::score::comparators;
use crate::score::counts::Counts;
use crate::score::sweep::Graph;
use crate::score::utility::{ArmCounts, Utility};
use crate::store::{Bundle, Content};
use crate::verdict::{Judged, NearMiss, judge};
use crate::{Config, Error, Result};

pub const RECORD: &str = "evaluation/result.json";

/// The learned filter, or a comparator.
pub struct Arm {
    pub name: &'static str,
    by_frame: Vec<Counts>,
    by_group: Vec<Counts>,
    pub gates: Vec<Judged>,
}

pub struct Evaluation {
    pub fit: CrossFit,
    /// The learned arm, then the comparators.
    pub arms: Vec<Arm>,
    /// The learned arm's values in each group alone.
    pub group_values: Vec<Vec<f64>>,
    pub ablations: Vec<(&'static str, Vec<Judged>)>,
    pub tagged: NearMiss,
}

fn total<'a>(counts: impl IntoIterator<Item = &'a Counts>) -> Counts {
    let mut sum = Counts::default();
    counts.into_iter().for_each(|counts| sum += counts);
    sum
}

fn tagged(prepared: &Prepared, fit: &CrossFit) -> NearMiss {
    let wrong = || (0..fit.keep.len()).filter(|&row| fit.keep[row] && !prepared.rows.labels[row]);
    let tagged = || wrong().filter(|&row| prepared.tagged[row]);
    let area = |row| prepared.component(row).shape.area;
    NearMiss {
        tagged_share: tagged().map(area).sum::<u64>() as f64 / wrong().map(area).sum::<u64>().max(1) as f64,
        tagged_groups: tagged().map(|row| fit.fold_of[row]).collect::<BTreeSet<_>>().len(),
    }
}

impl Evaluation {
    pub fn new(prepared: &Prepared, config: &Config) -> Result<Self> {
        let Prepared { data, rows, .. } = prepared;
        let so_far =
            data.sequences.par_iter().flat_map(|frames| frames.clone().into_par_iter().map(|at| frames.start..=at));
        let fixed: Vec<[Counts; 4]> = so_far
            .map(|frames| {
                let frame = &data.frames[*frames.end()];
                comparators::kept(&data.frames[frames]).map(|kept| Counts::new(frame, &kept))
            })
            .collect();
        let by_group =
            |counts: &[Counts]| data.groups.iter().map(|frames| total(&counts[frames.clone()])).collect::<Vec<_>>();
        let fixed = [0, 1, 2, 3].map(|arm| fixed.iter().map(|counts| counts[arm]).collect::<Vec<_>>());
        let raw = by_group(&fixed[0]);
        if let Some(group) = raw.iter().position(|counts| counts.kept().tp == 0) {
            return Err(Error::NotEvaluable(format!(
                "worst_group_retention has a zero denominator: the raw masks of group `{}` have no true pixel; check \
                 that group's truth",
                data.group(group)
            )));
        }

        let graphs = data.frames.par_iter().map(Graph::new).collect();
        let utility = Utility { graphs, groups: data.groups.iter().cloned().zip(raw.iter().copied()).collect() };
        let fit = rows.cross_fit(&utility, &config.gates)?;

        let learned = data.frames.par_iter().enumerate().map(|(at, frame)| {
            let keep = &fit.keep[prepared.rows_of(at)];
            Counts::new(frame, &frame.seen.select(|place| keep[place]))
        });
        let arm = |(name, by_frame): (&'static str, Vec<Counts>)| {
            let by_group = by_group(&by_frame);
            let mut pooled = ArmCounts::default();
            by_group.iter().zip(&raw).for_each(|(counts, &raw)| pooled += &ArmCounts::new(counts.kept(), raw));
            Arm { name, by_frame, by_group, gates: judge(&config.gates, &pooled.ratios()) }
        };
        let arms = [("learned", learned.collect())].into_iter().chain(comparators::NAMES.into_iter().zip(fixed));
        let ablation = |(name, block): (&'static str, std::ops::Range<usize>)| {
            let keep = |row: usize| {
                let model = &fit.folds[fit.fold_of[row]].model;
                model.probability(|k| if block.contains(&k) { model.mean[k] } else { rows.columns[k][row] })
                    >= fit.threshold(row)
            };
            Ok((name, judge(&config.gates, &utility.pooled(rows, &(0..fit.keep.len()).map(keep).collect::<Vec<_>>())?)))
        };
        Ok(Self {
            arms: arms.map(arm).collect(),
            group_values: utility.by_group(rows, &fit.keep).iter().map(ArmCounts::ratios).collect(),
            ablations: BLOCKS.into_par_iter().map(ablation).collect::<Result<_>>()?,
            tagged: tagged(prepared, &fit),
            fit,
        })
    }

    pub fn gates(&self) -> &[Judged] {
        &self.arms[0].gates
    }

    pub fn bundle(&self, prepared: &Prepared, config: &Config) -> Result<Bundle> {
        let Prepared { data, rows, .. } = prepared;
        let fit = &self.fit;
        let all: Vec<usize> = (0..fit.p.len()).collect();
        let mut predictions = Builder::new(&all);
        predictions.text("component_id", |&row| Some(prepared.component_id(row)));
        predictions
            .text("group", |&row| Some(data.group(fit.fold_of[row]).into()))
            .count("fold", |&row| fit.fold_of[row]);
        predictions.float("p", |&row| fit.p[row]).float("threshold", |&row| fit.threshold(row));
        predictions.flag("keep", |&row| fit.keep[row]).count("target", |&row| rows.labels[row].into());

        let cells: Vec<_> = self
            .arms
            .iter()
            .flat_map(|arm| data.entries.iter().zip(&arm.by_frame).map(|cell| (arm.name, cell)))
            .collect();
        let mut metrics = Builder::new(&cells);
        metrics.text("arm", |(arm, _)| Some(arm.to_string())).text("id", |(_, (entry, _))| Some(entry.id.clone()));
        metrics.text("group", |(_, (entry, _))| Some(entry.group.clone()));
        for (index, name) in Counts::names().enumerate() {
            metrics.count(&name, |(_, (_, counts))| counts.0[index] as usize);
        }

        let named = |counts: Counts| Counts::names().zip(counts.0).collect::<Json>();
        let arm = |arm: &Arm| {
            let mut by_role = BTreeMap::<&str, Counts>::new();
            for (frames, counts) in data.groups.iter().zip(&arm.by_group) {
                if let Some(role) = &data.entries[frames.start].role {
                    *by_role.entry(role).or_default() += counts;
                }
            }
            let totals = json!({
                "gates": arm.gates,
                "overall": named(total(&arm.by_group)),
                "by_group": arm.by_group.iter().enumerate().map(|(at, &counts)| (data.group(at), named(counts))).collect::<Json>(),
                "by_role": by_role.into_iter().map(|(role, counts)| (role, named(counts))).collect::<Json>(),
            });
            (arm.name.to_owned(), totals)
        };
        let summary = json!({
            "gates": self.gates(),
            "arms": self.arms.iter().map(arm).collect::<Map<_, _>>(),
            "near_miss": self.tagged,
            "coefficients": fit.stability(rows),
            "ablations": self.ablations.iter().map(|(block, gates)| (*block, json!(gates))).collect::<Json>(),
        });
        let files = vec![
            ("evaluation/fold_models.json", Content::Json(fit.record(rows, &config.gates))),
            ("evaluation/held_out_predictions.parquet", Content::Table(predictions.finish()?)),
            ("evaluation/frame_metrics.parquet", Content::Table(metrics.finish()?)),
        ];
        Ok(Bundle { record: RECORD, summary, files })
    }
}
