//! The few SVG elements that figures are made of. Styles are attributes, so a saved figure needs no style sheet.

use std::path::Path;

use super::text::wrapped;
use crate::Result;
use crate::files::{head, write_over_own};

pub type Xy = (f64, f64);

/// How every figure starts, and by which it is known for one.
pub const SIGNATURE: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" class="wmsweep""#;

/// The distance between two lines of text.
pub const LEADING: f64 = 15.0;

pub const INK: &str = "#222222";
pub const MUTED: &str = "#666666";
pub const GRID: &str = "#e8e8e8";
pub const FONT: f64 = 12.0;

/// Okabe and Ito's colours, which readers with any common colour blindness tell apart. Markers differ too.
pub const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

/// Marker outlines about the origin, in the order of [`PALETTE`].
const MARKERS: [&str; 7] = [
    "m-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0z",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.6l4.3 7.6h-8.6z",
    "m0-4.6l4.4 4.6l-4.4 4.6l-4.4-4.6z",
    "m0 4.6l4.3-7.6h-8.6z",
    "m-4.6 0l7.6 4.3v-8.6z",
    "m4.6 0l-7.6 4.3v-8.6z",
];

#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// Writes a figure. Only an earlier figure is replaced.
pub fn save_figure(path: &Path, svg: &str) -> Result<()> {
    let what = "a wmsweep figure; remove it or choose another name";
    write_over_own(path, svg.as_bytes(), what, || head(path).starts_with(SIGNATURE))
}

/// What a figure says of itself.
#[derive(Clone, Copy)]
pub struct Caption<'a> {
    /// What a screen reader says.
    pub title: &'a str,
    /// The rows that it is restricted to, written above it so that a saved figure keeps them.
    pub slice: &'a str,
    /// What it leaves out or marks, written below it for the same reason.
    pub remarks: &'a [String],
}

impl<'a> From<&'a str> for Caption<'a> {
    fn from(title: &'a str) -> Self {
        Self { title, slice: "", remarks: &[] }
    }
}

fn escaped(text: &str) -> String {
    let legal = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    legal.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[derive(Default)]
pub struct Svg(String);

impl Svg {
    fn add(&mut self, element: String) {
        self.0 += &element;
        self.0.push('\n');
    }

    /// A line through `points`. `style` is further attributes.
    pub fn line(&mut self, points: impl IntoIterator<Item = Xy>, colour: &str, width: f64, style: &str) {
        let points: Vec<String> = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let points = points.join(" ");
        self.add(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"{style}/>"#
        ));
    }

    pub fn rect(&mut self, (x, y): Xy, (width, height): Xy, fill: &str) {
        self.add(format!(r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}"/>"#));
    }

    /// A translucent area within `outline`.
    pub fn area(&mut self, outline: impl IntoIterator<Item = Xy>, colour: &str) {
        let points: Vec<String> = outline.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.add(format!(r#"<polygon points="{}" fill="{colour}" opacity="0.2"/>"#, points.join(" ")));
    }

    /// The same small `shape` (relative path commands) stroked at each of `points`.
    pub fn stamps(
        &mut self,
        points: impl IntoIterator<Item = Xy>,
        shape: &str,
        colour: &str,
        width: f64,
        opacity: f64,
    ) {
        let path: String = points.into_iter().map(|(x, y)| format!("M{x:.1} {y:.1}{shape}")).collect();
        if !path.is_empty() {
            let stroke =
                format!(r#"stroke="{colour}" stroke-width="{width}" stroke-linecap="round" opacity="{opacity}""#);
            self.add(format!(r#"<path d="{path}" fill="none" {stroke}/>"#));
        }
    }

    /// The faint dots that stand for single seeds.
    pub fn seeds(&mut self, points: impl IntoIterator<Item = Xy>, colour: &str, crowded: bool) {
        self.stamps(points, "h.01", colour, if crowded { 1.8 } else { 3.4 }, 0.45);
    }

    /// The marker of series `index`; hollow for a value that is only a bound.
    pub fn marker(&mut self, (x, y): Xy, index: usize, hollow: bool) {
        // A colour that comes round again has another shape.
        let round = index / PALETTE.len();
        let colour = PALETTE[index % PALETTE.len()];
        let shape = MARKERS[(index + round) % MARKERS.len()];
        let (fill, stroke, width) = if hollow { ("#fff", colour, 1.4) } else { (colour, "#fff", 0.6) };
        self.add(format!(
            r#"<path d="M{x:.1} {y:.1}{shape}" fill="{fill}" stroke="{stroke}" stroke-width="{width}"/>"#
        ));
    }

    /// Text whose middle is at the height of the point, turned anticlockwise about it by `degrees`.
    fn turned_text(&mut self, (x, y): Xy, text: &str, anchor: Anchor, size: f64, colour: &str, degrees: u8) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        let turn =
            if degrees > 0 { format!(r#" transform="rotate(-{degrees} {x:.1} {y:.1})""#) } else { String::new() };
        let y = y + 0.35 * size;
        let text = escaped(text);
        self.add(format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" font-size="{size}" fill="{colour}"{turn}>{text}</text>"#));
    }

    pub fn text(&mut self, at: Xy, text: &str, anchor: Anchor, size: f64, colour: &str) {
        self.turned_text(at, text, anchor, size, colour, 0);
    }

    /// Lines of text, the first of them at the point.
    pub fn lines(&mut self, (x, y): Xy, lines: &[String], anchor: Anchor, colour: &str) {
        for (index, line) in lines.iter().enumerate() {
            self.text((x, y + LEADING * index as f64), line, anchor, FONT, colour);
        }
    }

    /// Lines of text, as many on each side of the point, which are level or turned by 90 `degrees`.
    pub fn centred_lines(&mut self, (x, y): Xy, lines: &[String], anchor: Anchor, size: f64, degrees: u8) {
        for (index, line) in lines.iter().enumerate() {
            let shift = (size + LEADING - FONT) * (index as f64 - (lines.len() - 1) as f64 / 2.0);
            let at = if degrees == 0 { (x, y + shift) } else { (x + shift, y) };
            self.turned_text(at, line, anchor, size, INK, degrees);
        }
    }

    /// The whole document.
    pub fn finish(mut self, (width, mut height): Xy, Caption { title, slice, remarks }: Caption) -> String {
        let below = wrapped(&remarks.join(" "), FONT, width - 12.0);
        self.lines((6.0, height + 6.0), &below, Anchor::Start, MUTED);
        height += LEADING * below.len() as f64;

        let above = wrapped(slice, FONT, width - 12.0);
        let room = LEADING * above.len() as f64;
        if !above.is_empty() {
            self.0 = format!("<g transform=\"translate(0 {})\">\n{}</g>\n", room, self.0);
        }
        self.lines((6.0, 9.0), &above, Anchor::Start, MUTED);
        let width = width.ceil();
        let height = (height + room).ceil();
        format!(
            "{SIGNATURE} width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"Helvetica, Arial, sans-serif\" stroke-linejoin=\"round\" role=\"img\">\n<title>{}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            escaped(title),
            self.0
        )
    }
}
