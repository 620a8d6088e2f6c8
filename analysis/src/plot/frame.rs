//! The rectangle that data are drawn in, with its two axes, and the legend above it.

use super::axis::Axis;
use super::svg::{Anchor, FONT, GRID, INK, LEADING, MUTED, Svg, Xy, shortened, width_of, wrapped};

pub const WIDTH: f64 = 500.0;
pub const HEIGHT: f64 = 260.0;
const TICK_FONT: f64 = 11.0;
const TICK: f64 = 4.0;
const LONGEST_TICK: f64 = 110.0;

pub struct Frame<'a> {
    pub x: &'a Axis,
    pub y: &'a Axis,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

fn widest_tick(axis: &Axis) -> f64 {
    axis.ticks.iter().map(|(_, text)| width_of(text, TICK_FONT).min(LONGEST_TICK)).fold(0.0, f64::max)
}

impl<'a> Frame<'a> {
    /// A frame of the usual size, with room on the left for `y`'s ticks and label, and `spare` on the right.
    pub fn new(x: &'a Axis, y: &'a Axis, top: f64, spare: f64) -> Self {
        Self { x, y, left: widest_tick(y).max(24.0) + 36.0, right: WIDTH - spare, top, bottom: top + HEIGHT }
    }

    pub fn across(&self, x: f64) -> f64 {
        self.left + (self.right - self.left) * self.x.share(x)
    }

    pub fn up(&self, y: f64) -> f64 {
        self.bottom - (self.bottom - self.top) * self.y.share(y)
    }

    pub fn at(&self, (x, y): Xy) -> Xy {
        (self.across(x), self.up(y))
    }

    pub fn draw_grid(&self, svg: &mut Svg) {
        svg.stamps(
            self.y.ticks.iter().map(|(y, _)| (self.left, self.up(*y))),
            &format!("H{:.1}", self.right),
            GRID,
            0.8,
            1.0,
        );
    }

    /// Draws both axes, and returns the lowest point that they reach.
    pub fn draw_axes(&self, svg: &mut Svg) -> f64 {
        svg.line([(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)], INK, 0.9, "");
        self.draw_y(svg);
        self.draw_x(svg)
    }

    fn draw_y(&self, svg: &mut Svg) {
        let (axis, at) = (self.y, |y: f64| (self.left, self.up(y)));
        svg.stamps(axis.minor_ticks.iter().map(|&y| at(y)), "h-2", INK, 0.6, 1.0);
        let mut last = f64::INFINITY;
        for (y, text) in axis.ticks.iter().map(|(y, text)| (self.up(*y), text)) {
            if (last - y).abs() >= TICK_FONT + 2.0 {
                svg.stamps([(self.left, y)], "h-4", INK, 0.9, 1.0);
                svg.text(
                    (self.left - TICK - 3.0, y),
                    &shortened(text, TICK_FONT, LONGEST_TICK),
                    Anchor::End,
                    TICK_FONT,
                    INK,
                );
                last = y;
            }
        }
        if let Some(share) = axis.break_share() {
            draw_break(svg, (self.left, self.bottom - (self.bottom - self.top) * share), "m-4 3l8-3m-8 0l8-3");
        }
        let label = shortened(&axis.label, FONT, self.bottom - self.top + 20.0);
        let middle = (self.left - widest_tick(axis).max(24.0) - 24.0, self.top.midpoint(self.bottom));
        svg.turned_text(middle, &label, Anchor::Middle, FONT, INK, 90);
    }

    fn draw_x(&self, svg: &mut Svg) -> f64 {
        let (axis, widest) = (self.x, widest_tick(self.x));
        svg.stamps(axis.minor_ticks.iter().map(|&x| (self.across(x), self.bottom)), "v2", INK, 0.6, 1.0);
        // Words that don't fit side by side are turned; numbers are thinned.
        let is_word =
            |text: &str| text.replace('−', "-").parse::<f64>().is_err() && !text.starts_with("10") && text != "iid";
        let crowded = (widest + 6.0) * axis.ticks.len() as f64 > self.right - self.left;
        let turned = crowded && axis.ticks.iter().any(|(_, text)| is_word(text));
        let mut free_from = 0.0;
        for (x, text) in axis.ticks.iter().map(|(x, text)| (self.across(*x), shortened(text, TICK_FONT, LONGEST_TICK)))
        {
            let half = if turned { 0.5 * TICK_FONT } else { 0.5 * width_of(&text, TICK_FONT) };
            if x - half >= free_from {
                svg.stamps([(x, self.bottom)], "v4", INK, 0.9, 1.0);
                let (drop, anchor, degrees) = if turned { (8.0, Anchor::End, 90) } else { (14.0, Anchor::Middle, 0) };
                svg.turned_text((x, self.bottom + drop), &text, anchor, TICK_FONT, INK, degrees);
                free_from = x + half + 4.0;
            }
        }
        if let Some(share) = axis.break_share() {
            draw_break(svg, (self.left + (self.right - self.left) * share, self.bottom), "m-3 4l3-8m0 8l3-8");
        }
        let y = self.bottom + if turned { widest + 20.0 } else { 33.0 };
        let room = (self.left + self.right).min(2.0 * WIDTH - self.left - self.right).max(self.right - self.left);
        let lines = wrapped(&axis.label, FONT, room - 8.0);
        for (index, line) in lines.iter().enumerate() {
            svg.text((self.left.midpoint(self.right), y + LEADING * index as f64), line, Anchor::Middle, FONT, INK);
        }
        y + LEADING * lines.len().saturating_sub(1) as f64 + 13.0
    }
}

fn draw_break(svg: &mut Svg, (x, y): Xy, strokes: &str) {
    svg.rect((x - 1.5, y - 1.5), (3.0, 3.0), "#fff");
    svg.stamps([(x, y)], strokes, INK, 0.9, 1.0);
}

/// Lays out a legend in rows across `span`, with `sample` drawing each entry's symbol. Returns the height of it all.
pub fn legend(
    svg: &mut Svg,
    title: &str,
    entries: &[String],
    span: [f64; 2],
    sample: impl Fn(&mut Svg, usize, Xy),
) -> f64 {
    let ([left, right], mut y) = (span, 14.0);
    let title = shortened(title, FONT, (right - left) / 2.0);
    let mut x = left;
    if !title.is_empty() {
        svg.text((x, y), &title, Anchor::Start, FONT, MUTED);
        x += width_of(&title, FONT) + 8.0;
    }
    for (index, entry) in entries.iter().enumerate() {
        let entry = shortened(entry, FONT, right - left - 26.0);
        let width = 26.0 + width_of(&entry, FONT);
        if x + width > right {
            (x, y) = (left, y + 17.0);
        }
        sample(svg, index, (x + 10.0, y));
        svg.text((x + 25.0, y), &entry, Anchor::Start, FONT, INK);
        x += width + 10.0;
    }
    y + 18.0
}
