//! `prepare`: the table of components, and a receipt that freezes the config and the inputs.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde_json::json;
use wmsweep_analysis::output::Builder;

use crate::error::refuse;
use crate::fit::Rows;
use crate::input::{Dataset, IMAGES};
use crate::scene::{CLASSES, Component, FEATURES, Features, History, stable_high_confidence};
use crate::store::{Bundle, Content, sha256};
use crate::{Config, Error, Result};

pub const RECORD: &str = "prepared/prepare_receipt.json";

/// The frames, with a row for each of their components.
pub struct Prepared {
    pub data: Dataset,
    pub rows: Rows,
    pub tagged: Vec<bool>,
    /// Each row's frame.
    pub frame_of: Vec<usize>,
    /// Each frame's first row, then the number of rows.
    starts: Vec<usize>,
}

impl Prepared {
    pub fn new(config: &Config) -> Result<Self> {
        let data = Dataset::load(config)?;
        let sequences = || data.sequences.par_iter().map(|frames| &data.frames[frames.clone()]);
        let features: Vec<Features> = sequences()
            .flat_map_iter(|frames| {
                frames.iter().scan(History::default(), |history, frame| Some(history.advance(&frame.seen))).flatten()
            })
            .collect();
        let mut starts = vec![0];
        let mut frame_of = Vec::new();
        let mut labels = Vec::new();
        for (at, frame) in data.frames.iter().enumerate() {
            labels.extend((0..frame.seen.components.len()).map(|place| frame.target(place)));
            frame_of.resize(labels.len(), at);
            starts.push(labels.len());
        }
        let group = |(at, frames): (usize, &Range<usize>)| {
            (data.group(at).to_owned(), starts[frames.start]..starts[frames.end])
        };
        let rows = Rows {
            names: FEATURES.map(String::from).into(),
            columns: (0..FEATURES.len()).map(|k| features.iter().map(|row| row[k]).collect()).collect(),
            groups: data.groups.iter().enumerate().map(group).collect(),
            labels,
        };
        if frame_of.is_empty() {
            return Err(Error::NotEvaluable("no frame has a boundary or obstacle pixel outside its boxes".into()));
        }
        Ok(Self { tagged: sequences().flat_map_iter(stable_high_confidence).collect(), data, rows, frame_of, starts })
    }

    pub fn rows_of(&self, frame: usize) -> Range<usize> {
        self.starts[frame]..self.starts[frame + 1]
    }

    fn place(&self, row: usize) -> usize {
        row - self.starts[self.frame_of[row]]
    }

    pub fn component(&self, row: usize) -> &Component {
        &self.data.frames[self.frame_of[row]].seen.components[self.place(row)]
    }

    pub fn component_id(&self, row: usize) -> String {
        let component = self.component(row);
        format!("{}:{}:{}", self.data.entries[self.frame_of[row]].name, component.class + 1, component.index)
    }

    pub fn bundle(&self, config: &Config) -> Result<Bundle> {
        let Self { data, rows, .. } = self;
        let all: Vec<usize> = (0..self.frame_of.len()).collect();
        let mut table = Builder::new(&all);
        let entry = |row: usize| &data.entries[self.frame_of[row]];
        table.text("component_id", |&row| Some(self.component_id(row))).text("id", |&row| Some(entry(row).id.clone()));
        table.text("group", |&row| Some(entry(row).group.clone()));
        table.text("class", |&row| Some(CLASSES[self.component(row).class].into()));
        for (name, column) in FEATURES.iter().zip(&rows.columns) {
            table.float(name, |&row| column[row]);
        }
        table.count("target", |&row| rows.labels[row].into());
        table.count("truth_overlap", |&row| data.frames[self.frame_of[row]].truth.overlaps[self.place(row)] as usize);
        table.flag("stable_high_confidence", |&row| self.tagged[row]);
        table.count("area", |&row| self.component(row).shape.area as usize);
        for (corner, name) in ["x0", "y0", "x1", "y1"].into_iter().enumerate() {
            table.count(name, |&row| {
                let shape = self.component(row).shape;
                [shape.x0, shape.y0, shape.x1, shape.y1][corner].into()
            });
        }

        let frames: Vec<usize> = (0..data.frames.len()).collect();
        let mut inputs = Builder::new(&frames);
        inputs.text("id", |&frame| Some(data.entries[frame].id.clone()));
        for (kind, name) in IMAGES.iter().enumerate() {
            inputs.text(&format!("{name}_sha256"), |&frame| data.hashes[frame][kind].clone());
        }

        let sizes: BTreeMap<_, _> =
            data.groups.iter().enumerate().map(|(at, frames)| (data.group(at), frames.len())).collect();
        let summary = json!({
            "status": "PREPARED",
            "config": config,
            "frames": frames.len(),
            "frames_per_group": sizes,
            "components": all.len(),
            "components_to_keep": rows.labels.iter().filter(|&&label| label).count(),
            "frames_sha256": data.frames_sha256,
            "boxes_sha256": data.boxes_sha256,
            "images_sha256": sha256(data.hashes.iter().flatten().flatten().map(String::as_str).collect::<String>().as_bytes()),
        });
        for (key, expected) in summary["config"]["expect"].as_object().into_iter().flatten() {
            if !expected.is_null() && *expected != summary[key] {
                refuse!("the config expects `{key}` to be {expected}, but it is {}; restore the inputs", summary[key]);
            }
        }
        let files = vec![
            ("prepared/inputs.parquet", Content::Table(inputs.finish()?)),
            ("prepared/component_table.parquet", Content::Table(table.finish()?)),
        ];
        Ok(Bundle { record: RECORD, summary, files })
    }
}
