//! Drawing: numbers in, SVG text out. Nothing here knows where the numbers came from, but for [`episode_figure`].

pub(crate) mod axis;
pub(crate) mod chart;
mod episode;
pub mod folds;
pub(crate) mod forest;
mod frame;
pub(crate) mod heat;
mod svg;
mod text;

pub use episode::{EpisodeLayout, EpisodeMap, episode_figure};
pub use svg::save_figure;
pub(crate) use svg::{Caption, SIGNATURE};
