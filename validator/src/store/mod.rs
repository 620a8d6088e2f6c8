//! Outputs on disk. A stage's files appear together or not at all, and its record holds their hashes and its own.

mod compare;

use std::fs;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use rayon::prelude::*;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use wmsweep_analysis::{Table, parquet_bytes, write_whole};

use crate::error::{in_order, refuse};
use crate::{Error, Result};

/// The version of the config and of every output.
pub const FORMAT: u32 = 1;
const PROTOCOL: &str = "component-validator-1";
const NOT_EVALUABLE: &str = "not_evaluable.json";

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn json_bytes(mut value: Json) -> Vec<u8> {
    value.sort_all_objects();
    format!("{value:#}\n").into_bytes()
}

fn stamped(mut record: Json) -> Json {
    record["format"] = FORMAT.into();
    record["protocol"] = PROTOCOL.into();
    record
}

pub enum Content {
    Table(RecordBatch),
    Json(Json),
    /// Known by its hash alone, since a later version may draw it differently.
    Page(String),
}

/// What one stage stores. Its names are paths within the output folder.
pub struct Bundle {
    pub record: &'static str,
    pub summary: Json,
    pub files: Vec<(&'static str, Content)>,
}

/// A stage's record, read back. It and the files that it lists are as they were written.
pub struct Stored {
    pub record: Json,
    path: PathBuf,
}

fn invalid(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "{} {cause}; restore what was changed, or run the protocol into a new folder",
        path.display()
    ))
}

impl Stored {
    pub fn open(out: &Path, record: &str) -> Result<Self> {
        let read = |path: &Path| fs::read(path).map_err(|cause| invalid(path, format!("cannot be read ({cause})")));
        let path = out.join(record);
        let bytes = read(&path)?;
        let record: Json = serde_json::from_slice(&bytes).unwrap_or_default();
        let mut unsealed = record.clone();
        let seal = unsealed.as_object_mut().and_then(|fields| fields.remove("sha256"));
        if seal != Some(sha256(&json_bytes(unsealed)).into()) || json_bytes(record.clone()) != bytes {
            return Err(invalid(&path, "has been altered: it does not match its own hash"));
        } else if record["format"].as_u64() > Some(FORMAT.into()) {
            refuse!("the format of {} is newer than this wmsweep's; upgrade wmsweep", path.display());
        }
        for (name, entry) in record["files"].as_object().into_iter().flatten() {
            if entry["sha256"] != sha256(&read(&out.join(name))?) {
                return Err(invalid(&out.join(name), "has been altered: it does not match its recorded hash"));
            }
        }
        Ok(Self { record, path })
    }

    /// Fails unless it holds what `fresh` does. Contents are compared, not bytes, which a later writer may change.
    pub fn check(&self, out: &Path, fresh: &Bundle) -> Result<()> {
        let differs = |path: &Path, how: Option<String>| {
            how.map_or(Ok(()), |how| Err(invalid(path, format!("is not what the config and inputs give: {how}"))))
        };
        for (name, content) in &fresh.files {
            let path = out.join(name);
            let how = match content {
                _ if self.record["files"][name]["rows"] != content.rows() => {
                    Some("it has another number of rows".into())
                }
                Content::Table(batch) => Table::open(&path)
                    .and_then(|stored| compare::tables(&stored, batch))
                    .unwrap_or_else(|cause| Some(cause.to_string())),
                Content::Json(value) => {
                    let stored = serde_json::from_slice(&fs::read(&path).unwrap_or_default()).unwrap_or_default();
                    compare::trees(&stored, &stamped(value.clone()), "")
                }
                Content::Page(_) => None,
            };
            differs(&path, how)?;
        }
        let mut summary = self.record.as_object().cloned().unwrap_or_default();
        summary.retain(|key, _| !["files", "sha256", "version"].contains(&key.as_str()));
        differs(&self.path, compare::trees(&summary.into(), &stamped(fresh.summary.clone()), ""))
    }

    /// Fails unless `config` is the one that was registered here.
    pub fn check_config(&self, config: &Json) -> Result<()> {
        compare::trees(&self.record["config"], config, "")
            .map_or(Ok(()), |how| Err(invalid(&self.path, format!("registered another config: {how}"))))
    }
}

impl Content {
    fn rows(&self) -> Json {
        if let Self::Table(batch) = self { batch.num_rows().into() } else { Json::Null }
    }
}

impl Bundle {
    /// Its files' bytes, the record last.
    fn encode(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let mut files = in_order(self.files.par_iter().map(|(name, content)| {
            let bytes = match content {
                Content::Table(batch) => parquet_bytes(batch, "validator").map_err(Error::writing(Path::new(name)))?,
                Content::Json(value) => json_bytes(stamped(value.clone())),
                Content::Page(html) => html.clone().into_bytes(),
            };
            Ok((*name, bytes))
        }))?;
        let mut record = stamped(self.summary.clone());
        record["version"] = env!("CARGO_PKG_VERSION").into();
        for ((name, bytes), (_, content)) in files.iter().zip(&self.files) {
            record["files"][name] = json!({ "sha256": sha256(bytes), "rows": content.rows() });
        }
        record["sha256"] = sha256(&json_bytes(record.clone())).into();
        files.push((self.record, json_bytes(record)));
        Ok(files)
    }
}

/// Refuses to go on if `out` holds any of `names`.
pub fn check_free(out: &Path, names: &[&str]) -> Result<()> {
    if out.exists() && !out.is_dir() {
        refuse!("{} is not a folder; name another with --out", out.display());
    }
    match names.iter().map(|name| out.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => {
            refuse!("{} exists, and results are never replaced; name another folder with --out", path.display())
        }
        None => Ok(()),
    }
}

/// Has `fill` make the files or folders `names` in a temporary folder, then moves them into `out`.
pub fn place(out: &Path, names: &[&str], fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failed = Error::writing(out);
    fs::create_dir_all(out).map_err(&failed)?;
    let draft = tempfile::Builder::new().prefix(".wmsweep-tmp-").tempdir_in(out).map_err(&failed)?;
    fill(draft.path())?;
    check_free(out, names)?;
    names.iter().try_for_each(|name| fs::rename(draft.path().join(name), out.join(name))).map_err(&failed)
}

/// Stores the stages, none of which may be there yet.
pub fn publish(out: &Path, bundles: &[&Bundle]) -> Result<()> {
    let files = in_order(bundles.par_iter().map(|bundle| bundle.encode()))?.concat();
    let mut names: Vec<&str> = files.iter().filter_map(|(name, _)| name.split('/').next()).collect();
    names.dedup();
    place(out, &names, |draft| files.iter().try_for_each(|(name, bytes)| Ok(write_whole(&draft.join(name), bytes)?)))
}

/// Passes `outcome` on, and keeps the folder's record of why there is no verdict in step with it.
pub fn recording<T>(out: &Path, outcome: Result<T>) -> Result<T> {
    let path = out.join(NOT_EVALUABLE);
    // The folder may be someone else's and read-only; the cause is then only printed.
    match &outcome {
        Err(Error::NotEvaluable(cause) | Error::Invalid(cause)) => {
            _ = write_whole(&path, &json_bytes(stamped(json!({ "verdict": "NOT_EVALUABLE", "cause": cause }))));
        }
        Ok(_) => _ = fs::remove_file(path),
        Err(_) => {}
    }
    outcome
}
