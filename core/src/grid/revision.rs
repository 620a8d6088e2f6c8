//! A default that has changed since a release (see [`Revision`]).
//!
//! A frozen arm that has today's default says so, in a form that the release refuses. One that says nothing was frozen
//! by the release, or has no cell in which the two defaults differ.

use serde_json::{Map, Value as Json, json};

use super::{Expansion, Grid};
use crate::identity::Numerics;
use crate::schema::{Revision, Schema, Unset, Value};

/// The key and the value by which a frozen arm says that it has today's default.
pub(super) fn frozen_mark(schema: &Schema) -> Option<(String, Json)> {
    let Revision { param, word, when, .. } = schema.revision?;
    Some((schema[param].name.to_owned(), json!({ when.replace(' ', "_"): word })))
}

/// Takes that mark out of a frozen grid, and says for each arm whether it was there.
pub(super) fn take_frozen_marks(schema: &Schema, frozen: &mut Map<String, Json>) -> Vec<bool> {
    let Some((name, mark)) = frozen_mark(schema) else { return Vec::new() };
    let take = |arm: &mut Map<String, Json>| arm.get(&name) == Some(&mark) && arm.remove(&name).is_some();
    let arms = frozen.get_mut("arm").and_then(Json::as_array_mut).into_iter().flatten();
    arms.map(|arm| arm.as_object_mut().is_some_and(take)).collect()
}

impl Grid {
    /// The schema's revision, if some cell takes its new default.
    pub fn revision_taken(&self) -> Option<Revision> {
        self.schema().revision.filter(|_| self.arms.iter().any(|arm| arm.takes_revision))
    }

    /// The default that `revision` replaces.
    pub(crate) fn former_value(&self, revision: Revision) -> Value {
        if let Unset::Is(value) = self.schema()[revision.param].unset { value } else { Value::Null }
    }

    /// The `--set` that gives this grid's cells today, if the release froze it with the former default.
    pub(crate) fn released_default(&self) -> Option<String> {
        let schema = self.schema();
        let revision = schema.revision.filter(|revision| !self.sets(revision.param))?;
        let rests_on_it = self.arms.iter().any(|arm| arm.leaves_revision_unsaid(schema) && !arm.takes_revision);
        rests_on_it.then(|| format!("{}={}", schema[revision.param].name, self.former_value(revision)))
    }

    /// Those of the cells at `points` that take the new default, each with the former one instead.
    pub(crate) fn with_former_default(&self, points: &[u32], numerics: &Numerics) -> Expansion {
        let identify = |index: u32| {
            let point = points[index as usize];
            let mut cell = self.cell(point);
            let arm = &self.arms[self.arm_index(point)];
            let revision = self.schema().revision.filter(|_| arm.revises(self.schema(), &cell))?;
            cell[revision.param] = self.former_value(revision);
            Some((point, numerics.cell_id(self.schema(), &cell)))
        };
        Expansion::of(self, points.len() as u32, identify)
    }
}
