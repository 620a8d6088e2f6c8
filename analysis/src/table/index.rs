//! Finding a column by the name that a user wrote, in a time that does not grow with the table's width.

use std::collections::HashMap;

use foldhash::fast::FixedState;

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

    pub fn exactly(&self, name: &str) -> Option<usize> {
        self.exact.get(name).or_else(|| self.exact.get(name.trim())).copied()
    }

    pub fn loosely(&self, name: &str) -> Option<usize> {
        self.loose.get(&loosely(name)).copied()
    }
}
