//! A metric's mean over two parameters.

use super::points::{self, PointRow};
use super::{Drawing, MOST_NAMES, Painter, codes_of, is_doubtful, level_labels};
use crate::error::refuse;
use crate::math::describe::mean;
use crate::plot::axis::Axis;
use crate::plot::heat::{self, Tile};
use crate::recipe::HeatMap;
use crate::sample::GroupSample;
use crate::{Result, Scope};

impl Painter<'_> {
    pub(super) fn heat_map(mut self, map: &HeatMap) -> Result<Drawing> {
        if map.scope.by.iter().flatten().any(|name| !name.is_empty()) {
            refuse!("a heat map has no room for `by`; choose its rows with `where`");
        }
        let axes = self.table.factors(&[&map.x, &map.y])?;
        let (_, cells) = self.cells(&map.metric, &Scope { by: Some(Vec::new()), ..map.scope.clone() }, &axes, false)?;
        let codes = [0, 1].map(|side| self.thin_levels(&axes[side], &codes_of(&cells, &axes[side]), MOST_NAMES));
        let to_tile = |cell: &GroupSample| {
            let [column, row] = [0, 1].map(|side| codes[side].binary_search(&axes[side].codes[cell.row as usize]).ok());
            Some(Tile {
                column: column?,
                row: row?,
                value: mean(&cell.values()),
                is_lower_bound: cell.usable().any(|seed| seed.censored),
                doubtful: is_doubtful(cell),
            })
        };
        let [x, y] = [(0, &self.labels.x_label), (1, &self.labels.y_label)].map(|(side, own)| {
            Axis::of_names(&self.label(&axes[side].name, own), &level_labels(&axes[side], &codes[side]))
        });
        let tiles: Vec<Tile> = cells.iter().filter_map(to_tile).collect();
        self.explain_hollow(&cells.iter().collect::<Vec<_>>(), "Tiles with a ring");

        let rows: Vec<PointRow> =
            cells.iter().map(|cell| PointRow { metric: &map.metric, cell, x: f64::NAN }).collect();
        let numbers = points::numbers(&rows, &axes, None, points::is_log(cells.iter(), None))?;
        Ok(self.finish(heat::draw(&x, &y, &self.label(&map.metric, &None), &tiles, self.caption()), numbers))
    }
}
