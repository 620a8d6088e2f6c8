//! The studies at their default sizes, against independent and published figures. Together they train for about
//! forty minutes of one core. `WMSWEEP_TEST_STORE` names a folder in which they share and keep their models:
//!
//!     WMSWEEP_TEST_STORE=results/checks cargo test --release --test e2e full_size -- --ignored --nocapture

use super::*;

/// A run in the shared store.
struct Run(Sandbox, String);

impl Run {
    fn new(name: &str, study: &str, lines: &str) -> Run {
        let sandbox = Sandbox::new();
        let store =
            std::env::var_os("WMSWEEP_TEST_STORE").map_or(sandbox.path("own"), |dir| std::path::absolute(dir).unwrap());
        std::fs::create_dir_all(&store).unwrap();
        std::os::unix::fs::symlink(store, sandbox.path("store")).unwrap();
        sandbox.write(&format!("{name}.toml"), grid(study, "", lines)).ok(&format!("run {name}.toml --out store"));
        Run(sandbox, name.to_owned())
    }

    /// A field of each row of an analysis, which is shown too.
    fn ask(&self, verb: &str, flags: &str, name: &str) -> Vec<f64> {
        let command = format!("{verb} store --run {} {flags}", self.1);
        println!("{command}\n{}", self.0.ok(&command).stdout);
        field(&self.0.json(&command), name)
    }
}

const EIGHT: &str = "seed = { from = 0, to = 7 }";
const GAUSSIAN: &str = "seed = { from = 0, to = 9 }\nmodel = 'gaussian'\nlatent = 8";

/// The expected values, as mean and standard deviation over seeds, are those of an independent trainer in JAX.
#[test]
#[ignore = "trains 24 default models"]
fn horizons_are_those_of_an_independent_trainer() {
    for (name, lines, expected) in [
        ("uav-horizon", "", [(25.2, 4.0), (48.6, 11.8)]),
        ("pendulum-horizon", "env = 'pendulum'\nwindows = 4096", [(34.5, 1.6), (33.3, 3.4)]),
        ("constant-horizon", "env = 'pendulum'\nwindows = 4096\nlr_schedule = 'constant'", [(24.9, 3.7), (20.1, 4.4)]),
    ] {
        let run = Run::new(name, "horizon", &format!("{EIGHT}\nreencode_every = [0, 1]\n{lines}"));
        for (found, (mean, deviation)) in run.ask("stats", "--metric horizon", "mean").into_iter().zip(expected) {
            assert_near(found, mean, 2.0 * deviation);
        }
    }
}

#[test]
#[ignore = "trains 8 default models"]
fn the_horizon_grows_like_the_cube_root_of_the_threshold() {
    let lines = "env = 'pendulum'\nwindows = 4096\nlr_schedule = 'constant'\nreencode_every = [0, 1]\nthreshold = [0.01, 0.02, 0.05, 0.1, 0.2]";
    let exponents = Run::new("power-law", "horizon", &format!("{EIGHT}\n{lines}")).ask(
        "fit",
        "--y horizon --x threshold",
        "exponent",
    );
    assert!(matches!(exponents[..], [0.2..0.45, 0.2..0.45]));
}

/// A forecast takes the error curve to be the same wherever a gap starts. The drone's is. The pendulum gains energy
/// all through an episode, so its forecasts hold only where the windows start all over the scored steps, and are short.
/// Its miss at the default `max_horizon` is held to the figure in the docs.
#[test]
#[ignore = "trains 16 default models"]
fn forecasts_are_within_a_tenth_but_for_the_pendulums_long_ones() {
    let miss = |name: &str, lines: &str| {
        let links = "forecast = true\nper = [0.2, 0.5]\nbits = [6, 32]\nperiod = [1, 4]";
        let run = Run::new(name, "tracking", &format!("{EIGHT}\n{links}\n{lines}"));
        run.ask("stats", "--metric abs(forecast_nmse/est_nmse-1) --by env,estimator --reduce median", "median")
    };
    let bursts = miss("forecasts", "env = ['uav', 'pendulum']\nlink_warmup_steps = 100\nburst_len = ['iid', 4, 16]");
    assert!(matches!(bursts[..], [0.345..0.355, ..0.1]), "{bursts:?}");
    let short = miss("short-forecasts", "env = 'pendulum'\nmax_horizon = 30\nestimator = ['hold', 'model']");
    assert!(matches!(short[..], [..0.1, ..0.1]));
}

