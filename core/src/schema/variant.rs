//! Variants: kinds of cell that differ in their parameters, defaults and identities, as the plants of a grid do.

use std::ops::{Index, IndexMut};

use super::cell::Param;
use super::declaration::{Declaration, Stages, Unset};
use super::value::Value;
use crate::id::Id;

/// The value that identities leave out, so that a parameter can be added without orphaning stored work. It must never
/// change.
#[derive(Clone, Copy)]
pub enum Omitted {
    /// None.
    Never,
    /// This one.
    At(Value),
    /// That of another parameter, if the identity holds that one.
    Like(Param),
}

/// What a parameter is in the cells of one variant.
#[derive(Clone, Copy)]
pub struct Rule {
    /// Whether they have it. Otherwise it is null in their rows.
    pub applies: bool,
    /// Its default.
    pub unset: Unset,
    /// Whether the variant has chosen that default, which then also holds against the schema's revision.
    pub has_own_default: bool,
    /// The value that identities leave out.
    pub omitted: Omitted,
    /// The shared stages that depend on it.
    pub feeds: Stages,
}

/// The cells in which the schema's selector is one word.
pub struct Variant {
    /// That word.
    pub word: &'static str,
    /// What stands for the word in identities: the first of these whose stages overlap those that are identified. The
    /// word stands for itself if there is none.
    pub fingerprints: Vec<(Stages, Id)>,
    rules: Vec<Rule>,
}

impl Variant {
    /// A variant in which every parameter is as it is declared.
    pub fn new(word: &'static str, declarations: &[Declaration]) -> Variant {
        let rule = |declared: &Declaration| {
            let omitted = match declared.unset {
                Unset::Is(value) => Omitted::At(value),
                Unset::Follows(source) => Omitted::Like(source),
                Unset::AtMost(..) | Unset::Absent => Omitted::Never,
            };
            Rule { applies: true, unset: declared.unset, has_own_default: false, omitted, feeds: declared.feeds }
        };
        Variant { word, fingerprints: Vec::new(), rules: declarations.iter().map(rule).collect() }
    }
}

impl Index<Param> for Variant {
    type Output = Rule;

    fn index(&self, param: Param) -> &Rule {
        &self.rules[param.index()]
    }
}

impl IndexMut<Param> for Variant {
    fn index_mut(&mut self, param: Param) -> &mut Rule {
        &mut self.rules[param.index()]
    }
}
