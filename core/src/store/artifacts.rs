//! Artifacts, the stored results of stages, and what a training leaves on its way: checkpoints and losses by epoch.
//!
//! An artifact's file is named by its inputs, not its bytes, so it carries a checksum in its safetensors metadata. The
//! copy of a user's file is named by its bytes, and stays as it was.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value as Json;

use super::{Store, files};
use crate::id::Id;

const EXTENSION: &str = ".safetensors";
const CHECKSUM: &str = "checksum";
/// Stands in for the checksum while it is computed.
const BLANK: &str = "00000000000000000000000000000000";

/// The stages whose results are stored, each in a folder of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArtifactKind {
    /// The model that a row names.
    Model,
    /// An agent that acts in a cell, or gathers the data of its model.
    Agent,
}

impl ArtifactKind {
    /// Every kind.
    pub const ALL: [ArtifactKind; 2] = [ArtifactKind::Model, ArtifactKind::Agent];

    /// What messages call one. Its folder has the plural.
    pub fn noun(self) -> &'static str {
        match self {
            ArtifactKind::Model => "model",
            ArtifactKind::Agent => "agent",
        }
    }
}

/// The stored result of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Artifact {
    /// Its kind.
    pub kind: ArtifactKind,
    /// The identity of its inputs, or of its bytes if it is a user's file.
    pub id: Id,
}

impl Artifact {
    /// The model with this identity.
    pub fn model(id: Id) -> Artifact {
        Artifact { kind: ArtifactKind::Model, id }
    }
}

impl Store {
    pub(super) fn folder_of(&self, kind: ArtifactKind) -> PathBuf {
        self.dir.join(format!("{}s", kind.noun()))
    }

    /// Where an artifact is stored.
    pub fn artifact_path(&self, Artifact { kind, id }: Artifact) -> PathBuf {
        self.folder_of(kind).join(format!("{id}{EXTENSION}"))
    }

    /// All artifacts that have a file, in rising order.
    pub fn artifacts(&self) -> Result<Vec<Artifact>> {
        let mut artifacts = Vec::new();
        for kind in ArtifactKind::ALL {
            let names = files::list(&self.folder_of(kind))?;
            let ids = names.iter().filter_map(|name| name.strip_suffix(EXTENSION)?.parse().ok());
            artifacts.extend(ids.map(|id| Artifact { kind, id }));
        }
        Ok(artifacts)
    }

    /// An artifact's safetensors bytes, unless it is missing or damaged.
    pub fn artifact(&self, artifact: Artifact) -> Result<Option<Vec<u8>>> {
        self.read_checked(&self.artifact_path(artifact), |bytes| {
            (is_intact(&bytes, artifact.id) || Id::of(&bytes) == artifact.id).then_some(bytes)
        })
    }

    /// Whether a model is stored intact, with its losses `by_epoch` if they are wanted.
    pub fn has_model(&self, id: Id, by_epoch: bool) -> Result<bool> {
        Ok(self.artifact(Artifact::model(id))?.is_some() && (!by_epoch || self.losses(id)?.is_some()))
    }

    /// Stores an artifact, unless another process has stored it first or the store is only being looked at. Its
    /// training's checkpoint, of the kind that `by_epoch` says, is then removed.
    pub fn publish(&self, artifact: Artifact, by_epoch: bool, safetensors: &[u8]) -> Result<()> {
        if self.is_writable() {
            files::publish(&self.artifact_path(artifact), &with_checksum(safetensors, artifact.id)?)?;
            let _ = std::fs::remove_file(self.checkpoint_path(artifact.id, by_epoch));
        }
        Ok(())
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

    /// Keeps a copy of a user's model, so that the run no longer depends on the original.
    pub fn import_model(&self, bytes: &[u8]) -> Result<()> {
        let artifact = Artifact::model(Id::of(bytes));
        if self.artifact(artifact)?.is_none() {
            files::publish(&self.artifact_path(artifact), bytes)?;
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

    /// Stores the state of an unfinished training, unless the store is only being looked at.
    pub fn write_checkpoint(&self, id: Id, by_epoch: bool, state: &[u8]) -> Result<()> {
        if self.is_writable() {
            files::replace(&self.checkpoint_path(id, by_epoch), &files::seal(state))?;
        }
        Ok(())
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
