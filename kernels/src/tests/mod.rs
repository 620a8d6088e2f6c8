//! The same test bodies for every back end.

pub(crate) mod reference;
