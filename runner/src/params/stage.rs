//! The stages: pieces of work that cells share if they agree on every parameter that feeds them.

use wmsweep_core::schema::Stages;

/// Training a PPO agent. It is stored.
pub const AGENT: Stages = Stages::numbered(0);
/// Training a world model. It is stored.
pub const MODEL: Stages = Stages::numbered(1);
/// The warm-up and the held-out set. A call keeps them.
pub const SCENARIO: Stages = Stages::numbered(2);
/// Rolling an estimator out along the held-out windows, for a horizon or a forecast. A process keeps the result.
pub const CURVE: Stages = Stages::numbered(3);
/// Calibrating the triggers of an estimator. A process keeps the result.
pub const CALIBRATION: Stages = Stages::numbered(4);

/// Every stage, with its name in the reference page.
pub const NAMED: [(Stages, &str); 5] =
    [(AGENT, "agent"), (MODEL, "model"), (SCENARIO, "scenario"), (CURVE, "curve"), (CALIBRATION, "calibration")];
