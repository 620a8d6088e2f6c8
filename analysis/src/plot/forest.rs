//! Paired comparisons, one to a line: each seed's ratio or difference, their median and its interval.

use super::axis::Axis;
use super::frame::Frame;
use super::svg::{Anchor, Caption, FONT, INK, MUTED, PALETTE, Svg};
use super::text::widest;

pub struct Contrast {
    pub label: String,
    pub seeds: Vec<f64>,
    pub median: f64,
    pub interval: [f64; 2],
    /// Drawn hollow.
    pub doubtful: bool,
    /// What stands in the columns on the right.
    pub figures: Vec<String>,
}

pub struct Forest {
    /// The axis, and the value on it that means no difference.
    pub x: (Axis, f64),
    pub rows_label: String,
    pub headings: Vec<&'static str>,
    pub contrasts: Vec<Contrast>,
}

impl Forest {
    pub fn draw(&self, caption: Caption) -> String {
        let (x, null) = &self.x;
        let labels: Vec<String> = self.contrasts.iter().rev().map(|contrast| contrast.label.clone()).collect();
        let y = Axis::of_names(&self.rows_label, &labels);
        // The right edge of each column of figures, from that of the frame.
        let mut spare = 0.0;
        let mut columns = Vec::new();
        for (index, heading) in self.headings.iter().enumerate() {
            let figures = self.contrasts.iter().map(|contrast| contrast.figures[index].as_str());
            spare += 10.0 + widest(figures.chain([*heading]), FONT - 1.0);
            columns.push(spare);
        }
        spare += 6.0;
        let frame = Frame::new(x, &y, (26.0 * labels.len() as f64).max(110.0), spare).below(30.0);
        columns.iter_mut().for_each(|column| *column += frame.right);

        let mut svg = Svg::default();
        frame.draw_grid(&mut svg);
        svg.line(
            [(frame.across(*null), frame.top), (frame.across(*null), frame.bottom)],
            MUTED,
            1.0,
            r#" stroke-dasharray="4 3""#,
        );
        for (heading, &x) in self.headings.iter().zip(&columns) {
            svg.text((x, 16.0), heading, Anchor::End, FONT - 1.0, MUTED);
        }
        for (row, contrast) in self.contrasts.iter().rev().enumerate() {
            let y = frame.up(row as f64);
            svg.seeds(contrast.seeds.iter().map(|&value| (frame.across(value), y + 7.0)), PALETTE[0], false);
            if !contrast.interval[0].is_nan() {
                svg.line(contrast.interval.map(|end| (frame.across(end), y)), PALETTE[0], 1.6, "");
                let ends = contrast.interval.iter().filter(|&&end| x.shows(end));
                svg.stamps(ends.map(|&end| (frame.across(end), y)), "m0-3v6", PALETTE[0], 1.2, 1.0);
            }
            if contrast.median.is_finite() {
                svg.marker((frame.across(contrast.median), y), 0, contrast.doubtful);
            }
            contrast
                .figures
                .iter()
                .zip(&columns)
                .for_each(|(text, &x)| svg.text((x, y), text, Anchor::End, FONT - 1.0, INK));
        }
        let bottom = frame.draw_axes(&mut svg);
        svg.finish((frame.right + spare, bottom), caption)
    }
}
