//! Parameters, their values, and the cell that holds one value of each.
//!
//! Every parameter is declared once, in [`declared`]. Grid checking, identity, the Parquet schema and the reference
//! page are all derived from that list.

mod conditions;
mod declared;
mod plants;
mod solved;
mod value;

use std::ops::{Index, IndexMut};

pub use declared::Param;
pub use plants::Facts;
pub use solved::physical_layer;
pub use value::{Kind, Value};

/// What a parameter is when the grid doesn't set it.
#[derive(Clone, Copy, Debug)]
pub enum Unset {
    /// A fixed default.
    Is(Value),
    /// A default that depends on the plant.
    ByPlant(fn(&Facts) -> Value),
    /// A default that depends on whether the channel has bursts.
    ByBursts {
        /// The default with bursts.
        with: Value,
        /// The default without, which is the one that identities leave out.
        without: Value,
    },
    /// Whatever another parameter is.
    Follows(Param),
    /// Null.
    Absent,
}

/// A piece of work that several cells can share. Every parameter also feeds the cell itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Training a PPO agent.
    Agent,
    /// Training a world model.
    Model,
    /// The warm-up flight and the held-out set.
    Scenario,
    /// Rolling an estimator out along the held-out windows, for a horizon or a forecast.
    Curve,
    /// Calibrating the triggers of an estimator.
    Calibration,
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

/// A parameter that can be given instead of another one, which is then worked out from it.
#[derive(Clone, Copy)]
pub struct Alternative {
    /// The parameter that is given instead.
    pub given: Param,
    /// The value that rows show. It is an output, and no part of the cell's identity.
    pub solve: fn(&Cell) -> Value,
}

/// All that is known about one parameter.
pub struct Declaration {
    /// Its name in grids, `--set`, results and analysis flags.
    pub name: &'static str,
    /// A short name that grids may use too.
    pub alias: Option<&'static str>,
    /// Its type and range.
    pub kind: Kind,
    /// Its default.
    pub unset: Unset,
    /// Its unit, or nothing.
    pub unit: &'static str,
    /// The shared stages that depend on it.
    pub feeds: &'static [Stage],
    /// When it is used, if not always.
    pub used: Option<Condition>,
    /// What may be given in its place.
    pub alternative: Option<Alternative>,
    /// One line of help.
    pub help: &'static str,
}

impl Param {
    /// The parameter's declaration.
    pub fn declaration(self) -> &'static Declaration {
        &declared::DECLARATIONS[self as usize]
    }

    /// The parameter's name.
    pub fn name(self) -> &'static str {
        self.declaration().name
    }

    /// Whether one of `stages` depends on it.
    pub fn feeds(self, stages: &[Stage]) -> bool {
        self.declaration().feeds.iter().any(|stage| stages.contains(stage))
    }

    /// The parameter with this name or alias.
    pub fn named(name: &str) -> Option<Param> {
        Self::ALL.into_iter().find(|param| param.name() == name || param.declaration().alias == Some(name))
    }
}

/// One full set of parameters. Those that it doesn't use are null.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell([Value; Param::ALL.len()]);

impl Cell {
    /// A cell with every parameter null.
    pub const EMPTY: Cell = Cell([Value::Null; Param::ALL.len()]);

    /// Whether the cell has a value for `param`.
    pub fn has(&self, param: Param) -> bool {
        self[param] != Value::Null
    }

    /// An integer parameter that the cell uses, in any type that its declared range fits.
    pub fn int<T: TryFrom<i64>>(&self, param: Param) -> T {
        self[param].as_int().and_then(|value| value.try_into().ok()).unwrap_or_else(|| self.misread(param))
    }

    /// A real parameter that the cell uses.
    pub fn real(&self, param: Param) -> f64 {
        self[param].as_real().unwrap_or_else(|| self.misread(param))
    }

    /// A word parameter that the cell uses.
    pub fn word(&self, param: Param) -> &'static str {
        self[param].as_word().unwrap_or_else(|| self.misread(param))
    }

    /// Whether `param` is this word.
    pub fn is(&self, param: Param, word: &str) -> bool {
        self[param].as_word() == Some(word)
    }

    /// Its plant. Every study has one.
    pub fn plant(&self) -> &'static Facts {
        Facts::all().iter().find(|plant| self.is(Param::Env, plant.name)).unwrap_or_else(|| self.misread(Param::Env))
    }

    fn misread(&self, param: Param) -> ! {
        panic!("`{}` is {:?}, which its reader does not expect", param.name(), self[param])
    }

    /// The value that the cell's row shows for `param`.
    pub fn shown(&self, param: Param) -> Value {
        match param.declaration().alternative {
            Some(alternative) if self.has(alternative.given) => (alternative.solve)(self),
            _ => self[param],
        }
    }
}

impl Index<Param> for Cell {
    type Output = Value;

    fn index(&self, param: Param) -> &Value {
        &self.0[param as usize]
    }
}

impl IndexMut<Param> for Cell {
    fn index_mut(&mut self, param: Param) -> &mut Value {
        &mut self.0[param as usize]
    }
}
