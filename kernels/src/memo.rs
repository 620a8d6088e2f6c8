//! Results that several calls share within one process.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// The values of the keys that were asked for last.
pub struct Memo<T> {
    capacity: usize,
    slots: Mutex<VecDeque<(String, Slot<T>)>>,
}

impl<T> Memo<T> {
    /// Keeps at most `capacity` values.
    pub const fn new(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::new(VecDeque::new()) }
    }

    /// Other threads that ask for the key wait for `make`. It must not use rayon: while it waited for a job there,
    /// its own thread could take up another that asks for the same key.
    pub fn get<E>(&self, key: String, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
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
}
