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
use crate::agents;
use crate::identity::Id;
use crate::plan::Sweep;
use crate::store::{Run, Store};
use crate::words::counted;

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
        let sweep = Sweep::of(&run)?;
        let survey = sweep.survey(&store)?;
        let model_ids = store.model_ids()?;
        let models = Holdings::check(&model_ids, |id| Ok(store.model(id)?.is_some()))?;
        let agents = Holdings::check(&store.agent_ids()?, |id| Ok(store.agent(id)?.is_some()))?;
        let mut damaged = survey.damaged.clone();
        damaged.extend(models.damaged.iter().map(|&id| store.model_path(id)));
        damaged.extend(agents.damaged.iter().map(|&id| store.agent_path(id)));
        damaged.extend(damaged_records(&store)?);
        let edited = store.changed_copies(&store.run(None)?)?;
        let pending = sweep.pending(&store, &survey, sweep.all())?;

        // A model that is not trained yet is only work to do; one that a stored row names has been lost.
        let stored = sweep.work.order.iter().copied().filter(|&cell| survey.is_done(cell));
        let lost_models = models.absent(stored.clone().filter_map(|cell| sweep.work.model_id_of(cell)));
        let needed_agents = agents::needed(&sweep, stored.clone());
        let lost_agents = agents.absent(needed_agents.keys().copied());
        let lost_cells = if run.has_finished() { pending.cells.len() } else { 0 };
        let lost = lost_models.iter().map(|&id| store.model_path(id));
        let lost: Vec<_> = lost.chain(lost_agents.iter().map(|&id| store.agent_path(id))).collect();

        let has_all_agents = needed_agents.keys().all(|id| agents.intact.contains(id));
        let can_be_recomputed = |&cell: &u32| {
            let agent = || agents::of_cell(&sweep, cell).map(|ppo| agents::id(&ppo));
            sweep.work.model_id_of(cell).is_none_or(|id| models.intact.contains(&id))
                && (has_all_agents || agent().is_none_or(|id| agents.intact.contains(&id)))
        };
        let candidates = stored.filter(can_be_recomputed).enumerate();
        let mut drawn = fastrand::choose_multiple(candidates, self.sample.min(sweep.cells.ids.len()));
        drawn.sort_unstable();
        let drawn: Vec<_> = drawn.into_iter().map(|(_, cell)| cell).collect();
        let findings = sample::recompute(&sweep, &store, &survey, &drawn)?;

        let is_whole = damaged.is_empty() && edited.is_empty() && lost.is_empty() && lost_cells == 0;
        let texts = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let command = &sweep.experiment.continuing_command(&run);
        let record = json!({
            "run": run.frozen.name,
            "parts": survey.parts_read,
            "models": model_ids.len(),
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
        let losses = [(lost_models.len(), "model"), (lost_agents.len(), "agent"), (lost_cells, "cell")];
        let losses: Vec<_> =
            losses.iter().filter(|(lost, _)| *lost > 0).map(|&(lost, noun)| counted(lost, noun)).collect();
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

/// The models, or the agents, that the store holds.
struct Holdings {
    intact: BTreeSet<Id>,
    damaged: BTreeSet<Id>,
}

impl Holdings {
    fn check(ids: &[Id], is_intact: impl Fn(Id) -> Result<bool> + Sync) -> Result<Holdings> {
        let checked: Vec<_> = ids.par_iter().map(|&id| Ok((id, is_intact(id)?))).collect::<Result<_>>()?;
        let those = |wanted: bool| checked.iter().filter(|&&(_, intact)| intact == wanted).map(|&(id, _)| id).collect();
        Ok(Holdings { intact: those(true), damaged: those(false) })
    }

    /// Those of `needed` that have no file.
    fn absent(&self, needed: impl Iterator<Item = Id>) -> BTreeSet<Id> {
        needed.filter(|id| !self.intact.contains(id) && !self.damaged.contains(id)).collect()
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
