//! An arm of a grid: the product of some axes, with every other parameter at its default.

use anyhow::{Result, bail};

use super::axis::Axes;
use crate::schema::{Cell, Param, Schema, Unset, Value};

pub(super) struct Arm {
    pub name: Option<String>,
    pub axes: Axes,
    /// Whether it has cells that take the schema's revised default.
    pub takes_revision: bool,
    /// The first point after this arm.
    pub end: u32,
    /// The cells for each value of the schema's selector.
    templates: Vec<Template>,
    /// How many points lie between one value of the selector and the next.
    selector_stride: usize,
}

/// What the cells of one variant have in common in an arm.
struct Template {
    /// The defaults and the fixed values.
    base: Cell,
    /// The parameters whose defaults are taken from another's value.
    followers: Vec<(Param, Unset)>,
}

impl Template {
    fn new(schema: &Schema, axes: &Axes, variant: usize) -> Template {
        let mut base = Cell::empty(schema.declarations().len(), variant);
        let mut followers = Vec::new();
        for &param in schema.parameters() {
            // A variant's default gives way to the grid, also where the grid gives that value in another form.
            let is_replaced = || axes.keys().any(|&given| schema[given].alternative == Some(param));
            match (axes.get(&param), schema.variants[variant][param].unset) {
                (Some(axis), _) => base[param] = axis.get(0),
                (None, _) if schema[param].unset == Unset::Absent && is_replaced() => {}
                (None, Unset::Is(default)) => base[param] = default,
                (None, Unset::Follows(_)) => {
                    followers.extend(schema.source(param).map(|it| (param, Unset::Follows(it))))
                }
                (None, unset @ Unset::AtMost(..)) => followers.push((param, unset)),
                (None, Unset::Absent) => {}
            }
        }
        Template { base, followers }
    }
}

impl Arm {
    pub fn new(schema: &Schema, name: Option<String>, axes: Axes) -> Result<Arm> {
        for &param in axes.keys() {
            if let Some(other) = schema[param].alternative.filter(|other| axes.contains_key(other)) {
                bail!("give `{}` or `{}`, not both", schema[param].name, schema[other].name);
            }
        }
        let variants = match schema.selector.map(|selector| (axes.get(&selector), schema[selector].unset)) {
            Some((Some(axis), _)) => axis.values().map(|value| schema.variant_of(value)).collect(),
            Some((None, Unset::Is(default))) => vec![schema.variant_of(default)],
            _ => vec![0],
        };
        let templates: Vec<_> = variants.into_iter().map(|variant| Template::new(schema, &axes, variant)).collect();
        let later = axes.iter().filter(|&(&param, _)| Some(param) > schema.selector);
        let selector_stride = later.fold(1usize, |stride, (_, axis)| stride.saturating_mul(axis.size()));
        let mut arm = Arm { name, axes, takes_revision: false, end: 0, templates, selector_stride };
        arm.takes_revision = arm.leaves_revision_unsaid(schema);
        Ok(arm)
    }

    /// Whether some of its cells trigger the schema's revision, and it gives that parameter no value.
    pub fn leaves_revision_unsaid(&self, schema: &Schema) -> bool {
        let Some(revision) = schema.revision.filter(|it| !self.axes.contains_key(&it.param)) else { return false };
        let has_trigger = |&(param, _): &(Param, Value)| {
            self.axes.get(&param).is_some_and(|axis| axis.values().any(|value| revision.is_trigger(param, value)))
        };
        revision.triggers.iter().any(has_trigger) || self.templates.iter().any(|it| revision.applies_to(&it.base))
    }

    /// Whether `cell`, which is one of its own, takes the schema's revised default.
    pub fn revises(&self, schema: &Schema, cell: &Cell) -> bool {
        let is_left_to_revision = |param: Param| !schema.variants[cell.variant()][param].has_own_default;
        self.takes_revision && schema.revision.is_some_and(|it| it.applies_to(cell) && is_left_to_revision(it.param))
    }

    /// The cell at `offset` from the arm's first point, before the parameters that it doesn't use are made null.
    pub fn cell(&self, schema: &Schema, offset: usize) -> Cell {
        let template = &self.templates[offset / self.selector_stride % self.templates.len()];
        let mut cell = template.base.clone();
        let mut rest = offset;
        for (&param, axis) in self.axes.iter().rev().filter(|(_, axis)| axis.size() > 1) {
            cell[param] = axis.get(rest % axis.size());
            rest /= axis.size();
        }
        for &(param, unset) in &template.followers {
            match unset {
                Unset::Follows(source) => cell[param] = cell[source],
                Unset::AtMost(most, bound) => cell[param] = Value::Int(cell[bound].as_int().unwrap_or(most).min(most)),
                Unset::Is(_) | Unset::Absent => {}
            }
        }
        if let Some(revision) = schema.revision.filter(|_| self.revises(schema, &cell)) {
            cell[revision.param] = Value::Word(revision.word);
        }
        cell
    }
}
