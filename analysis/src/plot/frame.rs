//! The rectangle that data are drawn in, with its two axes, and the legend above it.

use super::axis::Axis;
use super::svg::{Anchor, FONT, GRID, INK, LEADING, MUTED, Svg, Xy};
use super::text::{widest, width_of, words, wrapped, wrapped_within};

/// A figure's size, unless its labels need more.
const WIDTH: f64 = 500.0;
pub const HEIGHT: f64 = 260.0;
const NARROWEST_FRAME: f64 = 170.0;

const TICK_FONT: f64 = 11.0;
/// The room that one line of a tick's label takes.
const TICK_LEADING: f64 = 14.0;
const TICK: f64 = 4.0;
/// A longer tick label is wrapped.
const LONGEST_TICK: f64 = 140.0;
/// Names that need more lines than this side by side are turned.
const MOST_LEVEL_LINES: usize = 3;

pub struct Frame<'a> {
    pub x: &'a Axis,
    pub y: &'a Axis,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

/// The lines of each tick's label on a y axis.
fn y_ticks(axis: &Axis) -> Vec<Vec<String>> {
    axis.ticks.iter().map(|(_, text)| wrapped(text, TICK_FONT, LONGEST_TICK)).collect()
}

fn y_ticks_width(axis: &Axis) -> f64 {
    widest(y_ticks(axis).iter().flatten(), TICK_FONT).max(24.0)
}

/// The lines of a label that runs up the side of a frame of this height.
pub fn side_label(label: &str, height: f64) -> Vec<String> {
    wrapped(label, FONT, height + 20.0)
}

impl<'a> Frame<'a> {
    /// A frame of at least this height, with room on the left for `y`'s ticks and label, and `spare` on the right.
    /// It grows until every name on either axis has room.
    pub fn new(x: &'a Axis, y: &'a Axis, height: f64, spare: f64) -> Self {
        let names = |axis: &Axis| if axis.has_words { axis.ticks.len() as f64 } else { 0.0 };
        let lines = y_ticks(y).iter().map(Vec::len).max().unwrap_or(1);
        let height = height.max(names(y) * (TICK_LEADING * lines as f64 + 4.0));
        let left = y_ticks_width(y) + 21.0 + LEADING * side_label(&y.label, height).len().max(1) as f64;
        let right = (WIDTH - spare).max(left + NARROWEST_FRAME.max(names(x) * (TICK_LEADING + 1.0)));
        Self { x, y, left, right, top: 14.0, bottom: 14.0 + height }
    }

    /// The same frame, moved down to start at `top`.
    pub fn below(self, top: f64) -> Self {
        Self { top, bottom: top + self.bottom - self.top, ..self }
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
        let axis = self.y;
        svg.stamps(axis.minor_ticks.iter().map(|&y| (self.left, self.up(y))), "h-2", INK, 0.6, 1.0);
        let mut last = f64::INFINITY;
        for (y, lines) in axis.ticks.iter().map(|(y, _)| self.up(*y)).zip(y_ticks(axis)) {
            // Numbers that would collide are thinned; names have been given room.
            if axis.has_words || (last - y).abs() >= TICK_FONT + 2.0 {
                svg.stamps([(self.left, y)], "h-4", INK, 0.9, 1.0);
                svg.centred_lines((self.left - TICK - 3.0, y), &lines, Anchor::End, TICK_FONT, 0);
                last = y;
            }
        }
        if let Some(share) = axis.break_share() {
            draw_break(svg, (self.left, self.bottom - (self.bottom - self.top) * share), "m-4 3l8-3m-8 0l8-3");
        }
        let label = side_label(&axis.label, self.bottom - self.top);
        let x = self.left - y_ticks_width(axis) - 16.5 - LEADING * label.len() as f64 / 2.0;
        svg.centred_lines((x, self.top.midpoint(self.bottom)), &label, Anchor::Middle, FONT, 90);
    }

