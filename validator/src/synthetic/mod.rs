//! Seeded synthetic scenes, saved as a segmentation pipeline would save them.

mod world;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use npyz::WriterBuilder;
use rayon::prelude::*;
use world::World;

use crate::error::{in_order, refuse};
use crate::input::raster::{MOST_SIDE, encode_png};
use crate::{Error, Result, store};

const FOLDER: &str = "synthetic";

/// The detector sees a picture this many times as large as the grid.
const ZOOM: usize = 2;

/// How the synthetic segmenter errs.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Scenario {
    /// Most false blobs flicker and are unsure, so a filter can drop them
    Supported,
    /// As supported, but the segmenter overlooks just over half the hazards
    NearMiss,
    /// Many false blobs are as stable and confident as the true ones
    Stop,
}

/// The synthetic scenes to generate.
#[derive(Clone, Debug, clap::Args)]
pub struct Scenes {
    /// How the synthetic segmenter errs
    #[arg(long, value_enum, default_value = "supported")]
    scenario: Scenario,
    /// The same seed gives the same files
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Recordings
    #[arg(long, default_value_t = 10, value_name = "N")]
    groups: usize,
    /// Frames in each recording
    #[arg(long, default_value_t = 52, value_name = "N")]
    frames: usize,
    /// The grid's width
    #[arg(long, default_value_t = 256, value_name = "PIXELS")]
    width: usize,
    /// The grid's height
    #[arg(long, default_value_t = 256, value_name = "PIXELS")]
    height: usize,
}

/// A .npy file of 16-bit floats.
fn encode_npy(values: &[f32], width: usize) -> std::io::Result<Vec<u8>> {
    let kind = npyz::DType::Plain("<f2".parse().map_err(std::io::Error::other)?);
    let mut bytes = Vec::new();
    let shape = [values.len() / width, width].map(|length| length as u64);
    npyz::WriteOptions::new_header_only().dtype(kind).shape(&shape).writer(&mut bytes).write_header_only()?;
    bytes.extend(values.iter().flat_map(|&value| half::f16::from_f32(value).to_le_bytes()));
    Ok(bytes)
}

impl Scenes {
    /// Writes the scenes into a new folder in `out`, and returns the path of their config.
    pub fn write(&self, out: &Path) -> Result<PathBuf> {
        if [self.width, self.height].iter().any(|side| !(64..=MOST_SIDE).contains(side)) {
            refuse!("--width and --height must be from 64 to {MOST_SIDE}");
        } else if !(3..=1000).contains(&self.groups) || !(1..=100_000).contains(&self.frames) {
            refuse!("--groups must be from 3 to 1000, and --frames from 1 to 100000");
        }
        store::check_free(out, &[FOLDER])?;
        store::place(out, &[FOLDER], |draft| {
            self.fill(&draft.join(FOLDER)).map_err(|error| error.within(out.display()))
        })?;
        Ok(out.join(FOLDER).join("config.toml"))
    }

    fn fill(&self, folder: &Path) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let seeds: Vec<u64> = (0..self.groups).map(|_| random.u64(..)).collect();
        let record = |(group, seed)| self.record(folder, group, seed).map_err(Error::writing(folder));
        let (frames, boxes): (String, String) =
            in_order(seeds.into_par_iter().enumerate().map(record))?.into_iter().unzip();
        let config = format!(
            "# Synthetic scenes, from seed {}.\nformat = 1\nsynthetic = true\nframes = \"frames.csv\"\nboxes = \"boxes.csv\"\n\
             image_size = [{}, {}]\n\n[expect]\nframes = {}\n",
            self.seed,
            ZOOM * self.width,
            ZOOM * self.height,
            self.groups * self.frames
        );
        let files = [
            ("frames.csv", format!("id,group,role,frame,timestamp,truth,mask,confidence,margin\n{frames}")),
            ("boxes.csv", format!("id,x0,y0,x1,y1\n{boxes}")),
            ("config.toml", config),
        ];
        files
            .iter()
            .try_for_each(|(name, text)| std::fs::write(folder.join(name), text))
            .map_err(Error::writing(folder))
    }

    /// Saves one recording's images, and returns its lines of the two tables.
    fn record(&self, folder: &Path, group: usize, seed: u64) -> std::io::Result<(String, String)> {
        let name = format!("synthetic{group:03}");
        let role = ["street", "indoor"][group % 2];
        let mut world = World::new(self.scenario, [self.width, self.height], seed);
        let mut frames = String::new();
        let mut boxes = String::new();
        std::fs::create_dir_all(folder.join(&name))?;
        for frame in 0..self.frames {
            let shot = world.shoot();
            let id = format!("{name}-{frame:04}");
            _ = write!(frames, "{id},{name},{role},{frame},{}", frame as u64 * 100_000_000);
            for (kind, bytes) in [
                ("truth.png", encode_png(&shot.truth, self.width, None)),
                ("mask.png", encode_png(&shot.mask, self.width, None)),
                ("confidence.npy", encode_npy(&shot.confidence, self.width)?),
                ("margin.npy", encode_npy(&shot.margin, self.width)?),
            ] {
                let path = format!("{name}/{frame:04}_{kind}");
                std::fs::write(folder.join(&path), bytes)?;
                _ = write!(frames, ",{path}");
            }
            frames.push('\n');
            for corners in shot.boxes {
                _ = writeln!(boxes, "{id},{}", corners.map(|corner| (corner * ZOOM as f64).to_string()).join(","));
            }
        }
        Ok((frames, boxes))
    }
}
