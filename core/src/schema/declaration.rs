//! All that is declared of one parameter.

use super::cell::{Cell, Param};
use super::value::{Kind, Value};

/// A set of stages: pieces of work that cells share if they agree on every parameter that feeds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages(u32);

impl Stages {
    /// No stage.
    pub const NONE: Stages = Stages(0);
    /// The cell itself, which every parameter feeds.
    pub const CELL: Stages = Stages(1);

    /// The stage to which a study gives this number, from 0 to 30.
    pub const fn numbered(number: u32) -> Stages {
        Stages(2 << number)
    }

    /// These stages and `others`.
    #[must_use]
    pub const fn and(self, others: Stages) -> Stages {
        Stages(self.0 | others.0)
    }

    /// Whether one of `others` is among them.
    pub const fn overlaps(self, others: Stages) -> bool {
        self.0 & others.0 != 0
    }
}

/// What a parameter is when the grid doesn't set it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unset {
    /// A fixed default.
    Is(Value),
    /// This integer, or the value of an earlier parameter if that is less.
    AtMost(i64, Param),
    /// Whatever an earlier parameter is.
    Follows(Param),
    /// Null.
    Absent,
}

/// The cells that use a parameter. In the others it is null.
#[derive(Clone, Copy)]
pub struct Condition {
    /// The condition in words.
    pub text: &'static str,
    /// The parameters that decide it.
    pub on: &'static [Param],
    /// The condition as a test.
    pub holds: fn(&Cell) -> bool,
}

/// All that is known about one parameter.
#[derive(Clone)]
pub struct Declaration {
    /// The parameter.
    pub param: Param,
    /// Its name in grids, `--set`, results and analysis flags.
    pub name: &'static str,
    /// A short name that grids may use too.
    pub alias: Option<&'static str>,
    /// Its type and range.
    pub kind: Kind,
    /// Its default, unless a variant has another.
    pub unset: Unset,
    /// Its unit, or nothing.
    pub unit: &'static str,
    /// The shared stages that depend on it.
    pub feeds: Stages,
    /// When it is used, if not always.
    pub used: Option<Condition>,
    /// A parameter that may be given in its place. The study then works out what its column shows.
    pub alternative: Option<Param>,
    /// A parameter that decides this one's value where it is given, whatever the grid says.
    pub decided_by: Option<Param>,
    /// One line of help.
    pub help: &'static str,
}

impl Declaration {
    /// A parameter that is always used, has no default and feeds only its cell.
    pub const fn new(param: Param, name: &'static str, kind: Kind) -> Declaration {
        Declaration {
            param,
            name,
            alias: None,
            kind,
            unset: Unset::Absent,
            unit: "",
            feeds: Stages::NONE,
            used: None,
            alternative: None,
            decided_by: None,
            help: "",
        }
    }
}

/// A default that has changed, in some cells, since a release. The declared default stays the released one, which
/// identities leave out and which a grid that the release froze still has.
#[derive(Clone, Copy)]
pub struct Revision {
    /// The parameter.
    pub param: Param,
    /// Its default now, in the cells that have a trigger.
    pub word: &'static str,
    /// The parameters that can be a trigger, each with the one value beside null that is none.
    pub triggers: &'static [(Param, Value)],
    /// Those cells in words, such as "with bursts".
    pub when: &'static str,
}

impl Revision {
    /// Whether this value of `param` brings the new default about.
    pub(crate) fn is_trigger(&self, param: Param, value: Value) -> bool {
        value != Value::Null && self.triggers.iter().any(|&(trigger, plain)| trigger == param && value != plain)
    }

    /// Whether `cell` has a trigger.
    pub(crate) fn applies_to(&self, cell: &Cell) -> bool {
        self.triggers.iter().any(|&(param, _)| self.is_trigger(param, cell[param]))
    }
}