    fn draw_x(&self, svg: &mut Svg) -> f64 {
        let axis = self.x;
        svg.stamps(axis.minor_ticks.iter().map(|&x| (self.across(x), self.bottom)), "v2", INK, 0.6, 1.0);
        let depth = if axis.has_words { self.draw_x_names(svg) } else { self.draw_x_numbers(svg) };
        if let Some(share) = axis.break_share() {
            draw_break(svg, (self.left + (self.right - self.left) * share, self.bottom), "m-3 4l3-8m0 8l3-8");
        }
        let y = self.bottom + depth + 12.0;
        let room = self.right - self.left + 2.0 * (WIDTH - self.right).clamp(0.0, self.left);
        let lines = wrapped(&axis.label, FONT, room - 8.0);
        svg.lines((self.left.midpoint(self.right), y), &lines, Anchor::Middle, INK);
        y + LEADING * lines.len().saturating_sub(1) as f64 + 13.0
    }

    /// Draws the ticks whose numbers don't collide, and returns how far below the frame they reach.
    fn draw_x_numbers(&self, svg: &mut Svg) -> f64 {
        let mut free_from = 0.0;
        for (x, text) in self.x.ticks.iter().map(|(x, text)| (self.across(*x), text)) {
            let half = 0.5 * width_of(text, TICK_FONT);
            if x - half >= free_from {
                svg.stamps([(x, self.bottom)], "v4", INK, 0.9, 1.0);
                svg.text((x, self.bottom + 14.0), text, Anchor::Middle, TICK_FONT, INK);
                free_from = x + half + 4.0;
            }
        }
        7.0 + TICK_LEADING
    }

    /// Draws every name, turned if they don't fit side by side, and returns how far below the frame they reach.
    fn draw_x_names(&self, svg: &mut Svg) -> f64 {
        let slot = (self.right - self.left) / self.x.ticks.len() as f64;
        let level = |text: &str| wrapped(text, TICK_FONT, slot - 6.0);
        let fits = |text: &str| widest(words(text), TICK_FONT) <= slot - 6.0 && level(text).len() <= MOST_LEVEL_LINES;
        let is_level = self.x.ticks.iter().all(|(_, text)| fits(text));
        let mut depth: f64 = 0.0;
        for (x, text) in self.x.ticks.iter().map(|(x, text)| (self.across(*x), text)) {
            svg.stamps([(x, self.bottom)], "v4", INK, 0.9, 1.0);
            if is_level {
                let lines = level(text);
                let height = TICK_LEADING * lines.len() as f64;
                svg.centred_lines((x, self.bottom + 7.0 + height / 2.0), &lines, Anchor::Middle, TICK_FONT, 0);
                depth = depth.max(height);
            } else {
                let lines = wrapped_within(text, TICK_FONT, LONGEST_TICK, ((slot - 4.0) / TICK_LEADING) as usize);
                svg.centred_lines((x, self.bottom + 8.0), &lines, Anchor::End, TICK_FONT, 90);
                depth = depth.max(widest(&lines, TICK_FONT));
            }
        }
        7.0 + depth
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
    [left, right]: [f64; 2],
    sample: impl Fn(&mut Svg, usize, Xy),
) -> f64 {
    let title = wrapped(title, FONT, right - left);
    let mut y = 14.0;
    svg.lines((left, y), &title, Anchor::Start, MUTED);
    y += LEADING * title.len().saturating_sub(1) as f64;
    let mut x = left + title.last().map_or(0.0, |line| width_of(line, FONT) + 8.0);
    for (index, entry) in entries.iter().enumerate() {
        let lines = wrapped(entry, FONT, right - left - 26.0);
        let width = if lines.len() > 1 { right - left } else { 26.0 + widest(&lines, FONT) };
        if x > left && x + width > right {
            x = left;
            y += 17.0;
        }
        sample(svg, index, (x + 10.0, y));
        svg.lines((x + 25.0, y), &lines, Anchor::Start, INK);
        x += width + 10.0;
        y += LEADING * lines.len().saturating_sub(1) as f64;
    }
    y + 18.0
}
