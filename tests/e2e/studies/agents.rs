//! The policy study, and agents in the store.

use rustix::process::{Signal, kill_process};

use super::*;
use crate::faults::Watched;

#[test]
fn random_actions_have_their_known_returns() {
    let rows = run("policy", "env = ['cartpole', 'pendulum']\nepisodes = 4000");
    assert_near(rows.numbers("mean_return")[0], 22.3, 0.7);
    assert_near(rows.numbers("sd_return")[0], 11.9, 0.9);
    assert_eq!(rows.numbers("mean_length"), [rows.numbers("mean_return")[0], 200.0]);
    assert_eq!((rows.optional("ppo_steps"), rows.texts("agent_id")), (vec![None; 2], vec![""; 2]));
}

#[test]
fn an_agent_learns_is_trained_once_and_is_trained_again_if_damaged() {
    let sandbox = Sandbox::new();
    let agent = "env = 'cartpole'\nppo_steps = 30000\nagent_seed = 7\nseed = [0, 1, 2]";
    let trainings = |study: &str, lines: &str| {
        sandbox.write("grid.toml", grid(study, "", &format!("{agent}\n{lines}")));
        sandbox.ok("run grid.toml --out out --threads 3 --log debug").stderr.matches("training agent").count()
    };
    assert_eq!(trainings("policy", "behaviour = 'ppo'"), 1);
    let rows = sandbox.table("out/results.parquet");
    assert!(rows.numbers("mean_return").iter().all(|&reward| reward > 100.0));
    let file = format!("out/agents/{}.safetensors", rows.texts("agent_id")[0]);
    let whole = sandbox.read(&file);

    // A model of random data is the same model whichever episodes it is tested on.
    let both =
        format!("{TINY}behaviour = ['random', 'ppo']\nheldout_behaviour = ['random', 'ppo']\nheldout_episodes = 9");
    assert_eq!(trainings("horizon", &both), 0);
    assert_eq!(sandbox.files("out/models").len(), 6);
    assert_eq!(sandbox.table("out/results.parquet").optional("ppo_steps")[..2], [None, Some(30000.0)]);

    let mut damaged = whole.clone();
    *damaged.last_mut().unwrap() ^= 1;
    sandbox.write(&file, damaged);
    assert_eq!(trainings("tracking", "behaviour = 'ppo'\nestimator = 'hold'\nperiod = 2\nepisodes = 3"), 1);
    assert_eq!(sandbox.read(&file), whole);
    let steps = trace(&sandbox, &sandbox.table("out/results.parquet"), 0);
    assert!(field(&steps, "left").iter().zip(field(&steps, "right")).all(|(left, right)| left + right == 1.0));
    sandbox.ok("verify out");
}

#[test]
fn a_stopped_agent_resumes_to_the_same_bits() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&grid("policy", "", "env = 'cartpole'\nbehaviour = 'ppo'\nppo_steps = 200000"), "whole");
    let mut stopped = Watched::spawn(&mut sandbox.command("run grid.toml --out out"));
    assert!(stopped.reaches("training agent"));
    std::thread::sleep(std::time::Duration::from_millis(100));
    kill_process(stopped.pid(), Signal::TERM).unwrap();
    assert!(!stopped.ends().success());

    sandbox.ok("run grid.toml --out out --log debug").says(&["resuming agent"]);
    let agent = |out: &str| sandbox.read(&format!("{out}/agents/{}.safetensors", rows.texts("agent_id")[0]));
    assert!(agent("out") == agent("whole"));
    assert!(sandbox.files("out/store/checkpoints").is_empty());
}
