//! A grid file as a tree of values, whichever of TOML, YAML and JSON it is written in.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use figment::providers::{Format, Json as JsonFormat, Toml, Yaml};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

/// Reads the top-level table of a grid, or of another `kind` of file.
pub fn read(path: &Path, kind: &str) -> Result<Map<String, Json>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the {kind} (a UTF-8 text file)"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let Some(parse) = parser(path) else { bail!("a {kind}'s name must end in .toml, .yaml, .yml or .json") };
    match parse(text)? {
        Json::Object(table) => Ok(table),
        _ if kind == "grid" => bail!("a grid is a table with the keys `study` and `grid`"),
        _ => bail!("a {kind} is a table of keys and values"),
    }
}

/// The reader of the format that a file's name ends in.
pub(crate) fn parser(path: &Path) -> Option<fn(&str) -> Result<Json>> {
    match path.extension()?.to_string_lossy().to_lowercase().as_str() {
        "toml" => Some(parse::<Toml>),
        "yaml" | "yml" => Some(|text| merged(parse::<Yaml>(text)?)),
        "json" => Some(parse::<JsonFormat>),
        _ => None,
    }
}

fn parse<F: Format>(text: &str) -> Result<Json> {
    ensure!(!text.trim().is_empty(), "the file is empty");
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let tree = F::from_str::<Tree>(text).map_err(|error| {
        let hint = hint(F::NAME, text).map_or(String::new(), |hint| format!("\nThe file has {hint}."));
        anyhow!("not valid {}: {}{hint}", F::NAME, error.to_string().trim_end())
    });
    Ok(tree?.0)
}

/// Applies YAML's merge keys: `<<` adds the keys that its table lacks, from another table or the first of a list that
/// has them.
fn merged(tree: Json) -> Result<Json> {
    match tree {
        Json::Array(items) => items.into_iter().map(merged).collect(),
        Json::Object(table) => {
            let entries = table.into_iter().map(|(key, value)| Ok((key, merged(value)?)));
            let mut table: Map<String, Json> = entries.collect::<Result<_>>()?;
            let sources = match table.shift_remove("<<") {
                Some(Json::Array(sources)) => sources,
                single => Vec::from_iter(single),
            };
            for source in sources {
                let Json::Object(source) = source else {
                    bail!("`<<` merges a table or a list of tables, such as `<<: *base`, not {source}")
                };
                for (key, value) in source {
                    table.entry(key).or_insert(value);
                }
            }
            Ok(table.into())
        }
        scalar => Ok(scalar),
    }
}

/// What pasting or an editor may have left in a file that does not parse, and the parser's message would not name.
fn hint(format: &str, text: &str) -> Option<&'static str> {
    let starts_line = |start: &str| text.lines().any(|line| line.trim_start_matches(' ').starts_with(start));
    let json = format == JsonFormat::NAME;
    let yaml = format == Yaml::NAME;
    let suspects = [
        (starts_line("```"), "the ``` lines of a Markdown block; remove them"),
        (text.contains('\u{a0}'), "non-breaking spaces; make them plain ones"),
        (text.contains(['“', '”']), "curly quotes; make them straight ones"),
        (yaml && starts_line("\t"), "lines indented with tabs, which YAML forbids; use spaces"),
        (json && (starts_line("//") || starts_line("#")), "comments, which JSON forbids; remove them, or use TOML"),
        (json && (text.contains("NaN") || text.contains("Infinity")), "NaN or Infinity; give finite numbers"),
    ];
    suspects.into_iter().find_map(|(found, hint)| found.then_some(hint))
}

/// The value of a `--set`: TOML, a bare word or path, or several of these between commas.
pub fn setting(text: &str, is_path: bool) -> Json {
    let text = text.trim();
    match parse::<Toml>(&format!("value = {text}")).map(|mut table| table["value"].take()) {
        Ok(value) if !value.is_null() && (!is_path || value.is_string() || value.is_array()) => value,
        // A file's own name may have commas or brackets.
        _ if is_path && text.contains([',', '[']) && !Path::new(text).exists() => {
            let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
            list.split(',').map(str::trim).filter(|path| !path.is_empty()).collect()
        }
        _ if !is_path && !text.starts_with('{') && text.contains([',', '[']) => text
            .split([',', '[', ']'])
            .filter(|item| !item.trim().is_empty())
            .map(|item| setting(item, false))
            .collect(),
        _ => match text.parse::<f64>() {
            Ok(number) if number.is_finite() && !is_path => number.into(),
            _ => text.into(),
        },
    }
}

/// A tree that refuses repeated keys. JSON and YAML readers keep only the last, which would drop an axis unnoticed.
struct Tree(Json);

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Tree, D::Error> {
        deserializer.deserialize_any(TreeVisitor).map(Tree)
    }
}

struct TreeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Json, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number, a word, a list or a table")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element::<Tree>().transpose()).map(|item| Ok(item?.0)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut table = Map::new();
        while let Some((key, Tree(value))) = entries.next_entry::<String, Tree>()? {
            if table.insert(key.clone(), value).is_some() {
                return Err(de::Error::custom(format!("the key `{key}` appears twice")));
            }
        }
        Ok(table.into())
    }
}
