//! The link's closed forms: their known values, and long simulations of the same links.

use super::*;

/// The link alone, flown long enough to be stationary.
const LONG: &str =
    "env = 'pendulum'\nestimator = 'hold'\nheldout_episodes = 1\nlink_warmup_steps = 300\nsteps = 2400\nepisodes = 128";

#[test]
fn the_physical_layer_has_its_known_losses_and_is_solved_both_ways() {
    let known = [
        (5.0, 2, 1, 0.369276),
        (15.0, 4, 1, 0.101842),
        (14.0, 6, 1, 0.950693),
        (20.0, 6, 1, 0.264213),
        (25.0, 8, 1, 0.455873),
        (14.0, 8, 2, 0.363743),
    ];
    let arms = known.map(|(snr_db, bits, period, _)| format!("[[arm]]\nsnr_db = {snr_db}\nb = {bits}\nT = {period}\n"));
    let rows = run("link", &arms.concat());
    for (row, (.., period, loss)) in known.into_iter().enumerate() {
        assert_near(rows.numbers("phy_per")[row], loss, 1e-6);
        assert_near(rows.numbers("delivery_rate")[row], (1.0 - loss) / f64::from(period), 1e-6);
    }

    let solved = run("link", "env = 'cartpole'\nbits = 12\nperiod = 2\nphy_per = [1e-300, 1e-9, 0.2, 0.9]");
    let back =
        run("link", &format!("env = 'cartpole'\nbits = 12\nperiod = 2\nsnr_db = {:?}", solved.numbers("snr_db")));
    for (loss, given) in back.numbers("phy_per").into_iter().zip(solved.numbers("phy_per")) {
        assert_near(loss / given, 1.0, 1e-9);
    }
    assert_eq!(back.footer()["follows"]["phy_per"], "snr_db");

    let unsolved = run("link", "[[arm]]\nbits = 4\nphy_per = [0, 1]\n[[arm]]\nbits = [3, 32]\nphy_per = 0.5");
    assert_eq!((unsolved.optional("snr_db"), unsolved.texts("status")), (vec![None; 4], vec!["ok"; 4]));
}

#[test]
fn age_thresholds_have_their_published_ages_and_ratios() {
    let published = [
        (0.1, 1, 0.585, 0.885),
        (0.3, 4, 2.271, 0.750),
        (0.5, 8, 4.6, 0.657),
        (0.7, 32, 17.277, 0.585),
        (0.9, 32, 21.571, 0.547),
    ];
    let arms = published.map(|(per, threshold, ..)| format!("[[arm]]\nper = {per}\nage_threshold = {threshold}\n"));
    let rows = run("link", &format!("policy = 'age'\n{}", arms.concat()));
    for (row, (q, k, age, ratio)) in published.into_iter().enumerate() {
        let s = 1.0 - q;
        let at = |column| rows.numbers(column)[row];
        let period = s * f64::from(k) + 1.0;
        assert_near(at("mean_age"), age, 6e-4);
        assert_near(at("age_ratio"), ratio, 6e-4);
        assert_near(at("equivalent_period"), period, 1e-12);
        assert_near(at("attempt_rate"), 1.0 / period, 1e-12);
        assert_near(at("delivery_rate"), s / period, 1e-12);
        assert_near(at("tail_mass"), f64::powi(q, 41 - k) / period, 1e-12);
    }
}

#[test]
fn long_simulations_have_the_ages_and_rates_of_the_closed_forms() {
    let links = "per = 0.3\nphy_per = [0, 0.2]\ndelay = [0, 2]\n\
        [[arm]]\nburst_len = ['iid', 1, 6]\nchannel_clock = ['attempt', 'step']\nperiod = [1, 3]\n\
        [[arm]]\npolicy = 'age'\nchannel_clock = ['attempt', 'step']\nage_threshold = [0, 2, 6]\nack_delay = [0, 3]";
    let sandbox = Sandbox::new();
    let exact = run("link", links);
    let flown = sandbox.run(&grid("tracking", "'by_age'", &format!("{LONG}\n{links}")), "out");
    assert_eq!(flown.numbers("stationary_age"), exact.numbers("mean_age"));
    for row in 0..exact.len() {
        let found = |column| flown.numbers(column)[row];
        let expected = |column| exact.numbers(column)[row];
        assert_near(found("mean_age"), expected("mean_age"), 4.5 * found("mean_age_se"));
        assert_near(found("mean_generation_age"), expected("mean_generation_age"), 4.5 * found("mean_age_se"));
        for rate in ["attempt_rate", "delivery_rate"] {
            assert_near(found(rate) / expected(rate), 1.0, 0.03);
        }
    }
    let by_age = sandbox.table("out/by_age.parquet");
    for (share, expected) in by_age.numbers("share").into_iter().zip(by_age.numbers("stationary_share")) {
        assert_near(share, expected, 0.01);
    }
}

#[test]
fn a_lost_acknowledgement_brings_a_repeat_at_the_next_chance() {
    let rows =
        run("tracking", &format!("{LONG}\npolicy = 'age'\nage_threshold = 7\nack_delay = 1\nack_per = [0, 0.4, 1]"));
    for (rate, lost) in rows.numbers("attempt_rate").into_iter().zip(rows.numbers("ack_per")) {
        assert_near(1.0 / rate, 8.0 * (1.0 - lost) + 2.0 * lost, 0.06);
    }
}

#[test]
fn a_link_that_may_fall_silent_is_flown_but_has_no_stationary_age_or_forecast() {
    let rows = run(
        "tracking",
        "env = 'pendulum'\nestimator = 'hold'\nforecast = true\nwindows = 64\nsteps = 50\nmax_horizon = 50\n\
        [[arm]]\nper = 1\n[[arm]]\nsnr_db = -30\nbits = 32\nperiod = 2\n\
        [[arm]]\nper = 0.5\nburst_len = 1\nchannel_clock = 'step'\nperiod = 2",
    );
    assert_eq!(rows.texts("status"), ["ok"; 3]);
    assert_eq!(rows.numbers("mean_age")[..2], [25.5; 2]);
    for column in ["stationary_age", "forecast_nmse", "forecast_iid_nmse", "forecast_measured_nmse"] {
        assert_eq!(rows.optional(column), [None; 3], "{column}");
    }
}
