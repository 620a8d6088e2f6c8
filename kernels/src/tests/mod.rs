//! The same test bodies for every back end, and those that only the CPU back end can promise.

mod closed_loop;
mod equations;
mod peers;
mod plant_files;
mod programs;
pub(crate) mod reference;
mod same_bits;
mod sharing;
mod training;
mod user_plants;

use crate::agreement::{Check, Pair};
use crate::{Engine, Error, InstructionSet, Training};

fn cpu() -> Engine {
    Engine::cpu(InstructionSet::best())
}

fn agrees(engine: &Engine, checks: impl Fn(&Pair) -> Result<Vec<Check>, Error>) {
    let checks = checks(&Pair { engine, reference: &cpu() }).unwrap();
    println!("{checks:#?}");
    assert!(checks.iter().all(Check::passed));
}

/// Makes each body a test of each back end.
macro_rules! on_every_back_end {
    ($($body:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $body() {
                super::$body(&crate::tests::cpu());
            })*
        }

        #[cfg(feature = "torch")]
        mod torch {
            $(#[test]
            fn $body() {
                super::$body(&crate::tests::torch::engine());
            })*
        }
    };
}
use on_every_back_end;

/// Trains in a second or two.
fn brief_training() -> Training {
    Training {
        hidden: 32,
        latent: 8,
        train_episodes: 40,
        episode_steps: 200,
        epochs: 40,
        lr: 0.003,
        ..Training::default()
    }
}

#[test]
fn the_slowest_instruction_set_agrees_in_every_check() {
    let engine = Engine::cpu(InstructionSet::available().pop().unwrap());
    agrees(&engine, |pair| {
        let checks = [pair.updates()?, pair.cells_without_a_model()?, pair.cells_with_a_model()?].concat();
        Ok(checks.into_iter().map(|check| Check { limit: 0.0, ..check }).collect())
    });
}

#[cfg(feature = "torch")]
mod torch {
    use super::*;
    use crate::backend::torch::Torch;

    pub fn engine() -> Engine {
        with_limit(usize::MAX)
    }

    /// Batches of over `limit` lanes or rows run out of memory.
    fn with_limit(limit: usize) -> Engine {
        let mut torch = Torch::on_cpu(InstructionSet::best()).unwrap();
        torch.pretended_limit = limit;
        Engine::new(InstructionSet::best(), torch)
    }

    #[test]
    fn updates_agree() {
        agrees(&engine(), |pair| pair.updates());
    }

    #[test]
    fn cells_without_a_model_agree() {
        agrees(&engine(), |pair| pair.cells_without_a_model());
    }

    #[test]
    fn cells_with_a_model_agree() {
        agrees(&engine(), |pair| pair.cells_with_a_model());
    }

    #[test]
    fn a_brief_training_reaches_the_same_loss() {
        agrees(&engine(), |pair| pair.early_loss(brief_training()));
    }

    #[test]
    #[ignore = "trains four default models on both back ends, which takes ten minutes"]
    fn a_full_training_reaches_the_same_loss() {
        agrees(&engine(), |pair| pair.final_loss());
    }

    #[test]
    fn batches_that_do_not_fit_are_halved() {
        agrees(&with_limit(300), |pair| pair.updates());
        let engine = with_limit(100);
        agrees(&engine, |pair| pair.cells_with_a_model());
        let results = engine.train(&[brief_training().into()], &Default::default(), &Default::default());
        assert!(matches!(results[..], [Err(Error::OutOfMemory(_))]), "one model cannot be halved");
    }
}
