//! The list of parameters. Its order is the order of columns and of rows: the last parameter varies fastest.
//! A plant's own parameters come after `env`, and its `[defaults]` go over those given here.
//!
//! A value at its default is left out of identities, so that a parameter can be added without orphaning stored work.
//! The value that is left out must therefore never change.

use std::sync::LazyLock;

use wmsweep_core::schema::{Declaration, Kind, Revision, Unset, Value, Words};
use wmsweep_kernels::{
    Activation, BUILT_IN_PLANTS, Clock, DelayMode, ErrorTarget, Estimator, MAX_STEPS, ModelKind, Precision, Schedule,
    Shape,
};

use self::conditions::*;
use super::choices::{BehaviourKind, Choice, PolicyKind};
use super::stage::{AGENT, CALIBRATION, CURVE, MODEL, SCENARIO};

pub(super) mod conditions;

macro_rules! parameters {
    ($(#[doc = $help:literal] $constant:ident $name:literal: $kind:expr, $unset:expr $(, $field:ident = $value:expr)*;)*) => {
        /// Each parameter, as an index into a cell.
        pub mod param {
            use wmsweep_core::schema::Param;

            #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
            enum Index {
                $($constant,)*
            }

            $(#[doc = $help] pub const $constant: Param = Param::new(Index::$constant as usize);)*
        }

        /// Each parameter's declaration, at its index.
        pub static DECLARATIONS: LazyLock<[Declaration; [$($name),*].len()]> = LazyLock::new(|| [$(
            Declaration {
                unset: $unset,
                help: $help.trim_ascii(),
                $($field: $value,)*
                ..Declaration::new(param::$constant, $name, $kind)
            },
        )*]);
    };
}

parameters! {
    /// Seeds every random draw; cells of one seed see the same starts, noise and channel.
    SEED "seed": SEED, int(0), feeds = SCENARIO;
    /// The plant: a built-in one, or a [file](plants.md) whose path is relative to the grid.
    ENV "env": Kind::Word(Words { file: Some("a plant file that ends in .toml"), ..Words::new(&PLANTS) }), word("uav"), feeds = MODEL.and(SCENARIO);

    /// The kind of world model. A Gaussian one also predicts how unsure it is.
    MODEL "model": one_of::<ModelKind>(), word("mlp"), feeds = MODEL, decided_by = Some(param::WEIGHTS);
    /// A trained model to use instead of training one. `model`, `hidden` and `latent` are then the file's.
    WEIGHTS "weights": Kind::File("a safetensors file"), Unset::Absent;
    /// Whether to use `weights` whose one-step error is over twice that of holding. Otherwise their cells are `infeasible`.
    TRUST_WEIGHTS "trust_weights": Kind::Flag, Unset::Is(Value::Flag(false)), feeds = SCENARIO, used = LOADED;
    /// Seeds training and calibration data, initial weights and shuffling. Fix it to test one model under many seeds.
    MODEL_SEED "model_seed": SEED, Unset::Follows(param::SEED), feeds = MODEL.and(CALIBRATION), used = RECORDED;
    /// Units in each hidden layer.
    HIDDEN "hidden": WIDTH, int(128), feeds = MODEL, decided_by = Some(param::WEIGHTS);
    /// Size of the latent state.
    LATENT "latent": WIDTH, int(32), feeds = MODEL, decided_by = Some(param::WEIGHTS);
    /// The arithmetic of the trained model's products. "int16" is faster, on the `cpu` back end only; training stays f32.
    PRECISION "precision": one_of::<Precision>(), word("f32"), feeds = SCENARIO;
    /// What acts in the training and calibration episodes: the controller ("pd" is the drone's word for it), uniform random actions, or a PPO agent.
    BEHAVIOUR "behaviour": BEHAVIOUR, Unset::Absent,
        feeds = MODEL.and(CALIBRATION), used = RECORDED;
    /// Seeds the agent's training. Fix it to gather the data of many seeds with one agent.
    AGENT_SEED "agent_seed": SEED, Unset::Follows(param::MODEL_SEED), feeds = AGENT, used = WITH_AGENT;
    /// Steps that the agent learns from, rounded up to a multiple of 128.
    PPO_STEPS "ppo_steps": Kind::Int(0, 20_000_000), int(500_000), unit = "steps", feeds = AGENT, used = WITH_AGENT;
    /// The activation of the agent's hidden layers.
    ACTIVATION "activation": one_of::<Activation>(), word("relu"), feeds = AGENT, used = WITH_AGENT;
    /// Episodes of data, those for validation included.
    TRAIN_EPISODES "train_episodes": EPISODES, int(120), feeds = MODEL, used = TRAINED;
    /// Greatest length of an episode of data, or of the `policy` study.
    EPISODE_STEPS "episode_steps": steps(1), int(700), unit = "steps", feeds = MODEL, used = TRAINED;
    /// Share of `train_episodes` that validates instead of training.
    VAL_FRACTION "val_fraction": number("from 0 to below 1", 0.0, 1f64.next_down()), real(0.1),
        feeds = MODEL, used = TRAINED;
    /// Train on exactly this many transitions, from as many episodes as it takes.
    TRAIN_TRANSITIONS "train_transitions": count(1), Unset::Absent, feeds = MODEL, used = TRAINED;
    /// Passes over the training data; 0 leaves the model untrained.
    EPOCHS "epochs": count(0), int(150), feeds = MODEL, used = TRAINED;
    /// Transitions in an update.
    BATCH "batch": count(1), int(256), feeds = MODEL, used = TRAINED;
    /// Adam's learning rate.
    LR "lr": NOT_NEGATIVE, real(0.001), feeds = MODEL, used = TRAINED;
    /// Whether the learning rate falls to zero along half a cosine, or stays.
    LR_SCHEDULE "lr_schedule": one_of::<Schedule>(), word("cosine"), feeds = MODEL, used = TRAINED;
    /// L2 penalty on the weights.
    WEIGHT_DECAY "weight_decay": NOT_NEGATIVE, real(0.0), feeds = MODEL, used = TRAINED;
    /// Greatest norm of a gradient.
    GRAD_CLIP "grad_clip": POSITIVE, real(5.0), feeds = MODEL, used = TRAINED;

    /// What acts in the held-out episodes, which give `obs_var`, the quantiser's range and the windows, and in those that `tracking` replays.
    HELDOUT_BEHAVIOUR "heldout_behaviour": BEHAVIOUR, Unset::Follows(param::BEHAVIOUR), feeds = SCENARIO;
    /// Held-out episodes.
    HELDOUT_EPISODES "heldout_episodes": EPISODES, int(40), feeds = SCENARIO;
    /// Steps with full information before the link, or a window, starts.
    WARMUP_STEPS "warmup_steps": steps(0), int(100), unit = "steps", feeds = SCENARIO;
    /// Steps over the link before scoring starts; long bursts and delays need some.
    LINK_WARMUP_STEPS "link_warmup_steps": steps(0), int(0), unit = "steps", feeds = SCENARIO;
    /// Steps that are scored, and that a held-out episode has after its warm-up.
    STEPS "steps": steps(1), int(300), unit = "steps", feeds = SCENARIO;
    /// Episodes in a cell.
    EPISODES "episodes": EPISODES, int(100);
    /// Whether to forecast the error too, from the law of the age and the estimator's error curve.
    FORECAST "forecast": Kind::Flag, Unset::Is(Value::Flag(false));
    /// Stretches of held-out episodes that an estimator is rolled out along.
    WINDOWS "windows": EPISODES, int(2048), feeds = SCENARIO, used = ROLLED_OUT;
    /// Their length.
    MAX_HORIZON "max_horizon": steps(1), Unset::AtMost(190, param::STEPS), unit = "steps", feeds = SCENARIO, used = ROLLED_OUT;

    /// Mean share of packets that the channel loses.
    PER "per": PROBABILITY, real(0.0), alias = Some("PER");
    /// Mean length of a run of losses, in ticks of `channel_clock`; "iid" (0) is independent loss.
    BURST_LEN "burst_len": BURST_LEN, real(0.0), alias = Some("L"),
        alternative = Some(param::BURST_FACTOR), used = WITHOUT_FACTOR;
    /// Burst length as a multiple of that of independent loss: `burst_len` = `burst_factor` / (1 − `per`).
    BURST_FACTOR "burst_factor": POSITIVE, Unset::Absent;
    /// Whether the channel moves once an attempt or once a step. On "attempt" a longer `period` has longer bursts, and retrying uses a burst up.
    CHANNEL_CLOCK "channel_clock": one_of::<Clock>(), word("attempt");
    /// Signal-to-noise ratio per symbol of square QAM, from which `phy_per` follows.
    SNR_DB "snr_db": number("from -200 to 200", -200.0, 200.0), Unset::Absent, unit = "dB",
        alternative = Some(param::PHY_PER);
    /// Share of packets lost at the physical layer, independently, while the channel is good.
    PHY_PER "phy_per": PROBABILITY, real(0.0),
        alternative = Some(param::SNR_DB), used = WITHOUT_SNR;
    /// Bits for each component of a packet; 32 is unquantised.
    BITS "bits": Kind::Int(1, 32), int(32), alias = Some("b"), unit = "bits", feeds = CURVE;
    /// Steps from sending a packet to its landing.
    DELAY "delay": steps(0), int(0), unit = "steps";
    /// Whether the receiver advances a late packet through its estimator, or adopts it as it is.
    DELAY_MODE "delay_mode": one_of::<DelayMode>(), word("forward");

    /// When the sender attempts.
    POLICY "policy": one_of::<PolicyKind>(), word("periodic");
    /// Steps between attempts; under `random`, their mean.
    PERIOD "period": steps(1), int(1), alias = Some("T"), unit = "steps", used = TIMETABLE;
    /// Attempts fall on the steps t with t mod `period` = `phase`.
    PHASE "phase": steps(0), int(0), unit = "steps", used = PERIODIC;
    /// Each attempt is moved by up to so many steps either way.
    JITTER "jitter": steps(0), int(0), unit = "steps", used = PERIODIC;
    /// Which of the seed's random timetables.
    DRAW "draw": count(0), int(0), used = TIMETABLE;
    /// The sender attempts once the age has reached this.
    AGE_THRESHOLD "age_threshold": steps(0), int(4), unit = "steps", used = BY_AGE;
    /// The sender attempts once U has reached its median at this age.
    NOMINAL_AGE "nominal_age": Kind::Int(1, 32), int(4), unit = "steps", used = BY_UNCERTAINTY;
    /// The trigger fires above this quantile of its standardised signal: at 0 always, at 1 never.
    QUANTILE "quantile": PROBABILITY, real(0.8), used = BY_QUANTILE;
    /// The trigger fires once the conformal bound on the NMSE has reached this: at 0 always.
    TOLERANCE "tolerance": NOT_NEGATIVE, real(0.1), used = CONFORMAL;
    /// Share of errors that may lie above the conformal bound.
    ALPHA "alpha": number("above 0 and below 1", 0f64.next_up(), 1f64.next_down()), real(0.1), used = CONFORMAL;
    /// Whether the trigger's error is taken over all components, or those of the position.
    ERROR_TARGET "error_target": one_of::<ErrorTarget>(), word("all"), used = BY_ERROR;
    /// Steps from a packet's landing time until the sender knows the outcome.
    ACK_DELAY "ack_delay": steps(0), int(0), unit = "steps", used = FEEDBACK;
    /// Share of successes that go unacknowledged, and are sent again.
    ACK_PER "ack_per": PROBABILITY, real(0.0), used = FEEDBACK;
    /// `tail_mass` is the chance of an age above this.
    TAIL_AGE "tail_age": Kind::Int(0, 10_000), int(40), unit = "steps";

    /// What fills a step with no packet: the world model, the last estimate, or the noise-free plant.
    ESTIMATOR "estimator": one_of::<Estimator>(), word("model"), feeds = CURVE;
    /// The model decodes and encodes again every so many steps: 1 as the receiver does, and 0 never.
    REENCODE_EVERY "reencode_every": steps(0), int(1), unit = "steps", feeds = CURVE;
    /// The margin ε of the safe horizon.
    EPSILON "epsilon": PROBABILITY, real(0.05);
    /// The NMSE above which an estimate counts as wrong.
    THRESHOLD "threshold": POSITIVE, real(0.05);
}

/// In version 0.1.0 the channel moved once an attempt by default, with bursts too.
pub const STEP_CLOCK_WITH_BURSTS: Revision = Revision {
    param: param::CHANNEL_CLOCK,
    word: "step",
    triggers: &[(param::BURST_FACTOR, Value::Null), (param::BURST_LEN, Value::Real(0.0))],
    when: "with bursts",
};

const PLANTS: [&str; BUILT_IN_PLANTS.len()] = {
    let mut names = [""; BUILT_IN_PLANTS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = BUILT_IN_PLANTS[index].0;
        index += 1;
    }
    names
};

const SEED: Kind = Kind::Int(0, i64::MAX);
const EPISODES: Kind = Kind::Int(1, 10_000_000);
const WIDTH: Kind = Kind::Int(1, Shape::MAX_WIDTH as i64);
const BEHAVIOUR: Kind =
    Kind::Word(Words { synonyms: &[("controller", "pd")], plain: BehaviourKind::WORDS, file: None, paths: Vec::new() });
const PROBABILITY: Kind = number("from 0 to 1", 0.0, 1.0);
// The plant and the networks compute in f32, where larger numbers soon overflow.
const NOT_NEGATIVE: Kind = number("from 0 to 1e12", 0.0, 1e12);
const POSITIVE: Kind = number("from 1e-12 to 1e12", 1e-12, 1e12);
const BURST_LEN: Kind =
    Kind::Real { range: "from 1 to 1e12, or \"iid\" (also written 0)", min: 1.0, max: 1e12, words: &[("iid", 0.0)] };

const fn one_of<T: Choice>() -> Kind {
    Kind::Word(Words::new(T::WORDS))
}

const fn number(range: &'static str, min: f64, max: f64) -> Kind {
    Kind::Real { range, min, max, words: &[] }
}

const fn count(min: i64) -> Kind {
    Kind::Int(min, 1_000_000_000)
}

const fn steps(min: i64) -> Kind {
    Kind::Int(min, MAX_STEPS as i64)
}

const fn int(value: i64) -> Unset {
    Unset::Is(Value::Int(value))
}

const fn real(value: f64) -> Unset {
    Unset::Is(Value::Real(value))
}

const fn word(value: &'static str) -> Unset {
    Unset::Is(Value::Word(value))
}
