//! The wording that messages share.

use std::ffi::OsStr;
use std::path::{PathBuf, absolute};

/// A count with its thousands marked.
pub fn count(number: impl TryInto<u64>) -> String {
    number.try_into().map_or("over 10^19".to_owned(), |number| indicatif::HumanCount(number).to_string())
}

/// A count and its noun: `1 cell`, `2,048 cells`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Names in backquotes, between commas.
pub fn listing<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// A clause that suggests the nearest of `names`, or nothing if none is near.
pub fn did_you_mean<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let likeness =
        |name| strsim::jaro_winkler(&typed, name).max(strsim::normalized_damerau_levenshtein(&typed, name) + 0.2);
    let scored = names.into_iter().map(|name| (likeness(name), name));
    let nearest = scored.filter(|&(score, _)| score > 0.82).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map_or(String::new(), |(_, name)| format!("; did you mean `{name}`?"))
}

/// Text as one word of a shell command.
pub fn quoted(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy();
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,+".contains(c)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// This program, as it was called.
pub fn program() -> String {
    std::env::args_os().next().map_or("wmsweep".to_owned(), quoted)
}

/// This program, as it can be called from any working directory: its bare name if it was found on the PATH.
pub fn program_path() -> std::io::Result<PathBuf> {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_else(|| "wmsweep".into()));
    if program.components().count() == 1 { Ok(program) } else { absolute(program) }
}
