//! A grid as its study sees it before it is checked: what it says, and the files that it names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use crate::document;
use crate::id::Id;

/// Where the files that a grid names come from.
#[derive(Clone, Copy)]
pub(crate) enum FileOrigin<'a> {
    /// From the disk. The grid file is in this folder.
    Disk(&'a Path),
    /// From the records in a frozen grid.
    Frozen(&'a Json),
}

/// A grid's document and `--set`s, and the records of the files that have been read for it.
pub struct GridSource<'a> {
    /// The document.
    pub document: &'a Map<String, Json>,
    pub(crate) settings: &'a [String],
    origin: FileOrigin<'a>,
    pub(crate) files: Files,
}

/// The files that a grid names.
#[derive(Default)]
pub struct Files {
    /// What the frozen grid keeps of each, by its path as written.
    pub(crate) records: BTreeMap<String, Json>,
    ids: BTreeMap<String, Id>,
    /// The kind of file that each was read as.
    nouns: BTreeMap<String, &'static str>,
    /// Those that the store keeps a copy of. A frozen grid has none, since the copies are made by then.
    pub inputs: Vec<InputFile>,
    /// Whether a `--set` names one, whose path is then relative to the working directory.
    has_set_path: bool,
}

impl Files {
    /// The hash of the file with this path as written.
    pub(crate) fn id(&self, label: &str) -> Option<Id> {
        self.ids.get(label).copied()
    }

    /// The path as written of the first file with this hash.
    pub fn label(&self, id: Id) -> Option<&str> {
        self.ids.iter().find(|&(_, &other)| other == id).map(|(label, _)| label.as_str())
    }
}

/// One place where a grid gives a parameter a text.
pub struct Mention {
    /// The text.
    pub text: String,
    /// Whether cells take it. One that every arm replaces, or that is only excluded, is not taken.
    pub is_taken: bool,
    /// Where it is, for messages.
    pub place: String,
    is_setting: bool,
}

/// A kind of file that a parameter can name.
pub struct FileKind<T> {
    /// What messages call it, such as "weights file".
    pub noun: &'static str,
    /// The largest that is read, and the clause that refuses a larger one.
    pub limit: (u64, &'static str),
    /// Whether the store keeps a copy. Otherwise the record must hold all that is needed.
    pub is_copied: bool,
    /// The record of a file with these bytes, which has their hash as its `id`. An error completes "the NOUN PATH …".
    pub describe: fn(&[u8]) -> Result<T>,
}

/// A file that has been checked, and is read again when it is needed, since a grid may name hundreds.
pub struct InputFile {
    /// The hash of its bytes when it was checked.
    pub id: Id,
    noun: &'static str,
    path: PathBuf,
}

impl InputFile {
    /// The file's bytes, which must still be those that were checked.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let name = format!("the {} {}", self.noun, self.path.display());
        let bytes = std::fs::read(&self.path).with_context(|| format!("{name} cannot be read"))?;
        ensure!(
            Id::of(&bytes) == self.id,
            "{name} has changed since the grid was read; start again once it is written"
        );
        Ok(bytes)
    }
}

impl<'a> GridSource<'a> {
    pub(crate) fn new(document: &'a Map<String, Json>, settings: &'a [String], origin: FileOrigin<'a>) -> Self {
        GridSource { document, settings, origin, files: Files::default() }
    }

    /// The last `--set` of `name`, and its value.
    fn setting(&self, name: &str) -> Option<(&'a str, Json)> {
        self.settings.iter().rev().find_map(|setting| {
            let (key, text) = setting.split_once('=')?;
            (key.trim() == name).then(|| (setting.as_str(), document::setting(text, true)))
        })
    }

