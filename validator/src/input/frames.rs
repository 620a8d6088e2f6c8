//! The table of frames: who each frame is, when it was taken, and where its images are.

use std::collections::HashMap;

use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use wmsweep_analysis::{Labels, Table};

use super::columns;
use crate::Result;
use crate::error::refuse;

pub const ID: [&str; 2] = ["id", "row_id"];

/// The columns that name images.
pub const IMAGES: [&str; 5] = ["truth", "softmax", "mask", "confidence", "margin"];

/// An image's path as the table spells it, and the hash that the table pins it to.
pub struct Image {
    pub path: String,
    pub pin: Option<String>,
}

/// One row of the table.
pub struct Entry {
    pub id: String,
    pub group: String,
    pub sequence: String,
    /// `source:frame`, with which its components' ids start.
    pub name: String,
    pub role: Option<String>,
    /// In the order of [`IMAGES`].
    pub images: [Option<Image>; 5],
    /// The size of the picture that the detector saw.
    pub image_size: Option<[f64; 2]>,
    pub boxes: Vec<[f64; 4]>,
}

fn check_unique(what: &str, cure: &str, values: impl Iterator<Item = Option<String>>) -> Result<()> {
    let mut seen = HashMap::new();
    for (row, value) in (1..).zip(values) {
        if let Some((value, first)) = value.and_then(|value| Some((value.clone(), seen.insert(value, row)?))) {
            refuse!("rows {first} and {row} have the duplicate {what} `{value}`; {cure}");
        }
    }
    Ok(())
}

fn is_numeric(column: &Labels) -> bool {
    column.levels().iter().flatten().all(|level| level.parse().is_ok_and(f64::is_finite))
}

/// For each of the column's levels, a number that grows with time. As text, `59Z` would come after `59.1Z`.
fn instants(times: &Labels) -> Result<Vec<i64>> {
    let levels = times.levels().into_iter().flatten();
    if is_numeric(times) {
        return Ok((0..).zip(levels).map(|(rank, _)| rank).collect());
    }
    let instant = |level: String| match string_to_timestamp_nanos(&level) {
        Ok(nanoseconds) => Ok(nanoseconds),
        Err(_) => refuse!(
            "the timestamp `{level}` cannot be placed in time; write them all as finite numbers, or all like \
             2024-05-01T09:59:59.1Z"
        ),
    };
    // A slip among numbers is the culprit, and not the numbers.
    levels
        .clone()
        .filter(|level| !level.parse().is_ok_and(f64::is_finite))
        .try_for_each(|level| instant(level).map(drop))?;
    levels.map(instant).collect()
}

/// Scores under a name that is not read would leave their features constant.
fn check_arrays_are_read(table: &Table) -> Result<()> {
    for name in table.names().filter(|&name| IMAGES.iter().all(|image| table.find(image) != Some(name))) {
        let is_array = |path: &String| path.to_lowercase().ends_with(".npy");
        let is_id = ID.iter().any(|id| table.find(id) == Some(name));
        if !is_id && table.labels(name).is_ok_and(|column| column.levels().iter().flatten().any(is_array)) {
            refuse!(
                "column `{name}` names .npy files that would be ignored; remove it, or call it one of {}",
                IMAGES.join(", ")
            );
        }
    }
    Ok(())
}

/// The rows, sorted by group, sequence, timestamp, frame and id.
pub fn read(table: &Table, image_size: Option<[f64; 2]>) -> Result<Vec<Entry>> {
    let full = |names: &[&str]| columns::optional(table, names)?.map(|name| columns::labels(table, name)).transpose();
    let loose = |name: &str| {
        Ok::<_, crate::Error>(columns::optional(table, &[name])?.map(|name| table.labels(name)).transpose()?)
    };
    let needed = |names: &[&str]| columns::labels(table, columns::required(table, names)?);
    let text = |column: &Option<Labels>, row: usize| column.as_ref()?.text(row);
    let ids = Some(needed(&ID)?);
    let sources = full(&["source", "source_id"])?;
    let groups = Some(columns::groups(table, columns::required(table, &["group", "group_id"])?)?);
    let sequences = columns::optional(table, &["sequence", "sequence_id"])?;
    let sequences = sequences.map(|name| columns::groups(table, name)).transpose()?;
    let times = full(&["timestamp", "timestamp_ns"])?;
    let frames = full(&["frame", "frame_id"])?;
    // As text, frame10 would come before frame2, and the history would be wrong.
    if times.is_none() && !frames.as_ref().is_some_and(is_numeric) {
        refuse!("it needs a column `timestamp` (finite numbers or ISO dates) or `frame` (numbers) to order the frames");
    }
    let instants = times.as_ref().map(instants).transpose()?.unwrap_or_default();
    needed(&["truth"])?;
    let roles = loose("role")?;
    let hashes = loose("image_sha256")?;
    let images = IMAGES.iter().map(|name| Ok((loose(name)?, loose(&format!("{name}_sha256"))?)));
    let images = images.collect::<Result<Vec<_>>>()?;
    check_arrays_are_read(table)?;
    let sizes = match ["image_width", "image_height"].iter().any(|name| table.find(name).is_some()) {
        true => Some([columns::finite(table, "image_width")?, columns::finite(table, "image_height")?]),
        false => None,
    };

    let entry = |row: usize| {
        let [id, group, sequence] = [&ids, &groups, &sequences].map(|column| text(column, row).unwrap_or_default());
        let source = text(&sources, row).unwrap_or(format!("{group}/{sequence}").trim_end_matches('/').to_owned());
        let image = |at: usize| Some(Image { path: text(&images[at].0, row)?, pin: text(&images[at].1, row) });
        let entry = Entry {
            name: format!("{source}:{}", text(&frames, row).unwrap_or(id.clone())),
            role: text(&roles, row),
            images: std::array::from_fn(image),
            image_size: sizes.as_ref().map(|[width, height]| [width[row], height[row]]).or(image_size),
            boxes: Vec::new(),
            id,
            group,
            sequence,
        };
        if !matches!(entry.images, [_, Some(_), None, None, None] | [_, None, Some(_), _, _]) {
            refuse!("row {} needs either a `softmax`, or a `mask` with or without `confidence` and `margin`", row + 1);
        } else if entry.image_size.is_some_and(|size| size.iter().any(|&side| side <= 0.0)) {
            refuse!("the image of row {} must have a width and a height above 0", row + 1);
        }
        Ok(entry)
    };
    let entries = (0..table.rows()).map(entry).collect::<Result<Vec<Entry>>>()?;
    check_unique("id", "give each frame its own", entries.iter().map(|entry| Some(entry.id.clone())))?;
    check_unique(
        "source and frame",
        "components are named by them",
        entries.iter().map(|entry| Some(entry.name.clone())),
    )?;
    check_unique("image_sha256", "list each image once", (0..table.rows()).map(|row| text(&hashes, row)))?;

    let mut sorted: Vec<(usize, Entry)> = entries.into_iter().enumerate().collect();
    sorted.sort_by_key(|&(row, _)| {
        let code = |key: &Option<Labels>| key.as_ref().map(|key| key.codes()[row] as usize);
        (code(&groups), code(&sequences), code(&times).map(|time| instants[time]), code(&frames), code(&ids))
    });
    if let Some(pair) =
        sorted.windows(2).find(|pair| pair[0].1.group == pair[1].1.group && pair[0].1.role != pair[1].1.role)
    {
        refuse!("group `{}` has two roles; give each group one", pair[0].1.group);
    }
    Ok(sorted.into_iter().map(|(_, entry)| entry).collect())
}
