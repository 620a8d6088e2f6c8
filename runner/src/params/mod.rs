//! The parameters of the studies that simulate a plant. A plant's own are added from its file.

mod choices;
mod declared;
pub mod stage;

pub use choices::{BehaviourKind, Choice, Choose, PolicyKind};
pub use declared::conditions::RECORDED;
pub use declared::{DECLARATIONS, STEP_CLOCK_WITH_BURSTS, param};
