//! Grids, plans, the store, launchers and the command line.
