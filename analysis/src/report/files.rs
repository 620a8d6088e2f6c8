//! A report's figures as files: names that stay the same from one report to the next, and a folder without stale ones.
//!
//! Each file ends in a stamp with its run and a hash of its name and content. A file whose stamp fits is exactly as
//! the program wrote it; a copy under another name, or an edited figure, is the user's.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::page::Page;
use crate::error::refuse;
use crate::files::{head, write_whole};
use crate::plot::SIGNATURE;
use crate::{Error, Result};

const STAMP: &str = "<!-- wmsweep report ";

/// A file's name may have 255 bytes.
const LONGEST_SLUG: usize = 100;

fn hash(text: &str, digits: usize) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..digits].to_owned()
}

/// The words of `text` in any script, with hyphens between.
fn slug(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug = words.join("-").to_lowercase();
    slug.char_indices().take_while(|(at, _)| *at < LONGEST_SLUG).map(|(_, c)| c).collect()
}

/// How a stamp names a run.
pub(super) fn run_id(name: &str) -> String {
    hash(name, 12)
}

fn stamp(run_id: &str, file: &str, svg: &str) -> String {
    format!("{STAMP}{run_id} {} -->\n", hash(&format!("{file}\n{svg}"), 16))
}

/// Names every figure after its run and title, and returns the files with their contents.
pub(super) fn name_figures(pages: &mut [Page]) -> Vec<(String, String)> {
    let mut cards = Vec::new();
    let mut uses: HashMap<String, usize> = HashMap::new();
    for Page { name, sections, .. } in pages {
        for (heading, card) in sections.iter_mut().flat_map(|it| std::iter::repeat(it.heading).zip(&mut it.cards)) {
            let stem = [slug(name), slug(&card.title)].join("-").trim_matches('-').to_owned();
            *uses.entry(stem.clone()).or_default() += 1;
            let suffix = hash(&format!("{name}\n{heading}\n{}\n{}", card.title, card.definition), 6);
            cards.push((run_id(name), stem, suffix, card));
        }
    }
    let mut files = Vec::new();
    for (run_id, stem, suffix, card) in cards.into_iter().filter(|(.., card)| !card.svg.is_empty()) {
        // Figures that would share a name all give it up, so that it never passes from one to another.
        card.file = match uses[&stem] {
            1 if !stem.is_empty() => format!("{stem}.svg"),
            _ => format!("{stem}_{suffix}.svg"),
        };
        files.push((card.file.clone(), card.svg.clone() + &stamp(&run_id, &card.file, &card.svg)));
    }
    files
}

/// Who wrote a file.
enum Author {
    /// A report on this run, and nobody has changed it since.
    Report(String),
    /// A report on this run wrote the original, and this is a copy or has been edited.
    Reviser(String),
    /// A report of version 0.1.0, which numbered its figures and left no proof that they are unedited.
    Numbered,
    Other,
}

fn author(path: &Path) -> Author {
    let is_plain = path.symlink_metadata().is_ok_and(|file| file.is_file());
    if !is_plain || !head(path).starts_with(SIGNATURE) {
        return Author::Other;
    }
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    // Git may have changed the ends of lines.
    let text = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    let Some(at) = text.rfind(STAMP) else {
        let is_numbered =
            file.split_once('-').is_some_and(|(number, _)| number.len() >= 2 && number.parse::<u16>().is_ok());
        return if is_numbered { Author::Numbered } else { Author::Other };
    };
    let (svg, found) = text.split_at(at);
    let run_id = found[STAMP.len()..].split(' ').next().unwrap_or_default().to_owned();
    if found == stamp(&run_id, &file, svg) { Author::Report(run_id) } else { Author::Reviser(run_id) }
}

/// What became of the figures that a folder held and a report no longer has.
#[derive(Debug, Default)]
pub struct OldFigures {
    /// Those that an earlier report on the same run wrote, and nobody changed.
    pub removed: Vec<PathBuf>,
    /// Edited figures, copies, and the numbered figures of version 0.1.0. They may show earlier results.
    pub kept: Vec<PathBuf>,
}

/// Writes `figures` of the runs with these ids into `folder`, or nothing if that would replace a user's file.
pub(super) fn save(figures: &[(String, String)], run_ids: &[String], folder: &Path) -> Result<OldFigures> {
    for path in figures.iter().map(|(file, _)| folder.join(file)) {
        if path.symlink_metadata().is_ok() && !matches!(author(&path), Author::Report(_)) {
            refuse!("{} is not a wmsweep figure, or has been edited; move it, or name another folder", path.display());
        }
    }
    let failed = |path: &Path, source| Error::Write { path: path.to_owned(), source };
    fs::create_dir_all(folder).map_err(|source| failed(folder, source))?;
    figures.iter().try_for_each(|(file, svg)| write_whole(&folder.join(file), svg.as_bytes()))?;

    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| Error::read(folder, cause))? {
        let path = entry.map_err(|cause| Error::read(folder, cause))?.path();
        let is_current = figures.iter().any(|(file, _)| path.ends_with(file));
        if !is_current && path.extension().is_some_and(|extension| extension == "svg") {
            paths.push(path);
        }
    }
    paths.sort();
    let mut old = OldFigures::default();
    for path in paths {
        match author(&path) {
            Author::Report(run_id) if run_ids.contains(&run_id) => {
                fs::remove_file(&path).map_err(|source| failed(&path, source))?;
                old.removed.push(path);
            }
            Author::Reviser(run_id) if run_ids.contains(&run_id) => old.kept.push(path),
            Author::Numbered => old.kept.push(path),
            _ => {}
        }
    }
    Ok(old)
}
