//! Trained models and agents, and what training leaves on its way: checkpoints and losses by epoch.
//!
//! A model's file is named by its inputs, not its bytes, so it carries a checksum in its safetensors metadata. The
//! copy of a user's weights file is named by its bytes, and stays as it was.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value as Json;

use super::{Store, files};
use crate::identity::Id;

const EXTENSION: &str = ".safetensors";
const CHECKSUM: &str = "checksum";
/// Stands in for the checksum while it is computed.
const BLANK: &str = "00000000000000000000000000000000";

impl Store {
    /// Where a model is stored.
    pub fn model_path(&self, id: Id) -> PathBuf {
        self.dir.join("models").join(format!("{id}{EXTENSION}"))
    }

    /// The identities of all stored models, in rising order.
    pub fn model_ids(&self) -> Result<Vec<Id>> {
        self.ids_in("models")
    }

    fn ids_in(&self, folder: &str) -> Result<Vec<Id>> {
        let names = files::list(&self.dir.join(folder))?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(EXTENSION)?.parse().ok()).collect())
    }

    /// A model's safetensors bytes, unless it is missing or damaged.
    pub fn model(&self, id: Id) -> Result<Option<Vec<u8>>> {
        self.read_checked(&self.model_path(id), |bytes| {
            (is_intact(&bytes, id) || Id::of(&bytes) == id).then_some(bytes)
        })
    }

    /// Whether a model is stored intact, with its losses `by_epoch` if they are wanted.
    pub fn has_model(&self, id: Id, by_epoch: bool) -> Result<bool> {
        Ok(self.model(id)?.is_some() && (!by_epoch || self.losses(id)?.is_some()))
    }

    /// Stores a trained model, unless another process has stored it first.
    pub fn publish_model(&self, id: Id, safetensors: &[u8]) -> Result<()> {
        files::publish(&self.model_path(id), &with_checksum(safetensors, id)?)?;
        Ok(())
    }

    /// Where an agent is stored.
    pub fn agent_path(&self, id: Id) -> PathBuf {
        self.dir.join("agents").join(format!("{id}{EXTENSION}"))
    }

    /// An agent's safetensors bytes, unless it is missing or damaged.
    pub fn agent(&self, id: Id) -> Result<Option<Vec<u8>>> {
        self.read_checked(&self.agent_path(id), |bytes| is_intact(&bytes, id).then_some(bytes))
    }

    /// Stores an agent, unless another process has stored it first or the store is only being looked at.
    pub fn publish_agent(&self, id: Id, safetensors: &[u8]) -> Result<()> {
        if self.mends {
            files::publish(&self.agent_path(id), &with_checksum(safetensors, id)?)?;
            self.remove_checkpoint(id, false);
        }
        Ok(())
    }

    /// Stores the state of an agent's unfinished training, unless the store is only being looked at.
    pub fn write_agent_checkpoint(&self, id: Id, state: &[u8]) -> Result<()> {
        if self.mends { self.write_checkpoint(id, false, state) } else { Ok(()) }
    }

    /// The identities of all stored agents, in rising order.
    pub fn agent_ids(&self) -> Result<Vec<Id>> {
        self.ids_in("agents")
    }

    /// Checks every checkpoint and every record of losses.
    pub fn damaged_training_records(&self) -> Result<Vec<PathBuf>> {
        let mut damaged = Vec::new();
        for folder in ["checkpoints", "losses"].map(|name| self.inner(name)) {
            for path in files::list(&folder)?.iter().filter(|name| !name.starts_with('.')).map(|name| folder.join(name))
            {
                // A training that ends meanwhile removes its checkpoint.
                if files::read(&path)?.is_some_and(|bytes| files::unseal(&bytes).is_none()) {
                    self.report_damage(&path);
                    damaged.push(path);
                }
            }
        }
        Ok(damaged)
    }

    /// Keeps a copy of a user's weights file, so that the run no longer depends on the original.
    pub fn import_weights(&self, bytes: &[u8]) -> Result<()> {
        let id = Id::of(bytes);
        if self.model(id)?.is_none() {
            files::publish(&self.model_path(id), bytes)?;
        }
        Ok(())
    }

    /// A training that validates every epoch cannot continue one that didn't, so each kind has its own checkpoint.
    fn checkpoint_path(&self, id: Id, by_epoch: bool) -> PathBuf {
        self.inner("checkpoints").join(format!("{id}{}", if by_epoch { "-by-epoch" } else { "" }))
    }

    /// The state of an unfinished training.
    pub fn checkpoint(&self, id: Id, by_epoch: bool) -> Result<Option<Vec<u8>>> {
        self.read_sealed(&self.checkpoint_path(id, by_epoch))
    }

    /// Stores the state of an unfinished training.
    pub fn write_checkpoint(&self, id: Id, by_epoch: bool, state: &[u8]) -> Result<()> {
        Ok(files::replace(&self.checkpoint_path(id, by_epoch), &files::seal(state))?)
    }

    /// Removes a finished training's checkpoint, if it had one.
    pub fn remove_checkpoint(&self, id: Id, by_epoch: bool) {
        let _ = std::fs::remove_file(self.checkpoint_path(id, by_epoch));
    }

    fn losses_path(&self, id: Id) -> PathBuf {
        self.inner("losses").join(id.to_string())
    }

    /// A model's training and validation loss in each epoch, if they were recorded.
    pub fn losses(&self, id: Id) -> Result<Option<Vec<[Option<f64>; 2]>>> {
        self.read_checked(&self.losses_path(id), |bytes| serde_json::from_slice(files::unseal(&bytes)?).ok())
    }

    /// Stores a model's losses by epoch. Those that are not finite become null.
    pub fn write_losses(&self, id: Id, losses: &[[Option<f64>; 2]]) -> Result<()> {
        Ok(files::replace(&self.losses_path(id), &files::seal(&serde_json::to_vec(losses)?))?)
    }
}

/// The JSON header of a safetensors file, and the tensors behind it.
fn split(safetensors: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = safetensors.split_first_chunk()?;
    rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)
}

/// The file with `id` and a checksum of everything else added to its metadata.
fn with_checksum(safetensors: &[u8], id: Id) -> Result<Vec<u8>> {
    let (header, tensors) = split(safetensors).context("a model has a header")?;
    let mut header: Json = serde_json::from_slice(header)?;
    header["__metadata__"]["model_id"] = id.to_string().into();
    let mut assemble = |checksum: String| {
        header["__metadata__"][CHECKSUM] = checksum.into();
        header.sort_all_objects();
        let mut text = header.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(8), b' ');
        [&(text.len() as u64).to_le_bytes(), text.as_slice(), tensors].concat()
    };
    let blank = assemble(BLANK.to_owned());
    Ok(assemble(Id::of(&blank).to_string()))
}

fn is_intact(bytes: &[u8], id: Id) -> bool {
    let has_metadata =
        |header| serde_json::from_slice::<Json>(header).is_ok_and(|json| json["__metadata__"].is_object());
    split(bytes).is_some_and(|(header, _)| has_metadata(header))
        && with_checksum(bytes, id).is_ok_and(|again| again == bytes)
}
