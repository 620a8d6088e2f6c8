//! `wmsweep verify`.

mod agreement;
mod sample;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde_json::json;
use tracing::warn;
use wmsweep_analysis::output::Format;

use super::{RunArgs, record};
use crate::catalog::BuiltIn;
use wmsweep_core::plan::Sweep;
use wmsweep_core::store::{Artifact, ArtifactKind, Run, Store};
use wmsweep_core::words::counted;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArgs,
    /// How many cells, drawn at random, to compute again from the stored models
    #[arg(long, value_name = "N", default_value_t = 8)]
    sample: usize,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (store, run) = self.run.open()?;
        // An archive that cannot be written can still be checked.
        let store = store.clone().writable().unwrap_or(store);
        let sweep = Sweep::of(&run, &BuiltIn)?;
        let stored = sweep.index(&store)?;
        let artifacts = store.artifacts()?;
        let holdings = Holdings::check(&store, &artifacts)?;
        let mut damaged = stored.damaged.clone();
        damaged.extend(holdings.damaged.iter().map(|&artifact| store.artifact_path(artifact)));
        damaged.extend(damaged_records(&store)?);
        let edited = store.changed_copies(&store.run(None)?)?;
        let pending = sweep.pending(&store, &stored, sweep.all())?;

        // A model that is not trained yet is only work to do; one that a stored row names has been lost.
        let done = sweep.work.order.iter().copied().filter(|&cell| stored.is_done(cell));
        let lost_artifacts = holdings.absent(done.clone().flat_map(|cell| sweep.artifacts_of(cell)));
        let lost_cells = if run.has_finished() { pending.cells.len() } else { 0 };
        let lost: Vec<_> = lost_artifacts.iter().map(|&artifact| store.artifact_path(artifact)).collect();

        let can_be_recomputed = |&cell: &u32| sweep.artifacts_of(cell).iter().all(|it| holdings.intact.contains(it));
        let candidates = done.filter(can_be_recomputed).enumerate();
        let mut drawn = fastrand::choose_multiple(candidates, self.sample.min(sweep.cells.ids.len()));
        drawn.sort_unstable();
        let drawn: Vec<_> = drawn.into_iter().map(|(_, cell)| cell).collect();
        let findings = sample::recompute(&sweep, &store, &stored, &drawn)?;

        let is_whole = damaged.is_empty() && edited.is_empty() && lost.is_empty() && lost_cells == 0;
        let texts = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let command = &sweep.experiment.continuing_command(&run);
        let record = json!({
            "run": run.frozen.name,
            "parts": stored.parts_read,
            "models": artifacts.iter().filter(|artifact| artifact.kind == ArtifactKind::Model).count(),
            "damaged": texts(&damaged),
            "edited": texts(&edited),
            "lost": texts(&lost),
            "missing": pending.cells.len(),
            "recomputed": findings.cells,
            "values_compared": findings.values,
            "differing": findings.differing,
            "sound": is_whole && findings.differing.is_empty(),
            "continue": (!pending.is_empty() || !lost.is_empty() || !run.is_collected()).then_some(command),
        });
        record::print(&record, self.format)?;
        ensure!(
            findings.differing.is_empty(),
            "{} came out differently: suspect the machine that computed them, or this one, and run the grid again in a \
             fresh folder",
            counted(findings.differing.len(), "cell")
        );
        ensure!(
            damaged.is_empty(),
            "found {}; running its grid again mends what is lost:\n  {command}",
            counted(damaged.len(), "damaged file")
        );
        let losses =
            ArtifactKind::ALL.map(|kind| (lost_artifacts.iter().filter(|it| it.kind == kind).count(), kind.noun()));
        let losses: Vec<_> = losses
            .into_iter()
            .chain([(lost_cells, "cell")])
            .filter(|&(lost, _)| lost > 0)
            .map(|(lost, noun)| counted(lost, noun))
            .collect();
        ensure!(
            losses.is_empty(),
            "the folder lacks {} that its rows rest on; running its grid again restores what is lost:\n  {command}",
            losses.join(" and ")
        );
        ensure!(
            edited.is_empty(),
            "wmsweep did not write {}; once that is renamed or removed, `wmsweep collect` puts the run's table back",
            texts(&edited).join(" or ")
        );
        Ok(())
    }
}

/// The artifacts that the store holds.
struct Holdings {
    intact: BTreeSet<Artifact>,
    damaged: BTreeSet<Artifact>,
}

impl Holdings {
    fn check(store: &Store, artifacts: &[Artifact]) -> Result<Holdings> {
        let checked: Vec<_> =
            artifacts.par_iter().map(|&it| Ok((it, store.artifact(it)?.is_some()))).collect::<Result<_>>()?;
        let those = |wanted: bool| {
            checked.iter().filter(|&&(_, intact)| intact == wanted).map(|&(artifact, _)| artifact).collect()
        };
        Ok(Holdings { intact: those(true), damaged: those(false) })
    }

    /// Those of `needed` that have no file.
    fn absent(&self, needed: impl Iterator<Item = Artifact>) -> BTreeSet<Artifact> {
        needed.filter(|it| !self.intact.contains(it) && !self.damaged.contains(it)).collect()
    }
}

/// The damaged files of every run, and the damaged losses and checkpoints.
fn damaged_records(store: &Store) -> Result<Vec<PathBuf>> {
    let runs = store.runs()?;
    let mut damaged = store.damaged_runs()?;
    for run in &runs {
        damaged.extend(store.changed_tables(run)?);
    }
    // These stay where they are: a changed table may hold someone's own work.
    damaged.iter().for_each(|path| warn!("{} has been edited or damaged", path.display()));
    for name in runs.iter().map(|run: &Run| run.frozen.name.as_str()).collect::<BTreeSet<_>>() {
        damaged.extend(store.damaged_registrations(name)?);
    }
    damaged.extend(store.damaged_training_records()?);
    Ok(damaged)
}
