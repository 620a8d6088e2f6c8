//! Reading a report as a person would: its figures by their titles, and their words without the markup.

use crate::common::Sandbox;

/// A report, or a part of one.
pub struct Page(pub String);

impl Page {
    /// Runs `wmsweep report` with these arguments.
    #[track_caller]
    pub fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        let path = sandbox.ok(&format!("report {arguments}")).stdout;
        Self(String::from_utf8(sandbox.read(path.trim())).unwrap())
    }

    /// What lies between each `start` and the next `end`.
    pub fn parts(&self, start: &str, end: &str) -> Vec<Self> {
        self.0.split(start).skip(1).map(|rest| Self(rest.split(end).next().unwrap().to_owned())).collect()
    }

    pub fn figures(&self) -> Vec<Self> {
        self.parts("<figure>", "</figure>")
    }

    pub fn titles(&self) -> Vec<String> {
        self.figures().iter().map(|figure| figure.parts("<b>", "</b>")[0].text()).collect()
    }

    #[track_caller]
    pub fn figure(&self, title: &str) -> Self {
        let titles = self.titles();
        let index = titles.iter().position(|it| it == title).unwrap_or_else(|| panic!("no `{title}` in {titles:#?}"));
        self.figures().swap_remove(index)
    }

    /// The drawing alone, which is all that a saved figure keeps.
    #[track_caller]
    pub fn svg(&self) -> Self {
        let drawing = self.parts("</title>", "</svg>").pop();
        drawing.unwrap_or_else(|| panic!("not drawn: {}", self.text()))
    }

    #[track_caller]
    pub fn section(&self, heading: &str) -> Self {
        self.parts(&format!(">{heading}</h2>"), "<h2").pop().unwrap_or_else(|| panic!("no section `{heading}`"))
    }

    /// The cells of the rows of its tables, headings included.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let cells = |row: &Self| row.0.split("</t").map(|cell| Self(format!("<{cell}")).text()).collect::<Vec<_>>();
        let mut rows: Vec<Vec<String>> = self.parts("<tr>", "</tr>").iter().map(cells).collect();
        rows.iter_mut().for_each(|row| drop(row.pop()));
        rows
    }

    /// The numbers under a heading of its only table.
    #[track_caller]
    pub fn column(&self, name: &str) -> Vec<f64> {
        let rows = self.rows();
        let index = rows[0].iter().position(|heading| heading == name).unwrap_or_else(|| panic!("no `{name}`"));
        rows[1..].iter().map(|row| row[index].parse().unwrap()).collect()
    }

    /// Its words, with single spaces between.
    pub fn text(&self) -> String {
        let pieces: Vec<&str> = self.0.split('<').map(|it| it.split_once('>').map_or(it, |(_, text)| text)).collect();
        let text = pieces.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
        let entities =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#x27;", "'"), ("&#x2f;", "/"), ("&amp;", "&")];
        entities.iter().fold(text, |text, (entity, character)| text.replace(entity, character))
    }

    /// Whether it holds these words, wherever their lines were broken.
    pub fn has(&self, words: &str) -> bool {
        self.text().replace(' ', "").contains(&words.replace(' ', ""))
    }

    #[track_caller]
    pub fn says(&self, phrases: &[&str]) {
        phrases.iter().for_each(|words| assert!(self.has(words), "`{words}` is not in:\n{}", self.text()));
    }
}
