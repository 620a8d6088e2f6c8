//! The numerics of wmsweep.
