//! What a rank was asked to do. All ranks do rank 0's work, so one that was asked for other work must be refused.

use std::collections::BTreeMap;
use std::env;

use serde::{Deserialize, Serialize};

use crate::id::Id;
use crate::launch::request::Request;
use crate::words::quoted;

/// The flags that may differ between ranks. Each takes a value.
const OWN_FLAGS: [&str; 2] = ["--threads", "--log"];
const VARIABLES: [&str; 3] = ["WMSWEEP_OUT", "WMSWEEP_BACKEND", "WMSWEEP_DEVICE"];

/// What decides a rank's work, by the words that a message has for each part.
#[derive(Serialize, Deserialize)]
pub struct Invocation(BTreeMap<String, String>);

impl Invocation {
    /// That of this process. A launcher need not pass on variables, and a node need not see the grid file, so those
    /// count only where a rank has them.
    pub fn new(request: &Request) -> Invocation {
        let variables =
            VARIABLES.iter().filter_map(|name| Some((format!("the variable {name}"), quoted(env::var_os(name)?))));
        let mut parts: BTreeMap<_, _> = variables.collect();
        parts.insert("a wmsweep of version".to_owned(), crate::VERSION.to_owned());
        parts.insert("the arguments".to_owned(), shared_arguments(env::args_os().skip(1).map(quoted)));
        if let Some(Ok(grid)) = request.grid.is_file().then(|| std::fs::read(&request.grid)) {
            parts.insert("the grid file with the hash".to_owned(), Id::of(&grid).short());
        }
        Invocation(parts)
    }

    /// How it differs from the leader's, as a clause, if it does.
    pub fn difference_from(&self, leader: &Invocation) -> Option<String> {
        let (part, own) = self.0.iter().find(|&(part, own)| leader.0.get(part) != Some(own))?;
        let leaders = leader.0.get(part).map_or("none".to_owned(), |value| format!("`{value}`"));
        Some(format!("has {part} `{own}`, and rank 0 has {leaders}"))
    }
}

fn shared_arguments(mut arguments: impl Iterator<Item = String>) -> String {
    let mut shared = Vec::new();
    while let Some(argument) = arguments.next() {
        if OWN_FLAGS.contains(&argument.as_str()) {
            arguments.next();
        } else if !argument.split_once('=').is_some_and(|(flag, _)| OWN_FLAGS.contains(&flag)) {
            shared.push(argument);
        }
    }
    shared.join(" ")
}
