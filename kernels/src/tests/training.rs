//! Training against its definition.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::reference::{self, widen};
use super::{brief_training, on_every_back_end};
use crate::agreement::{distance, first_gradient};
use crate::backend::Dataset;
use crate::backend::cpu::Cpu;
use crate::training::{shuffled, transitions};
use crate::*;

on_every_back_end! {
    gradients_match_finite_differences,
    updates_match_plain_f64,
    a_stopped_training_resumes_to_the_same_model,
    a_loss_that_overflows_ruins_that_model_alone,
    no_epochs_leave_the_initial_weights,
}

fn train(engine: &Engine, job: impl Into<TrainJob>) -> Trained {
    engine.train(&[job.into()], &Context::default(), &Default::default()).remove(0).unwrap()
}

fn data(training: &Training) -> (Dataset, Dataset) {
    let data = transitions(training, Cpu(InstructionSet::best()), &Context::default()).unwrap();
    (data.train, data.validation)
}

/// The observation, action and next observation of a row.
fn parts(data: &Dataset, shape: Shape, row: usize) -> [&[f32]; 3] {
    let (obs, rest) = data.row(row).split_at(shape.obs);
    let (action, next) = rest.split_at(shape.action);
    [obs, action, next]
}

/// Sizes that fill no vector or tile, on every plant and for both kinds of model.
fn awkward() -> Vec<Training> {
    let base = Training {
        hidden: 50,
        latent: 7,
        train_episodes: 4,
        episode_steps: 30,
        val_fraction: 0.25,
        ..Training::default()
    };
    let random = Training { behaviour: Behaviour::Random, ..base.clone() };
    vec![
        base.clone(),
        Training { model: ModelKind::Gaussian, seed: 1, ..base.clone() },
        Training { hidden: 1, latent: 1, ..base.clone() },
        Training {
            env: Env::built_in("pendulum").with("noise_std", 0.1),
            model: ModelKind::Gaussian,
            hidden: 17,
            latent: 33,
            ..random.clone()
        },
        Training { env: Env::built_in("cartpole"), hidden: 81, latent: 16, ..random.clone() },
    ]
}

fn gradients_match_finite_differences(engine: &Engine) {
    for training in awkward().into_iter().map(|training| Training { train_transitions: Some(11), ..training }) {
        let shape = training.shape();
        let (data, _) = data(&training);
        let gradient = first_gradient(engine, training.clone()).unwrap();
        let start = widen(Model::initial(shape, training.seed).parameters());
        let rows: Vec<_> = (0..data.len()).map(|row| parts(&data, shape, row)).collect();
        for place in shape.layout().layers.iter().flat_map(|layer| [layer.weights(), layer.biases()]) {
            let indices: Vec<usize> = place.clone().step_by(place.len().div_ceil(6)).chain([place.end - 1]).collect();
            let slope =
                |&i: &usize| reference::slope(&start, i, 5e-3, |moved| reference::loss(shape, moved, &start, &rows).0);
            let (slopes, ours): (Vec<f64>, Vec<f32>) = indices.iter().map(|i| (slope(i), gradient[*i])).unzip();
            assert!(distance(&ours, &slopes) < 1e-4, "{shape:?} {place:?}: {ours:?} {slopes:?}");
        }
    }
}

