//! Which columns of a closed loop's trace go where in its picture.

use arrow::array::RecordBatch;
use wmsweep_analysis::{EpisodeLayout, EpisodeMap, Result, episode_figure};

use crate::studies::LENGTH_UNIT;

/// An SVG document of `trace`. A state that has a place and a target is drawn from above.
pub fn draw(trace: &RecordBatch, title: &str) -> Result<String> {
    let names: Vec<&str> = trace.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    let unit = trace.schema_ref().metadata().get(LENGTH_UNIT).map_or(String::new(), |unit| format!(" ({unit})"));
    let [x, y, distance] = ["x", "y", "distance"].map(|length| format!("{length}{unit}"));
    let map = EpisodeMap { truth: ["x", "y"], estimate: ["est_x", "est_y"], target: ["tx", "ty"], labels: [&x, &y] };
    let has_map = [map.truth, map.estimate, map.target].concat().iter().all(|name| names.contains(name));
    let states = names.iter().filter_map(|&estimate| Some((estimate.strip_prefix("est_")?, estimate)));
    let mut panels = vec![("dist", distance.as_str()), ("est_mse", "est_mse"), ("age", "age (steps)")];
    panels.retain(|(column, _)| names.contains(column));
    let layout = EpisodeLayout {
        step: "step",
        attempted: "attempted",
        delivered: "delivered",
        map: has_map.then_some(map),
        states: states.filter(|(state, _)| names.contains(state)).collect(),
        panels,
    };
    episode_figure(trace, &layout, title)
}