#[test]
#[ignore = "trains 30 Gaussian models"]
fn conformal_bounds_cover_fresh_episodes_in_any_weather() {
    let lines = "wind_amp = [0, 4, 16]\nepisodes = 40\npolicy = 'conformal'\nerror_target = ['all', 'position']";
    let run = Run::new("coverage", "closed-loop", &format!("{GAUSSIAN}\n{lines}"));
    let misses = run.ask("stats", "--metric abs(coverage-0.9)/(0.9-coverage_floor)", "max");
    assert!(misses.len() == 6 && misses.iter().all(|&miss| miss <= 1.0));
    // The tolerance is that of one seed, and the mean of ten has to do better.
    for coverage in run.ask("stats", "--metric coverage", "mean") {
        assert_near(coverage, 0.9, 3.0 * (0.09f64 / 640.0).sqrt());
    }
}

#[test]
#[ignore = "trains 10 Gaussian models"]
fn the_age_threshold_beats_the_period_at_equal_budget() {
    let lines = "episodes = 40\nper = [0.3, 0.5]\npolicy = ['periodic', 'age']\nperiod = [1, 2, 3, 4, 6, 8, 12]\n\
        age_threshold = [0, 1, 2, 4, 8, 12, 16, 24]";
    let run = Run::new("equal-budget", "closed-loop", &format!("{GAUSSIAN}\n{lines}"));
    let flags = |between| {
        format!("--metric est_nmse --between policy={between} --at-equal attempt_rate --along period,age_threshold")
    };
    assert_eq!(run.ask("compare", &flags("age,age"), "median_ratio"), [1.0; 2]);
    assert_eq!(run.ask("compare", &flags("periodic,age"), "lower"), [10.0; 2]);
}

#[test]
#[ignore = "trains 10 Gaussian models"]
fn the_learned_sigma_follows_the_gusts() {
    let run = Run::new("gusts", "uncertainty", &format!("{GAUSSIAN}\nwind_amp = 4"));
    // The figures in the docs.
    assert_near(run.ask("stats", "--metric conditional_corr", "median")[0], 0.18, 0.005);
    assert_near(run.ask("stats", "--metric conditional_auc", "median")[0], 0.59, 0.005);
    assert!(run.ask("stats", "--metric calibration_corr", "median")[0] >= 0.6);
}

#[test]
#[ignore = "trains 10 agents"]
fn ppo_balances_the_pole() {
    let run = Run::new("ppo", "policy", "seed = { from = 0, to = 9 }\nenv = 'cartpole'\nbehaviour = 'ppo'");
    assert!(run.ask("stats", "--metric mean_return", "median")[0] >= 475.0);
}

/// Not in every seed: some agents stay among the states that random play visits, and a model of that serves there too.
#[test]
#[ignore = "trains 12 agents and 24 small models"]
fn a_model_of_an_agents_data_has_the_longer_horizon_on_its_episodes() {
    let lines = "seed = { from = 0, to = 11 }\nenv = 'cartpole'\nbehaviour = ['random', 'ppo']\ntrain_episodes = 40\n\
        train_transitions = 9000\nheldout_behaviour = 'ppo'\nheldout_episodes = 20\nmax_horizon = 100\nreencode_every = 0";
    let run = Run::new("behaviour", "horizon", lines);
    // The figures in the docs.
    assert!(matches!(run.ask("stats", "--metric horizon", "median")[..], [35.65..35.75, 1.0]));
    // The one-sided half of a two-sided sign test at 0.05.
    let flags = "--metric horizon --between behaviour=random,ppo --alternative greater";
    assert!(matches!(run.ask("compare", flags, "p")[..], [..0.025]));
}
