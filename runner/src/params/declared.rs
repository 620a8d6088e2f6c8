//! The list of parameters. Its order is the order of columns and of rows: the last parameter varies fastest.
//!
//! A value at its default is left out of identities, so that a parameter can be added without orphaning stored work.
//! A default must therefore never change.

use wmsweep_kernels::{MAX_STEPS, Shape};

use super::Stage::{Model, Scenario};
use super::{Alternative, Cell, Condition, Declaration, Kind, Stage, Unset, Value};

macro_rules! parameters {
    ($(#[doc = $help:literal] $variant:ident $name:literal: $kind:expr, $unset:expr $(, $field:ident = $value:expr)*;)*) => {
        /// A parameter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Param {
            $(#[doc = $help] $variant,)*
        }

        impl Param {
            /// Every parameter, in declared order.
            pub const ALL: [Param; [$($name),*].len()] = [$(Param::$variant),*];
        }

        pub(super) static DECLARATIONS: [Declaration; Param::ALL.len()] = [
            $(Declaration { name: $name, kind: $kind, unset: $unset, help: $help.trim_ascii(), $($field: $value,)* ..PLAIN },)*
        ];
    };
}

parameters! {
    /// Seeds every random draw; cells of one seed see the same starts, wind and channel.
    Seed "seed": SEED, int(0), feeds = &[Scenario];
    /// The plant.
    Env "env": Kind::Word(&["uav"]), word("uav"), feeds = BOTH;
    /// Standard deviation of the velocity noise in still air, per step.
    NoiseStd "noise_std": NOT_NEGATIVE, real(0.15), unit = "m/s", feeds = &[Scenario];
    /// Gust strength: in the worst place the noise is 1 + `wind_amp` times that of still air.
    WindAmp "wind_amp": NOT_NEGATIVE, real(0.0), feeds = &[Scenario];
    /// Wavelength of the gust pattern.
    WindPeriod "wind_period": POSITIVE, real(12.0), unit = "m", feeds = BOTH;
    /// Natural frequency of the controller.
    OmegaN "omega_n": NOT_NEGATIVE, real(2.5), unit = "rad/s", feeds = BOTH;
    /// Damping ratio of the controller.
    Zeta "zeta": NOT_NEGATIVE, real(1.0), feeds = BOTH;

    /// The kind of world model.
    Model "model": Kind::Word(&["mlp"]), word("mlp"), feeds = &[Model];
    /// A trained model to use instead of training one. `hidden` and `latent` are then the file's.
    Weights "weights": Kind::File, Unset::Absent;
    /// Seeds training data, initial weights and shuffling. Fix it to fly one model under many seeds.
    ModelSeed "model_seed": SEED, Unset::Follows(Param::Seed), feeds = &[Model], used = TRAINED;
    /// Units in each hidden layer.
    Hidden "hidden": WIDTH, int(128), feeds = &[Model];
    /// Size of the latent state.
    Latent "latent": WIDTH, int(32), feeds = &[Model];
    /// What flies the training episodes: the controller, or uniform random actions.
    Behaviour "behaviour": BEHAVIOUR, word("pd"), feeds = &[Model], used = TRAINED;
    /// `noise_std` in the training episodes.
    TrainNoiseStd "train_noise_std": NOT_NEGATIVE, Unset::Follows(Param::NoiseStd),
        unit = "m/s", feeds = &[Model], used = TRAINED;
    /// `wind_amp` in the training episodes.
    TrainWindAmp "train_wind_amp": NOT_NEGATIVE, Unset::Follows(Param::WindAmp), feeds = &[Model], used = TRAINED;
    /// Episodes of data, those for validation included.
    TrainEpisodes "train_episodes": EPISODES, int(120), feeds = &[Model], used = TRAINED;
    /// Greatest length of an episode of data.
    EpisodeSteps "episode_steps": steps(1), int(700), unit = "steps", feeds = &[Model], used = TRAINED;
    /// Share of `train_episodes` that validates instead of training.
    ValFraction "val_fraction": number("from 0 to below 1", |x| (0.0..1.0).contains(&x)), real(0.1),
        feeds = &[Model], used = TRAINED;
    /// Train on exactly this many transitions, from as many episodes as it takes.
    TrainTransitions "train_transitions": count(1), Unset::Absent, feeds = &[Model], used = TRAINED;
    /// Passes over the training data; 0 leaves the model untrained.
    Epochs "epochs": count(0), int(150), feeds = &[Model], used = TRAINED;
    /// Transitions in an update.
    Batch "batch": count(1), int(256), feeds = &[Model], used = TRAINED;
    /// Adam's learning rate.
    Lr "lr": NOT_NEGATIVE, real(0.001), feeds = &[Model], used = TRAINED;
    /// Whether the learning rate falls to zero along half a cosine, or stays.
    LrSchedule "lr_schedule": Kind::Word(&["cosine", "constant"]), word("cosine"), feeds = &[Model], used = TRAINED;
    /// L2 penalty on the weights.
    WeightDecay "weight_decay": NOT_NEGATIVE, real(0.0), feeds = &[Model], used = TRAINED;
    /// Greatest norm of a gradient.
    GradClip "grad_clip": POSITIVE, real(5.0), feeds = &[Model], used = TRAINED;

    /// What flies the held-out episodes, which give `obs_var` and the quantiser's range.
    HeldoutBehaviour "heldout_behaviour": BEHAVIOUR, Unset::Follows(Param::Behaviour), feeds = &[Scenario];
    /// Held-out episodes.
    HeldoutEpisodes "heldout_episodes": EPISODES, int(40), feeds = &[Scenario];
    /// Steps flown with full information before the link starts.
    WarmupSteps "warmup_steps": steps(0), int(400), unit = "steps", feeds = &[Scenario];
    /// Steps flown over the link before scoring starts; long bursts need some.
    LinkWarmupSteps "link_warmup_steps": steps(0), int(0), unit = "steps", feeds = &[Scenario];
    /// Steps that are scored.
    Steps "steps": steps(1), int(300), unit = "steps", feeds = &[Scenario];
    /// Episodes in a cell.
    Episodes "episodes": EPISODES, int(100);

    /// Mean share of packets that the channel loses.
    Per "per": PROBABILITY, real(0.0), alias = Some("PER");
    /// Mean length of a run of losses, in ticks of `channel_clock`; "iid" (0) is independent loss.
    BurstLen "burst_len": BURST_LEN, real(0.0), alias = Some("L"),
        alternative = Some(Alternative { given: Param::BurstFactor, solve: burst_len_from_factor }),
        used = Some(Condition { text: "without `burst_factor`", holds: |cell| !cell.has(Param::BurstFactor) });
    /// Burst length as a multiple of that of independent loss: `burst_len` = `burst_factor` / (1 − `per`).
    BurstFactor "burst_factor": POSITIVE, Unset::Absent;
    /// Whether the channel moves once an attempt or once a step.
    ChannelClock "channel_clock": Kind::Word(&["attempt", "step"]), word("attempt");
    /// Share of packets lost at the physical layer, independently, while the channel is good.
    PhyPer "phy_per": PROBABILITY, real(0.0);
    /// Bits for each component of a packet; 32 is unquantised.
    Bits "bits": Kind::Int(1, 32), int(32), alias = Some("b"), unit = "bits";
    /// When the sender attempts.
    Policy "policy": Kind::Word(&["periodic"]), word("periodic");
    /// Steps between attempts.
    Period "period": steps(1), int(1), alias = Some("T"), unit = "steps";
    /// What fills a step with no packet: the world model, the last estimate, or the noise-free plant.
    Estimator "estimator": Kind::Word(&["model", "hold", "physics"]), word("model");
}

const PLAIN: Declaration = Declaration {
    name: "",
    alias: None,
    kind: Kind::File,
    unset: Unset::Absent,
    unit: "",
    feeds: &[],
    used: None,
    alternative: None,
    help: "",
};

const BOTH: &[Stage] = &[Model, Scenario];
const TRAINED: Option<Condition> =
    Some(Condition { text: "without `weights`", holds: |cell| !cell.has(Param::Weights) });

const SEED: Kind = Kind::Int(0, i64::MAX);
const EPISODES: Kind = Kind::Int(1, 10_000_000);
const WIDTH: Kind = Kind::Int(1, Shape::MAX_WIDTH as i64);
const BEHAVIOUR: Kind = Kind::Word(&["pd", "random"]);
const PROBABILITY: Kind = number("from 0 to 1", |x| (0.0..=1.0).contains(&x));
// The plant and the networks compute in f32, where larger numbers soon overflow.
const NOT_NEGATIVE: Kind = number("from 0 to 1e12", |x| (0.0..=1e12).contains(&x));
const POSITIVE: Kind = number("from 1e-12 to 1e12", |x| (1e-12..=1e12).contains(&x));
const BURST_LEN: Kind = Kind::Real {
    range: "from 1 to 1e12, or \"iid\" (also written 0)",
    admits: |x| x == 0.0 || (1.0..=1e12).contains(&x),
    words: &[("iid", 0.0)],
};

const fn number(range: &'static str, admits: fn(f64) -> bool) -> Kind {
    Kind::Real { range, admits, words: &[] }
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

/// Null at `per` = 1, where the burst never ends.
fn burst_len_from_factor(cell: &Cell) -> Value {
    let length = cell.real(Param::BurstFactor) / (1.0 - cell.real(Param::Per));
    if length.is_finite() { Value::Real(length) } else { Value::Null }
}
