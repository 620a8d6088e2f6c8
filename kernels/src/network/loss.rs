//! What training minimises, with its gradient at the network's outputs.

use std::sync::{Arc, LazyLock};

use super::{Network, TensorId};
use crate::math::lane::Lane;
use crate::program::{Elementwise, Unary, Value};

/// How a loss's elements are added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    SumOfSquares,
}

/// One term of the training loss: `weight` times the mean over the rows and columns of tensors of one width.
#[derive(Clone, Debug)]
pub(crate) struct Loss {
    /// From the predictions, the target and one over the number of elements in a batch, to an element of the loss and
    /// then the gradient at each prediction.
    pub function: Arc<Elementwise>,
    pub predictions: Vec<TensorId>,
    pub target: TensorId,
    pub reduction: Reduction,
    pub weight: f64,
}

impl Loss {
    /// mean((prediction − target)²).
    pub fn squared_error(prediction: TensorId, target: TensorId) -> Self {
        static FUNCTION: LazyLock<Arc<Elementwise>> = LazyLock::new(|| {
            Arc::new(Elementwise::new(3, |_, inputs| {
                let &[prediction, target, share] = inputs else { unreachable!("three inputs") };
                let miss = prediction - target;
                vec![miss, miss * (share * 2.0)]
            }))
        });
        let function = FUNCTION.clone();
        Self { function, predictions: vec![prediction], target, reduction: Reduction::SumOfSquares, weight: 1.0 }
    }

    /// ½ mean((μ − target)²/σ² + log σ²), with log σ² clamped to ±`bound`.
    pub fn gaussian(mean: TensorId, log_variance: TensorId, target: TensorId, bound: f32) -> Self {
        let function = Arc::new(Elementwise::new(4, |builder, inputs| {
            let &[mean, raw, target, share] = inputs else { unreachable!("four inputs") };
            let miss = mean - target;
            let inside = !builder.literal(bound).lt(raw.abs());
            let log_variance = Value::select(inside, raw, raw.clip(bound));
            let weighted = miss * (-log_variance).apply(Unary::FastExp);
            let at_log_variance = (builder.literal(1.0) - weighted * miss) * (share * 0.5);
            vec![weighted.mul_add(miss, log_variance), weighted * share, at_log_variance.masked(inside)]
        }));
        Self { function, predictions: vec![mean, log_variance], target, reduction: Reduction::Sum, weight: 0.5 }
    }
}

/// A network whose inputs are the columns of a data set, and the sum of losses that it is trained on.
#[derive(Clone, Debug)]
pub(crate) struct Objective {
    /// Its outputs are the losses' predictions and targets.
    pub network: Network,
    pub losses: Vec<Loss>,
}

impl Objective {
    pub fn new(mut network: Network, losses: Vec<Loss>) -> Self {
        network.outputs =
            losses.iter().flat_map(|loss| loss.predictions.iter().copied().chain([loss.target])).collect();
        Self { network, losses }
    }
}