fn updates_match_plain_f64(engine: &Engine) {
    let default_sizes = Training { hidden: 128, latent: 32, ..awkward().remove(0) };
    for (i, training) in awkward().into_iter().chain([default_sizes]).enumerate() {
        // Batches of 110, 110 and 23 rows. The first clip never bites, and the second always does.
        let (lr_schedule, grad_clip, weight_decay) =
            [(Schedule::Cosine, 1e6, 0.0), (Schedule::Constant, 0.01, 0.001)][i % 2];
        let training = Training {
            train_transitions: Some(243),
            batch: 110,
            epochs: 2,
            lr_schedule,
            grad_clip,
            weight_decay,
            ..training
        };
        let shape = training.shape();
        let (data, validation) = data(&training);
        assert_eq!(data.len(), 243);
        let start = widen(Model::initial(shape, training.seed).parameters());
        let mut state = [start.clone(), vec![0.0; start.len()], vec![0.0; start.len()]];
        let mut count = 0;
        let mut train_loss = 0.0;
        for epoch in 0..2 {
            train_loss = 0.0;
            for batch in shuffled(243, training.seed, epoch).chunks(110) {
                let rows: Vec<_> = batch.iter().map(|&row| parts(&data, shape, row as usize)).collect();
                let (loss, gradient) = reference::loss(shape, &state[0], &state[0], &rows);
                let cosine = (1.0 + (std::f64::consts::PI * f64::from(count) / 6.0).cos()) / 2.0;
                let lr = training.lr * if lr_schedule == Schedule::Cosine { cosine } else { 1.0 };
                count += 1;
                reference::adam(&mut state, &gradient, count, [lr, grad_clip, weight_decay]);
                train_loss += loss * batch.len() as f64 / 243.0;
            }
        }
        let rows: Vec<_> = (0..validation.len()).map(|row| parts(&validation, shape, row)).collect();
        let val_loss = reference::loss(shape, &state[0], &state[0], &rows).0;

        let model = train(engine, training).model;
        let moves = |end: &[f64]| end.iter().zip(&start).map(|(end, start)| end - start).collect::<Vec<_>>();
        let apart = distance(&moves(&widen(model.parameters())), &moves(&state[0]));
        assert!(apart < 1e-4, "{shape:?}: the weights' moves differ by {apart}");
        assert!(
            distance(&[model.train_loss.unwrap(), model.val_loss.unwrap()], &[train_loss, val_loss]) < 1e-5,
            "{shape:?}"
        );
    }
}

fn a_stopped_training_resumes_to_the_same_model(engine: &Engine) {
    // An epoch has more updates than a chunk, so some stops fall inside one.
    let training =
        Training { hidden: 8, latent: 3, batch: 4, train_transitions: Some(1500), epochs: 2, ..brief_training() };
    let mut job = TrainJob { training: training.clone(), resume: None, validate_every_epoch: true };
    let stop = AtomicBool::new(false);
    let saved = Mutex::new(Vec::new());
    let mut calls = 0;
    let checkpoint = |_, checkpoint: &Checkpoint| *saved.lock().unwrap() = checkpoint.to_bytes();
    let progress = |_, _| stop.store(true, Ordering::Relaxed);
    let context = Context { stop: Stop(&stop), ..Context::default() };
    let observer = TrainingObserver { checkpoint: &checkpoint, progress: &progress, ..Default::default() };
    let resumed = loop {
        calls += 1;
        stop.store(false, Ordering::Relaxed);
        match engine.train(std::slice::from_ref(&job), &context, &observer).remove(0) {
            Ok(trained) => break trained,
            Err(error) => assert!(matches!(error, Error::Stopped)),
        }
        job.resume = Some(Checkpoint::from_bytes(&saved.lock().unwrap()).unwrap());
    };
    let whole = train(engine, training);
    assert!(calls > 1 && resumed.epochs.iter().all(|epoch| epoch.val_loss.is_some()));
    assert_eq!(resumed.model.to_safetensors(), whole.model.to_safetensors());
    assert_eq!(Model::from_safetensors(&whole.model.to_safetensors()).unwrap(), whole.model);
}

fn a_loss_that_overflows_ruins_that_model_alone(engine: &Engine) {
    let sound = Training { epochs: 2, ..brief_training() };
    let trained = engine.train(
        &[Training { lr: 1e12, ..sound.clone() }.into(), sound.clone().into()],
        &Context::default(),
        &Default::default(),
    );
    let [ruined, spared] = [0, 1].map(|i| trained[i].as_ref().unwrap().model.clone());
    assert!(ruined.diverged() && ruined.train_loss.is_none());
    assert!(distance(spared.parameters(), train(engine, sound).model.parameters()) < 1e-4);
}

fn no_epochs_leave_the_initial_weights(engine: &Engine) {
    let training = Training { epochs: 0, seed: 9, ..brief_training() };
    let Trained { model, epochs } = train(engine, training.clone());
    assert_eq!(model.parameters(), Model::initial(training.shape(), 9).parameters());
    assert!(epochs.is_empty() && model.train_loss.is_none() && model.val_loss.is_some());
}
