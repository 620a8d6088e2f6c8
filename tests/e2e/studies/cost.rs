//! The closed loop's `cost`, which charges an escaped drone for the steps that it misses.

use super::*;

const GUSTY: &str = "estimator = 'hold'\nwind_amp = 8\nwarmup_steps = 20\nsteps = 150\nepisodes = 60";

#[test]
fn cost_is_the_mean_over_episodes_with_25_m_for_each_missed_step() {
    let sandbox = Sandbox::new();
    let lines = format!("{GUSTY}\nlink_warmup_steps = 60\nper = 0.5\nburst_len = 24");
    let rows = sandbox.run(&grid("closed-loop", "'episodes'", &lines), "out");
    let episodes = sandbox.table("out/episodes.parquet");
    let steps = episodes.numbers("measured_steps");
    assert!(!episodes.numbers("warmup_escaped").contains(&1.0));
    assert!(steps.contains(&0.0) && steps.contains(&150.0) && steps.iter().any(|steps| steps % 150.0 > 0.0));
    let cost = |(dist, steps): (Option<f64>, f64)| (dist.unwrap_or(0.0) * steps + 25.0 * (150.0 - steps)) / 150.0;
    let costs: Vec<f64> = episodes.optional("mean_dist").into_iter().zip(steps).map(cost).collect();
    let variance = costs.iter().map(|cost| (cost - mean(&costs)).powi(2)).sum::<f64>() / 59.0;
    assert_near(rows.numbers("cost")[0], mean(&costs), 1e-12);
    assert_near(rows.numbers("cost_se")[0], (variance / 60.0).sqrt(), 1e-12);

    let [dist, fraction] = ["mean_dist", "measured_fraction"].map(|name| rows.numbers(name)[0]);
    assert_eq!(rows.numbers("cost"), [dist * fraction + 25.0 * (1.0 - fraction)], "to the last bit");
}

#[test]
fn cost_is_the_distance_if_none_escapes_and_25_m_if_all_do() {
    let rows = run("closed-loop", "estimator = 'hold'\nlink_warmup_steps = 2000\nper = [0, 1]\nepisodes = 8");
    assert_eq!(rows.texts("status"), ["ok", "no_survivors"]);
    assert_eq!(rows.numbers("cost"), [rows.optional("mean_dist")[0].unwrap(), 25.0]);
    assert_eq!(rows.numbers("cost_se"), [rows.optional("mean_dist_se")[0].unwrap(), 0.0]);
    assert!(!run("tracking", GUSTY).has("cost"));
}

#[test]
fn a_row_that_was_stored_without_its_cost_gets_the_same_bits() {
    let sandbox = released_folder();
    let [stored, fresh] = ["out", "fresh"].map(|out| {
        sandbox.ok(&format!("run bursts.toml --out {out} --set channel_clock=attempt"));
        sandbox.table(&format!("{out}/results.parquet"))
    });
    assert!(stored.numbers("measured_fraction").iter().any(|&fraction| fraction < 1.0));
    assert_eq!(stored.numbers("cost"), fresh.numbers("cost"));
    assert_eq!(stored.optional("cost_se"), [None; 4]);
}
