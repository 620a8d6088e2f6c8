//! Reading what a segmentation pipeline saved, and hashing every byte of it on the way.

mod boxes;
pub mod columns;
mod frames;
pub mod raster;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

pub use boxes::mask as detector_mask;
pub use frames::{Entry, IMAGES};
use rayon::prelude::*;
use wmsweep_analysis::Table;

use crate::error::{in_order, refuse};
use crate::scene::{Frame, Segmentation};
use crate::store::sha256;
use crate::{Config, Error, Result};

/// The hashes of a frame's images, in the order of [`IMAGES`].
pub type Hashes = [Option<String>; IMAGES.len()];

/// Every frame, in the protocol's order.
pub struct Dataset {
    pub entries: Vec<Entry>,
    pub frames: Vec<Frame>,
    pub hashes: Vec<Hashes>,
    pub frames_sha256: String,
    pub boxes_sha256: Option<String>,
    /// The frames of each group, and of each sequence.
    pub groups: Vec<Range<usize>>,
    pub sequences: Vec<Range<usize>>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let hint = "a path is relative to the file that names it";
    std::fs::read(path).map_err(|cause| Error::Input(format!("cannot read {}: {cause}; {hint}", path.display())))
}

/// A table, and the hash of its file.
pub fn open_table(path: &Path) -> Result<(Table, String)> {
    Ok((Table::open(path)?, sha256(&read(path)?)))
}

/// Decodes the image of one kind, if the frame has one, and notes its hash.
fn image<T>(
    (entry, folder): (&Entry, &Path),
    kind: usize,
    hashes: &mut Hashes,
    decode: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    let Some(image) = &entry.images[kind] else { return Ok(None) };
    let path = folder.join(image.path.replace('\\', "/"));
    let bytes = read(&path)?;
    let hash = hashes[kind].insert(sha256(&bytes));
    if image.pin.as_ref().is_some_and(|pin| !pin.eq_ignore_ascii_case(hash)) {
        refuse!("{} does not match its `{}_sha256`; restore the file", path.display(), IMAGES[kind]);
    }
    decode(&bytes).map(Some).map_err(|error| error.within(path.display()))
}

fn load(entry: &Entry, folder: &Path) -> Result<(Frame, Hashes)> {
    let place = (entry, folder);
    let mut hashes = Hashes::default();
    let truth = image(place, 0, &mut hashes, raster::classes)?.expect("every row names its truth");
    let size @ [width, height] = truth.size;
    let segmentation = match image(place, 1, &mut hashes, |bytes| raster::softmax(bytes, size))? {
        Some(segmentation) => segmentation,
        None => Segmentation {
            width,
            height,
            classes: image(place, 2, &mut hashes, |bytes| raster::classes(bytes)?.sized(size))?.unwrap_or_default(),
            confidence: image(place, 3, &mut hashes, |bytes| raster::scores(bytes)?.sized(size))?,
            margin: image(place, 4, &mut hashes, |bytes| raster::scores(bytes)?.sized(size))?,
        },
    };
    Ok((Frame::new(&segmentation, boxes::mask(&entry.boxes, entry.image_size, size)?, &truth.values), hashes))
}

fn ranges(entries: &[Entry], together: impl FnMut(&Entry, &Entry) -> bool) -> Vec<Range<usize>> {
    let range = |end: &mut usize, chunk: &[Entry]| Some(std::mem::replace(end, *end + chunk.len())..*end);
    entries.chunk_by(together).scan(0, range).collect()
}

impl Dataset {
    pub fn load(config: &Config) -> Result<Self> {
        let path = config.folder.join(&config.frames);
        let (table, frames_sha256) = open_table(&path)?;
        let mut entries = frames::read(&table, config.image_size).map_err(|error| error.within(path.display()))?;
        let mut boxes_sha256 = None;
        if let Some(path) = config.boxes.as_ref().map(|boxes| config.folder.join(boxes)) {
            let (table, hash) = open_table(&path)?;
            boxes::attach(&table, &mut entries).map_err(|error| error.within(path.display()))?;
            boxes_sha256 = Some(hash);
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        let load = |entry: &Entry| load(entry, folder).map_err(|error| error.within(format!("frame `{}`", entry.id)));
        let (frames, hashes) = in_order(entries.par_iter().map(load))?.into_iter().unzip();
        let groups = ranges(&entries, |a, b| a.group == b.group);
        let sequences = ranges(&entries, |a, b| a.group == b.group && a.sequence == b.sequence);
        let dataset = Self { entries, frames, hashes, frames_sha256, boxes_sha256, groups, sequences };
        dataset.check().map(|()| dataset)
    }

    fn check(&self) -> Result<()> {
        let size = |at: usize| [self.frames[at].seen.width, self.frames[at].seen.height];
        for frames in &self.sequences {
            if let Some(at) = frames.clone().find(|&at| size(at) != size(frames.start)) {
                let id = &self.entries[at].id;
                let first = &self.entries[frames.start].id;
                refuse!("frames `{first}` and `{id}` of one sequence differ in size; save them on one grid");
            }
        }
        let mut first_with = HashMap::new();
        for ((entry, frame), hashes) in self.entries.iter().zip(&self.frames).zip(&self.hashes) {
            let first = *first_with.entry(hashes).or_insert(entry);
            // Bare masks can be equal by chance; whole images of scores are not.
            let has_scores = frame.seen.components.iter().any(|component| component.confidence.is_some());
            if first.group != entry.group && has_scores {
                refuse!(
                    "frames `{}` and `{}` have identical images but lie in two groups, which would leak one into \
                     the other's fold; remove one",
                    first.id,
                    entry.id
                );
            }
        }
        Ok(())
    }

    /// Says so if some frames come without scores.
    pub fn note(&self) -> Option<String> {
        let lacking = |kind: usize| {
            let lacks = |entry: &&Entry| entry.images[1].is_none() && entry.images[kind].is_none();
            let frames = self.entries.iter().filter(lacks).count();
            (frames > 0).then(|| format!("no `{}` in {frames} of {} frames", IMAGES[kind], self.entries.len()))
        };
        let gaps: Vec<String> = [3, 4].into_iter().filter_map(lacking).collect();
        (!gaps.is_empty()).then(|| format!("There is {}, so those features are constant there.", gaps.join(" and ")))
    }

    /// The name of a group.
    pub fn group(&self, group: usize) -> &str {
        &self.entries[self.groups[group].start].group
    }
}
