//! The detector's boxes, and the mask that they make on the grid.

use std::collections::HashMap;

use wmsweep_analysis::Table;

use super::columns;
use super::frames::{Entry, ID};
use crate::Result;
use crate::error::refuse;
use crate::scene::{Region, Run};

const CORNERS: [[&str; 4]; 5] = [
    ["x0", "y0", "x1", "y1"],
    ["x1", "y1", "x2", "y2"],
    ["xmin", "ymin", "xmax", "ymax"],
    ["x_min", "y_min", "x_max", "y_max"],
    ["left", "top", "right", "bottom"],
];

/// Hands each box of the table to its frame.
pub fn attach(table: &Table, entries: &mut [Entry]) -> Result<()> {
    let Some(names) = CORNERS.iter().find(|names| names.iter().all(|name| table.find(name).is_some())) else {
        refuse!("it needs the columns x0, y0, x1 and y1: a box's left, top, right and bottom in the image's pixels");
    };
    let corners = names.iter().map(|name| columns::finite(table, name)).collect::<Result<Vec<_>>>()?;
    let ids = columns::labels(table, columns::required(table, &ID)?)?;
    let places: HashMap<String, usize> = entries.iter().map(|entry| entry.id.clone()).zip(0..).collect();
    let boxes = (0..table.rows()).map(|row| [0, 1, 2, 3].map(|corner| corners[corner][row]));
    for (row, corners) in boxes.enumerate() {
        let id = ids.text(row).unwrap_or_default();
        let Some(&place) = places.get(&id) else {
            refuse!("row {} belongs to `{id}`, which is not an id in the table of frames", row + 1);
        };
        entries[place].boxes.push(corners);
    }
    let is_share = corners.iter().flatten().all(|&x| x < 1.5) && corners.iter().flatten().any(|x| x.fract() != 0.0);
    if is_share && entries.iter().any(|entry| entry.image_size != Some([1.0; 2])) {
        refuse!(
            "its boxes look like shares of the image; if they are, give its size as image_size = [1, 1] in the config"
        );
    }
    // A detector sees nothing outside its image, and clipping would drop such boxes without a trace.
    let lost = |entry: &Entry| {
        let [width, height] = entry.image_size.unwrap_or([f64::INFINITY; 2]);
        entry.boxes.iter().filter(|&&[x0, y0, x1, y1]| x0 >= width || y0 >= height || x1 < x0 || y1 < y0).count()
    };
    let lost = entries.iter().map(lost).sum::<usize>();
    let all = table.rows();
    if 10 * lost > all {
        refuse!(
            "{lost} of its {all} boxes lie wholly beyond the image, or end before they start; check that image_size is \
             the [WIDTH, HEIGHT] that the detector saw, and that the columns are corners"
        );
    }
    Ok(())
}

/// The union of `boxes`, each clipped to the image, scaled to the grid and rounded outwards.
pub fn mask(boxes: &[[f64; 4]], image_size: Option<[f64; 2]>, grid: [usize; 2]) -> Result<Region> {
    let grid = grid.map(|side| side as f64);
    let mut runs = Vec::new();
    let image = image_size.unwrap_or(grid);
    for corners in boxes {
        // Clipping would hide that the boxes are in the pixels of a larger image.
        if image_size.is_none() && (corners[2] > 1.25 * grid[0] || corners[3] > 1.25 * grid[1]) {
            refuse!("the box {corners:?} reaches far beyond the grid; set image_size = [WIDTH, HEIGHT] in the config");
        }
        let clipped = [0, 1, 2, 3].map(|at| corners[at].clamp(0.0, image[at % 2]));
        if clipped[0] < clipped[2] && clipped[1] < clipped[3] {
            let [x0, y0, x1, y1] =
                [0, 1, 2, 3].map(|at| (clipped[at] * grid[at % 2] / image[at % 2]).min(grid[at % 2]));
            runs.extend((y0 as u16..y1.ceil() as u16).map(|y| Run { y, x0: x0 as u16, x1: x1.ceil() as u16 }));
        }
    }
    Ok(runs.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_are_clipped_scaled_and_rounded_outwards() {
        let boxes =
            [[15.0, 5.0, 21.0, 20.0], [-9.0, 41.0, 10.0, 99.0], [35.0, 5.0, 35.0, 50.0], [45.0, 0.0, 50.0, 9.0]];
        let expected = Region::of_class(&[0, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0], 4, 1);
        assert_eq!(mask(&boxes, Some([40.0, 60.0]), [4, 3]).unwrap(), expected);
        assert!(mask(&boxes, None, [4, 3]).is_err());
    }
}
