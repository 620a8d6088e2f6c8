//! The hashes that name work and files, and sets of them.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize};

/// 128 bits of a BLAKE3 hash. Among the largest grid's cells, two collide with a probability of about 10⁻²³.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub [u8; 16]);

impl Id {
    /// The identity of some bytes.
    pub fn of(bytes: &[u8]) -> Id {
        blake3::hash(bytes).into()
    }

    /// The identity of a value's JSON form.
    pub fn of_json(value: &impl Serialize) -> Id {
        Id::of(&serde_json::to_vec(value).expect("identified values have string keys"))
    }

    /// A prefix, for folder names and messages.
    pub fn short(&self) -> String {
        self.to_string()[..12].to_owned()
    }

    /// A hash for hash tables.
    fn hash64(&self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

impl From<blake3::Hash> for Id {
    fn from(hash: blake3::Hash) -> Id {
        Id(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Id, Self::Err> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32);
        number.map(|number| Id(number.to_be_bytes())).ok_or("an id is 32 hexadecimal digits")
    }
}

impl From<Id> for String {
    fn from(id: Id) -> String {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Id, Self::Error> {
        text.parse()
    }
}

/// Distinct identities, numbered in the order in which they were added.
#[derive(Debug, Default)]
pub struct IdSet {
    ids: Vec<Id>,
    numbers: HashTable<u32>,
}

impl IdSet {
    /// An empty set with room for so many.
    pub fn with_capacity(capacity: usize) -> IdSet {
        IdSet { ids: Vec::new(), numbers: HashTable::with_capacity(capacity) }
    }

    /// Adds `id` unless it is there, and returns its number.
    pub fn insert(&mut self, id: Id) -> u32 {
        let id_of = |number: &u32| self.ids[*number as usize];
        match self.numbers.entry(id.hash64(), |number| id_of(number) == id, |number| id_of(number).hash64()) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let number = *entry.insert(self.ids.len() as u32).get();
                self.ids.push(id);
                number
            }
        }
    }

    /// The number of `id`, if it is there.
    pub fn find(&self, id: Id) -> Option<u32> {
        self.numbers.find(id.hash64(), |&number| self.ids[number as usize] == id).copied()
    }
}

impl Deref for IdSet {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        &self.ids
    }
}

impl FromIterator<Id> for IdSet {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> IdSet {
        let mut set = IdSet::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set
    }
}
