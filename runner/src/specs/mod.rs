//! From a cell to the kernels' descriptions that several studies share.

mod episodes;
mod link;
mod shown;

pub use episodes::{
    acting_agent, agent, behaviour, calibration, capped, model_bytes, scenario, shape, training, unrecordable,
};
pub use link::link;
pub use shown::shown;
