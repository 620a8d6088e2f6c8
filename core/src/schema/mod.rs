//! What a study declares: its parameters, its columns and the stages of its work.
//!
//! A schema is built at run time, so that the files which a grid names can add to it. Grid checking, identity and the
//! tables' layout all follow from it.

mod cell;
mod column;
mod declaration;
mod derivation;
mod value;
mod variant;

use std::collections::HashSet;
use std::ops::Index;
use std::sync::{LazyLock, Mutex, PoisonError};

pub use cell::{Cell, Param};
pub use column::{Columns, Heading};
pub use declaration::{Condition, Declaration, Revision, Stages, Unset};
pub use derivation::{Derivation, Derived, StoredRow};
pub use value::{Kind, Value, Words};
pub use variant::{Omitted, Rule, Variant};

/// A study's parameters.
pub struct Schema {
    /// The study's name in a grid.
    pub study: &'static str,
    /// The parameter whose word chooses a cell's variant. Without one, every cell has the first.
    pub selector: Option<Param>,
    /// The variants. There is at least one.
    pub variants: Vec<Variant>,
    /// A default that has changed since a release.
    pub revision: Option<Revision>,
    declarations: Vec<Declaration>,
    parameters: Vec<Param>,
    by_name: Vec<Param>,
}

impl Schema {
    /// A schema with one variant. Each of `declarations` is at its parameter's index. Those that the study does not
    /// `use` serve only to tell a user so.
    pub fn new(study: &'static str, declarations: Vec<Declaration>, uses: impl Fn(&Declaration) -> bool) -> Schema {
        let mut parameters: Vec<_> = declarations.iter().filter(|it| uses(it)).map(|it| it.param).collect();
        parameters.sort_unstable();
        let mut by_name = parameters.clone();
        by_name.sort_by_key(|param| declarations[param.index()].name);
        let variants = vec![Variant::new("", &declarations)];
        Schema { study, selector: None, variants, revision: None, declarations, parameters, by_name }
    }

    /// The study's parameters, in the order of their columns.
    pub fn parameters(&self) -> &[Param] {
        &self.parameters
    }

    /// The same in the order of their names.
    pub(crate) fn parameters_by_name(&self) -> &[Param] {
        &self.by_name
    }

    /// Every declaration, used or not.
    pub fn declarations(&self) -> &[Declaration] {
        &self.declarations
    }

    /// Whether `param` is one of the study's.
    pub fn uses(&self, param: Param) -> bool {
        self.parameters.binary_search(&param).is_ok()
    }

    /// The parameter with this name, or else with this alias. The study need not use it.
    pub fn find(&self, name: &str) -> Option<Param> {
        let named = self.declarations.iter().find(|it| it.name == name);
        named.or_else(|| self.declarations.iter().find(|it| it.alias == Some(name))).map(|it| it.param)
    }

    /// The index of the variant that a value of the selector chooses.
    pub(crate) fn variant_of(&self, value: Value) -> usize {
        self.variants.iter().position(|variant| Value::Word(variant.word) == value).unwrap_or(0)
    }

    /// The parameter that `param` follows. One that the study lacks is passed over for the one that it follows itself.
    pub(crate) fn source(&self, param: Param) -> Option<Param> {
        let Unset::Follows(next) = self[param].unset else { return None };
        if self.uses(next) { Some(next) } else { self.source(next) }
    }

    /// Whether a variant has another default for `param` than the declared one, or lacks it.
    pub(crate) fn depends_on_variant(&self, param: Param) -> bool {
        self.variants.iter().any(|variant| !variant[param].applies || variant[param].unset != self[param].unset)
    }
}

impl Index<Param> for Schema {
    type Output = Declaration;

    fn index(&self, param: Param) -> &Declaration {
        &self.declarations[param.index()]
    }
}

/// `text` for the life of the process, so that names from a user's file can be copied as freely as built-in ones.
/// Equal texts share their memory.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: LazyLock<Mutex<HashSet<&'static str>>> = LazyLock::new(Mutex::default);
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    texts.get(text).copied().unwrap_or_else(|| {
        let kept = text.to_owned().leak();
        texts.insert(kept);
        kept
    })
}
