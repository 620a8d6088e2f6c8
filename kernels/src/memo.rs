//! Results that several calls share within one process.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// The values of the keys that were asked for last.
pub struct Memo<K, T> {
    capacity: usize,
    slots: Mutex<VecDeque<(K, Slot<T>)>>,
}

impl<K: PartialEq, T> Memo<K, T> {
    /// Keeps at most `capacity` values.
    pub const fn new(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::new(VecDeque::new()) }
    }

    /// The value of `key`, which `make` gives if it is not known. Other threads that ask for the key wait for `make`.
    /// It must not use rayon: while it waited for a job there, its own thread could take up another with the same key.
    ///
    /// # Errors
    ///
    /// If `make` fails. Nothing is kept then.
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let known = slots.iter().position(|(other, _)| *other == key).and_then(|at| slots.remove(at));
        let (key, slot) = known.unwrap_or((key, Slot::default()));
        slots.push_front((key, slot.clone()));
        slots.truncate(self.capacity);
        drop(slots);

        let mut value = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(Arc::new(make()?)).clone()),
        }
    }

    /// The same for a value that can always be made.
    pub(crate) fn get_or_make(&self, key: K, make: impl FnOnce() -> T) -> Arc<T> {
        let Ok(value) = self.get(key, || Ok::<_, Infallible>(make()));
        value
    }
}
