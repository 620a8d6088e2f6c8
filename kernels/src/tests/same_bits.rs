//! What the CPU back end promises: the same bits whatever the instruction set, the threads and the other cells.

use crate::closed_loop::{Extras, LoopCell, LoopGroup, Mode};
use crate::*;

/// Everything that the engine can compute, from a fresh engine, as text that shows every bit.
fn everything(set: InstructionSet, threads: usize, precision: Precision) -> String {
    let engine = Engine::cpu(set);
    let none = Context::default();
    let env = Env::built_in("uav").with("wind_amp", 12.0);
    let small = Training {
        env: env.clone(),
        hidden: if precision == Precision::F32 { 21 } else { 35 },
        latent: if precision == Precision::F32 { 3 } else { 17 },
        train_episodes: 20,
        episode_steps: 50,
        epochs: 3,
        lr: 0.01,
        ..Training::default()
    };
    let scenario = Scenario {
        env,
        warmup_steps: 70,
        steps: 40,
        heldout_episodes: 5,
        windows: 150,
        max_horizon: 9,
        ..Scenario::default()
    };
    let lossy = Link {
        channel: Channel { per: 0.3, burst_len: 3.0, clock: Clock::Step },
        phy_per: 0.1,
        bits: 9,
        delay: 1,
        ..Link::PERFECT
    };
    let cells = [(Estimator::Model, 45), (Estimator::Physics, 19), (Estimator::Hold, 130), (Estimator::Model, 3)];
    let cells = cells.map(|(estimator, episodes)| LoopCell { episodes, estimator, link: lossy, forecast: true });
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
        let trained = engine.train(
            &[small.clone().into(), Training { model: ModelKind::Gaussian, ..small.clone() }.into()],
            &none,
            &Default::default(),
        );
        let [mlp, gaussian] = [0, 1].map(|i| trained[i].as_ref().unwrap().model.clone().with_precision(precision));
        let mlp = &mlp;
        let gaussian = &gaussian;
        let extras = Extras { episodes: true, by_age: true, envelope: false };
        let group = |(mode, model)| LoopGroup {
            mode,
            scenario: scenario.clone(),
            model: Some(model),
            cells: &cells,
            extras,
            calibration: None,
        };
        let groups = [(Mode::ClosedLoop, mlp), (Mode::Tracking, gaussian)].map(group);
        let outcomes = engine.closed_loop(&groups, &none).unwrap();
        assert!(outcomes.iter().flatten().all(|outcome| outcome.status == Status::Ok));
        for (group, outcomes) in groups.iter().zip(&outcomes) {
            for (cell, outcome) in cells.iter().zip(outcomes) {
                assert_eq!(
                    &engine.closed_loop(&[LoopGroup { cells: &[*cell], ..group.clone() }], &none).unwrap()[0][0],
                    outcome,
                    "alone"
                );
            }
        }
        let cells = [horizon::HorizonCell { estimator: Estimator::Model, bits: 6, reencode_every: 2, threshold: 0.5 }];
        let horizons = engine
            .horizon(&horizon::HorizonGroup { scenario, model: Some(mlp), cells: &cells, curves: true }, &none)
            .unwrap();
        let agent = Agent::train(
            &Ppo { env: Env::built_in("cartpole"), seed: 1, steps: 1000, activation: Activation::Tanh },
            set,
            none.stop,
            AgentCheckpoints::none(),
        )
        .unwrap();
        format!("{trained:?} {outcomes:?} {horizons:?} {:?}", agent.to_safetensors())
    })
}

#[test]
fn instruction_sets_and_threads_change_no_bit() {
    for precision in [Precision::F32, Precision::Int16] {
        let expected = everything(InstructionSet::best(), 1, precision);
        for (set, threads) in InstructionSet::available().into_iter().zip([3, 1, 2]) {
            assert!(everything(set, threads, precision) == expected, "{precision:?} on {set} and {threads} threads");
        }
    }
}
