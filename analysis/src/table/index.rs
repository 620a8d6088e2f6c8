//! Finding a column by the name that a user wrote, in a time that does not grow with the table's width.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::conventions::ALIASES;

/// The position of each column, by its name and by that name without regard to letter case and spaces.
#[derive(Clone, Default)]
pub(super) struct Index {
    exact: HashMap<String, usize, FixedState>,
    loose: HashMap<String, usize, FixedState>,
}

fn loosely(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "_")
}

impl Index {
    /// Adds the next column, and says whether its name is new.
    pub fn push(&mut self, name: &str) -> bool {
        let position = self.exact.len();
        self.loose.entry(loosely(name)).or_insert(position);
        *self.exact.entry(name.to_owned()).or_insert(position) == position
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let exactly = |name: &str| self.exact.get(name);
        let trimmed = name.trim();
        let long = ALIASES.iter().find_map(|&(short, long)| (short == trimmed).then_some(long));
        let short = ALIASES.iter().find_map(|&(short, long)| (long == trimmed).then_some(short));
        let found = exactly(name).or_else(|| exactly(trimmed)).or_else(|| exactly(long.or(short)?));
        found.or_else(|| self.loose.get(&loosely(long.unwrap_or(name)))).copied()
    }
}
