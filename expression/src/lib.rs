//! The one expression language of wmsweep: arithmetic, comparisons, logic and a few functions of named numbers.
//!
//! There is one type, the number. A comparison gives 1 or 0, and any number but 0 is true. NaN stands for an unknown
//! value: it spreads through every operation whose result it could change.
//!
//! ```
//! use wmsweep_expression::Expr;
//!
//! let range = Expr::parse("0.2<per<(0.6)")?;
//! assert_eq!(range.to_string(), "0.2 < per and per < 0.6");
//! assert_eq!(range.evaluate(&|name| (name == "per").then_some(0.1))?, 0.0);
//! # Ok::<(), wmsweep_expression::Error>(())
//! ```

mod display;
mod error;
mod function;
mod operator;
mod parser;
mod token;
mod tree;

pub use error::{Error, Span};
pub use function::Function;
pub use operator::{BinaryOp, UnaryOp};
pub use parser::{MAX_DEPTH, MAX_NODES};
pub use tree::{Expr, Kind};
