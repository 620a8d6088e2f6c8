//! The studies. Each adds a method to [`crate::Engine`] that turns cells into outcomes, on any back end. A figure that
//! does not exist is `None`.

pub mod closed_loop;
pub mod horizon;
pub mod one_step;
pub mod policy;
pub mod uncertainty;
