//! The tensor back end's calls into libtorch, counted: more models or cells must make launches larger, not more.
#![cfg(feature = "torch")]
#![allow(unsafe_code, reason = "the linker sends tch's check for an error, which follows every call, through here")]

use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering};

use wmsweep_kernels::closed_loop::{LoopCell, LoopGroup};
use wmsweep_kernels::*;

static CALLS: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    safe fn __real_get_and_reset_last_err() -> *mut c_char;
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_get_and_reset_last_err() -> *mut c_char {
    CALLS.fetch_add(1, Ordering::Relaxed);
    __real_get_and_reset_last_err()
}

/// The calls that each of ten further rounds adds.
fn calls_a_round(work: impl Fn(usize)) -> usize {
    let [short, long] = [10, 20].map(|rounds| {
        let before = CALLS.load(Ordering::Relaxed);
        work(rounds);
        CALLS.load(Ordering::Relaxed) - before
    });
    (long - short) / 10
}

#[test]
fn calls_an_update_and_a_step_do_not_grow_with_models_or_cells() {
    let engine = Engine::torch_on_cpu(InstructionSet::best()).unwrap();
    let none = Context::default();
    let small = Training { hidden: 16, latent: 4, batch: 8, epochs: 1, val_fraction: 0.0, ..Training::default() };
    let an_update = [1, 3, 24].map(|models| {
        calls_a_round(|updates| {
            let job = |seed| Training { seed, train_transitions: Some(8 * updates), ..small.clone() }.into();
            assert!(
                engine
                    .train(&(0..models).map(job).collect::<Vec<_>>(), &none, &Default::default())
                    .iter()
                    .all(Result::is_ok)
            );
        })
    });
    let a_step = [(1, 1), (1, 30), (8, 30)].map(|(models, cells)| {
        let models: Vec<Model> = (0..models).map(|seed| Model::initial(small.shape(), seed)).collect();
        let channel = Channel { per: 0.2, ..Link::PERFECT.channel };
        let link = |period| Link { channel, policy: Policy::periodic(period), ..Link::PERFECT };
        let cells: Vec<LoopCell> = (1..=cells)
            .map(|period| LoopCell { episodes: 5, link: link(period), estimator: Estimator::Model, forecast: false })
            .collect();
        calls_a_round(|steps| {
            let scenario = |seed| Scenario { seed, steps, warmup_steps: 5, ..Scenario::default() };
            let group = |(seed, model)| LoopGroup {
                scenario: scenario(seed),
                model: Some(model),
                cells: &cells,
                ..LoopGroup::default()
            };
            engine.closed_loop(&(0..).zip(&models).map(group).collect::<Vec<_>>(), &none).unwrap();
        })
    });
    println!("calls an update: {an_update:?}; a step, the baseline's included: {a_step:?}");
    assert!(an_update[0] > 0 && an_update.iter().all(|&calls| calls == an_update[0]));
    assert!(a_step[0] > 0 && a_step.iter().all(|&calls| calls == a_step[0]));
}
