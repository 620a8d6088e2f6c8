//! The `wmsweep` command.

fn main() {}
