//! Where a forecast of the error fails. `full_size` holds the same for trained models.

use super::*;

/// The pendulum gains energy all through an episode, and windows of 190 steps all start in its first ten.
#[test]
fn long_windows_make_the_pendulums_forecast_too_low_and_short_ones_do_not() {
    let lines = "env = 'pendulum'\nestimator = 'hold'\nforecast = true\nper = 0.5\nperiod = 2\nepisodes = 1000\n\
        heldout_episodes = 1000\nmax_horizon = [30, 190]";
    let rows = run("tracking", lines);
    let ratios: Vec<f64> = rows
        .numbers("forecast_nmse")
        .iter()
        .zip(rows.numbers("est_nmse"))
        .map(|(forecast, met)| forecast / met)
        .collect();
    assert!(matches!(ratios[..], [0.9..1.1, 0.75..0.9]), "{ratios:?}");
}