    fn tables(&self, key: &str) -> &'a [Json] {
        self.document.get(key).and_then(Json::as_array).map_or(&[], Vec::as_slice)
    }

    fn shared(&self, name: &str) -> Option<&'a Json> {
        self.document.get("grid")?.get(name)
    }

    /// Whether some arm has no value of its own for `name`.
    fn has_arm_without(&self, name: &str) -> bool {
        self.tables("arm").is_empty() || self.tables("arm").iter().any(|arm| arm.get(name).is_none())
    }

    /// Whether some cells have the default of the parameter `name`.
    pub fn leaves_unset(&self, name: &str) -> bool {
        self.setting(name).is_none() && self.shared(name).is_none() && self.has_arm_without(name)
    }

    /// Every text that the grid gives the parameter `name`. What a `--set` replaces is left out, so that a missing file
    /// can be replaced.
    pub fn mentions(&self, name: &str) -> Vec<Mention> {
        let mut mentions = Vec::new();
        let mut add = |value: Option<&Json>, place: String, is_taken: bool, is_setting: bool| {
            let items =
                value.into_iter().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), |it| it));
            mentions.extend(items.filter_map(Json::as_str).map(|text| Mention {
                text: text.to_owned(),
                is_taken,
                place: format!("{place}: `{name}`"),
                is_setting,
            }));
        };
        if let Some((setting, value)) = self.setting(name) {
            add(Some(&value), format!("--set {setting}"), true, true);
        } else {
            add(self.shared(name), "in [grid]".to_owned(), self.has_arm_without(name), false);
            for (number, arm) in (1..).zip(self.tables("arm")) {
                add(arm.get(name), format!("in [[arm]] {number}"), true, false);
            }
        }
        for (number, exclusion) in (1..).zip(self.tables("exclude")) {
            add(exclusion.get(name), format!("in [[exclude]] {number}"), false, false);
        }
        mentions
    }

    /// The record of the file at the path that `mention` gives. It becomes a part of the frozen grid.
    pub fn file<T: Serialize + DeserializeOwned>(&mut self, mention: &Mention, kind: &FileKind<T>) -> Result<T> {
        let label = &mention.text;
        let first_noun = *self.files.nouns.entry(label.clone()).or_insert(kind.noun);
        ensure!(first_noun == kind.noun, "{}: {label} is the grid's {first_noun}; give a {}", mention.place, kind.noun);
        let known = self.files.records.get(label);
        let record = match (self.origin, known) {
            // A --set is the first mention, and any later one of that path may mean another file.
            (_, Some(record)) if !self.files.has_set_path => return Ok(T::deserialize(record)?),
            (FileOrigin::Frozen(records), _) => T::deserialize(&records[label])?,
            (FileOrigin::Disk(folder), _) => {
                let path = if mention.is_setting { PathBuf::from(label) } else { folder.join(label) };
                let bytes = read(&path, kind.limit);
                let described = bytes.and_then(|bytes| Ok((Id::of(&bytes), (kind.describe)(&bytes)?)));
                let at_fault = |error| anyhow!("{}: the {} {} {error:#}", mention.place, kind.noun, path.display());
                let (id, record) = described.map_err(at_fault)?;
                if kind.is_copied && known.is_none() {
                    self.files.inputs.push(InputFile { id, noun: kind.noun, path });
                }
                record
            }
        };
        let json = serde_json::to_value(&record)?;
        let id = serde_json::from_value(json["id"].clone())?;
        ensure!(
            *self.files.ids.entry(label.clone()).or_insert(id) == id,
            "`{label}` is one file in the grid and another in --set; give a full path"
        );
        self.files.records.insert(label.clone(), json);
        self.files.has_set_path |= mention.is_setting;
        Ok(record)
    }
}

fn read(path: &Path, (most_bytes, too_large): (u64, &'static str)) -> Result<Vec<u8>> {
    let unreadable = "cannot be read (a path in a grid is relative to the grid, one in --set to the working directory)";
    let metadata = path.metadata().context(unreadable)?;
    ensure!(metadata.is_file(), "is not a file");
    ensure!(metadata.len() <= most_bytes, too_large);
    std::fs::read(path).context(unreadable)
}
