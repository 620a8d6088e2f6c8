//! Reading a table of a grid file as the flags of a command, so that options are declared once.

use std::sync::Arc;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::Value;

use crate::wording::{list, suggest};
use crate::{Analysis, Best, Compare, Correlate, Fit, Stats};

/// One `[[gate]]`, `[[step]]` or `[[figure]]` as it was written.
pub(super) type Keys = serde_json::Map<String, Value>;

pub(super) type Parsed<T> = Result<T, String>;

fn flags(command: &Command, keys: &Keys) -> Parsed<Vec<String>> {
    let mut flags = Vec::new();
    for (key, value) in keys {
        let long = key.replace('_', "-");
        let Some(arg) = command.get_arguments().find(|arg| arg.get_long() == Some(&long)) else {
            let known = command.get_arguments().filter_map(|arg| Some(arg.get_long()?.replace('-', "_")));
            return Err(format!("unknown key `{key}`; {}", suggest(key, known)));
        };
        let entries: Vec<Value>;
        let items = match value {
            Value::Object(table) if key == "expected" => {
                entries = table.iter().map(|(row, value)| format!("{row}={value}").into()).collect();
                &entries
            }
            Value::Array(items) if items.is_empty() && key == "by" => &[Value::from("")][..],
            Value::Array(items) => items,
            one => std::slice::from_ref(one),
        };
        for item in items {
            match (item, arg.get_action().takes_values()) {
                (Value::Bool(on), false) => flags.extend(on.then(|| format!("--{long}"))),
                (_, false) => return Err(format!("`{key}` takes true or false, not {item}")),
                (Value::String(text), true) => flags.push(format!("--{long}={text}")),
                (Value::Number(number), true) => flags.push(format!("--{long}={number}")),
                (_, true) => return Err(format!("`{key}` takes text or a number, not {item}")),
            }
        }
    }
    Ok(flags)
}

/// clap's complaint, in terms of keys.
fn reword(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let keys = |kind| {
        let flags = context(kind);
        list(
            flags
                .split_whitespace()
                .filter_map(|word| word.strip_prefix("--"))
                .map(|key| format!("`{}`", key.replace('-', "_"))),
        )
    };
    let key = keys(ContextKind::InvalidArg);
    match error.kind() {
        ErrorKind::MissingRequiredArgument => format!("it needs {key}"),
        ErrorKind::ArgumentConflict if key == keys(ContextKind::PriorArg) => {
            format!("{key} takes one value, not a list")
        }
        ErrorKind::ArgumentConflict => format!("{key} cannot be used with {}", keys(ContextKind::PriorArg)),
        _ => {
            let help = std::error::Error::source(error)
                .map_or_else(|| format!("use {}", context(ContextKind::ValidValue)), ToString::to_string);
            format!("{key} cannot be `{}`: {help}", context(ContextKind::InvalidValue))
        }
    }
}

/// `keys` as the flags of both `Head` and `Body`.
pub(super) fn parse<Head: Args, Body: Args>(keys: &Keys) -> Parsed<(Head, Body)> {
    fn extract<T: FromArgMatches>(matches: &ArgMatches) -> Parsed<T> {
        T::from_arg_matches(matches).map_err(|error| reword(&error))
    }
    let mut command =
        Body::augment_args(Head::augment_args(Command::new("").no_binary_name(true).disable_help_flag(true)));
    command.build();
    let flags = flags(&command, keys)?;
    let matches = command.try_get_matches_from(flags).map_err(|error| reword(&error))?;
    Ok((extract(&matches)?, extract(&matches)?))
}

/// The word under `key`, which says how to read the other keys, and those others.
pub(super) fn take_word(
    keys: &Keys,
    key: &str,
    words: &[&'static str],
    default: Option<&'static str>,
) -> Parsed<(&'static str, Keys)> {
    let mut rest = keys.clone();
    let word = match rest.shift_remove(key) {
        None => default.ok_or_else(|| format!("it needs `{key}`: one of {}", list(words)))?,
        Some(given) => words.iter().copied().find(|word| given == *word).ok_or_else(|| {
            format!("`{key}` cannot be {given}; {}", suggest(given.as_str().unwrap_or_default(), words))
        })?,
    };
    Ok((word, rest))
}

/// `keys` as the flags of `Head` and of the analysis that they name, with that name.
pub(super) fn parse_analysis<Head: Args>(keys: &Keys) -> Parsed<(Head, &'static str, Arc<dyn Analysis>)> {
    fn boxed<Head: Args, A: Args + Analysis + 'static>(keys: &Keys) -> Parsed<(Head, Arc<dyn Analysis>)> {
        parse::<Head, A>(keys).map(|(head, analysis)| (head, Arc::new(analysis) as _))
    }
    let (name, rest) = take_word(keys, "analysis", &["stats", "fit", "compare", "best", "correlate"], None)?;
    let (head, analysis) = match name {
        "stats" => boxed::<Head, Stats>(&rest),
        "fit" => boxed::<Head, Fit>(&rest),
        "compare" => boxed::<Head, Compare>(&rest),
        "best" => boxed::<Head, Best>(&rest),
        _ => boxed::<Head, Correlate>(&rest),
    }?;
    Ok((head, name, analysis))
}

/// Gives a type with a field `keys` and a function `parse` its place in a grid file.
macro_rules! from_keys {
    ($type:ty, $noun:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let keys = $crate::recipe::keys::Keys::deserialize(deserializer)?;
                let name = keys.get("name").or(keys.get("title")).map(|name| format!(" {name}")).unwrap_or_default();
                Self::parse(keys).map_err(|cause| serde::de::Error::custom(format!("[[{}]]{name}: {cause}", $noun)))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                self.keys.serialize(serializer)
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.keys == other.keys
            }
        }
    };
}
pub(super) use from_keys;
