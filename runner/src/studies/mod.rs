//! Studies: what is computed for a cell. A study turns cells into the kernels' descriptions of work, and the
//! kernels' outcomes into columns. To add one, write its file and list it in [`ALL`].

mod closed_loop;
mod columns;
mod horizon;
mod link;
mod model_facts;
mod policy;
mod simulation;
mod uncertainty;

pub use closed_loop::LENGTH_UNIT;
pub use simulation::{CellGroup, OR_EXCLUDE, Simulation, Tools};

/// Every study.
pub static ALL: &[&dyn Simulation] = &[
    &closed_loop::CLOSED_LOOP,
    &closed_loop::TRACKING,
    &horizon::Horizon,
    &link::LinkStudy,
    &uncertainty::Uncertainty,
    &policy::PolicyStudy,
];
