//! The list of parameters. Its order is the order of columns and of rows: the last parameter varies fastest.
//!
//! A value at its default is left out of identities, so that a parameter can be added without orphaning stored work.
//! The value that is left out must therefore never change.

use wmsweep_kernels::{BUILT_IN_PLANTS, MAX_STEPS, Shape};

use super::Stage::{Agent, Calibration, Curve, Model, Scenario};
use super::conditions::*;
use super::{Alternative, Declaration, Kind, Unset, Value, solved};

/// The plant's own default for a number of episodes or steps.
macro_rules! by_plant {
    ($field:ident, $otherwise:literal) => {
        Unset::ByPlant(|plant| Value::Int(plant.count(stringify!($field), $otherwise)))
    };
}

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
    Env "env": Kind::Word(&PLANTS), word("uav"), feeds = &[Model, Scenario];
    /// Standard deviation of the noise on the velocity in a step: in m/s in the drone's still air, in rad/s for the pendulum.
    NoiseStd "noise_std": NOT_NEGATIVE, Unset::ByPlant(|plant| Value::Real(plant.parameter("noise_std").unwrap_or(0.0))),
        feeds = &[Scenario], used = NOISY;
    /// Gust strength: in the worst place the noise is 1 + `wind_amp` times that of still air.
    WindAmp "wind_amp": NOT_NEGATIVE, real(0.0), feeds = &[Scenario], used = GUSTY;
    /// Wavelength of the gust pattern.
    WindPeriod "wind_period": POSITIVE, real(12.0), unit = "m", feeds = &[Model, Scenario], used = GUSTY;
    /// Natural frequency of the controller.
    OmegaN "omega_n": NOT_NEGATIVE, real(2.5), unit = "rad/s", feeds = &[Model, Scenario], used = TUNED;
    /// Damping ratio of the controller.
    Zeta "zeta": NOT_NEGATIVE, real(1.0), feeds = &[Model, Scenario], used = TUNED;

    /// The kind of world model. A Gaussian one also predicts how unsure it is.
    Model "model": Kind::Word(&["mlp", "gaussian"]), word("mlp"), feeds = &[Model];
    /// A trained model to use instead of training one. `model`, `hidden` and `latent` are then the file's.
    Weights "weights": Kind::File, Unset::Absent;
    /// Whether to use `weights` whose one-step error is over twice that of holding. Otherwise their cells are `infeasible`.
    TrustWeights "trust_weights": Kind::Flag, Unset::Is(Value::Flag(false)), feeds = &[Scenario], used = LOADED;
    /// Seeds training and calibration data, initial weights and shuffling. Fix it to fly one model under many seeds.
    ModelSeed "model_seed": SEED, Unset::Follows(Param::Seed), feeds = &[Model, Calibration], used = RECORDED;
    /// Units in each hidden layer.
    Hidden "hidden": WIDTH, int(128), feeds = &[Model];
    /// Size of the latent state.
    Latent "latent": WIDTH, int(32), feeds = &[Model];
    /// The arithmetic of the trained model's products. "int16" is faster, on the `cpu` back end only; training stays f32.
    Precision "precision": Kind::Word(&["f32", "int16"]), word("f32"), feeds = &[Scenario];
    /// What acts in the training and calibration episodes: the controller, uniform random actions, or a PPO agent.
    Behaviour "behaviour": BEHAVIOUR, Unset::ByPlant(|plant| Value::Word(if plant.controlled { "pd" } else { "random" })),
        feeds = &[Model, Calibration], used = RECORDED;
    /// Seeds the agent's training. Fix it to gather the data of many seeds with one agent.
    AgentSeed "agent_seed": SEED, Unset::Follows(Param::ModelSeed), feeds = &[Agent], used = WITH_AGENT;
    /// Steps that the agent learns from, rounded up to a multiple of 128.
    PpoSteps "ppo_steps": Kind::Int(0, 20_000_000), int(500_000), unit = "steps", feeds = &[Agent], used = WITH_AGENT;
    /// The activation of the agent's hidden layers.
    Activation "activation": Kind::Word(&["relu", "tanh"]), word("relu"), feeds = &[Agent], used = WITH_AGENT;
    /// `noise_std` in the training and calibration episodes.
    TrainNoiseStd "train_noise_std": NOT_NEGATIVE, Unset::Follows(Param::NoiseStd),
        feeds = &[Model, Calibration], used = RECORDED_NOISY;
    /// `wind_amp` in the training and calibration episodes.
    TrainWindAmp "train_wind_amp": NOT_NEGATIVE, Unset::Follows(Param::WindAmp),
        feeds = &[Model, Calibration], used = RECORDED_GUSTY;
    /// Episodes of data, those for validation included.
    TrainEpisodes "train_episodes": EPISODES, by_plant!(train_episodes, 120), feeds = &[Model], used = TRAINED;
    /// Greatest length of an episode of data, or of the `policy` study.
    EpisodeSteps "episode_steps": steps(1), by_plant!(episode_steps, 700), unit = "steps", feeds = &[Model], used = TRAINED;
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

    /// What acts in the held-out episodes, which give `obs_var`, the quantiser's range and the windows, and in those that `tracking` replays.
    HeldoutBehaviour "heldout_behaviour": BEHAVIOUR, Unset::Follows(Param::Behaviour), feeds = &[Scenario];
    /// Held-out episodes.
    HeldoutEpisodes "heldout_episodes": EPISODES, by_plant!(heldout_episodes, 40), feeds = &[Scenario];
    /// Steps flown with full information before the link, or a window, starts.
    WarmupSteps "warmup_steps": steps(0), by_plant!(warmup_steps, 100), unit = "steps", feeds = &[Scenario];
    /// Steps flown over the link before scoring starts; long bursts and delays need some.
    LinkWarmupSteps "link_warmup_steps": steps(0), int(0), unit = "steps", feeds = &[Scenario];
    /// Steps that are scored, and that a held-out episode has after its warm-up.
    Steps "steps": steps(1), by_plant!(steps, 300), unit = "steps", feeds = &[Scenario];
    /// Episodes in a cell.
    Episodes "episodes": EPISODES, int(100);
    /// Whether to forecast the error too, from the law of the age and the estimator's error curve.
    Forecast "forecast": Kind::Flag, Unset::Is(Value::Flag(false));
    /// Stretches of held-out episodes that an estimator is rolled out along.
    Windows "windows": EPISODES, int(2048), feeds = &[Scenario], used = ROLLED_OUT;
    /// Their length.
    MaxHorizon "max_horizon": steps(1), by_plant!(max_horizon, 190), unit = "steps", feeds = &[Scenario], used = ROLLED_OUT;

    /// Mean share of packets that the channel loses.
    Per "per": PROBABILITY, real(0.0), alias = Some("PER");
    /// Mean length of a run of losses, in ticks of `channel_clock`; "iid" (0) is independent loss.
    BurstLen "burst_len": BURST_LEN, real(0.0), alias = Some("L"),
        alternative = Some(Alternative { given: Param::BurstFactor, solve: solved::burst_len }), used = WITHOUT_FACTOR;
    /// Burst length as a multiple of that of independent loss: `burst_len` = `burst_factor` / (1 − `per`).
    BurstFactor "burst_factor": POSITIVE, Unset::Absent;
    /// Whether the channel moves once an attempt or once a step. On "attempt" a longer `period` has longer bursts, and retrying uses a burst up.
    ChannelClock "channel_clock": Kind::Word(&["attempt", "step"]),
        Unset::ByBursts { with: Value::Word("step"), without: Value::Word("attempt") };
    /// Signal-to-noise ratio per symbol of square QAM, from which `phy_per` follows.
    SnrDb "snr_db": number("from -200 to 200", |x| x.abs() <= 200.0), Unset::Absent, unit = "dB",
        alternative = Some(Alternative { given: Param::PhyPer, solve: solved::snr_db });
    /// Share of packets lost at the physical layer, independently, while the channel is good.
    PhyPer "phy_per": PROBABILITY, real(0.0),
        alternative = Some(Alternative { given: Param::SnrDb, solve: solved::phy_per }), used = WITHOUT_SNR;
    /// Bits for each component of a packet; 32 is unquantised.
    Bits "bits": Kind::Int(1, 32), int(32), alias = Some("b"), unit = "bits", feeds = &[Curve];
    /// Steps from sending a packet to its landing.
    Delay "delay": steps(0), int(0), unit = "steps";
    /// Whether the receiver advances a late packet through its estimator, or adopts it as it is.
    DelayMode "delay_mode": Kind::Word(&["forward", "naive"]), word("forward");

    /// When the sender attempts.
    Policy "policy": POLICY, word("periodic");
    /// Steps between attempts; under `random`, their mean.
    Period "period": steps(1), int(1), alias = Some("T"), unit = "steps", used = TIMETABLE;
    /// Attempts fall on the steps t with t mod `period` = `phase`.
    Phase "phase": steps(0), int(0), unit = "steps", used = PERIODIC;
    /// Each attempt is moved by up to so many steps either way.
    Jitter "jitter": steps(0), int(0), unit = "steps", used = PERIODIC;
    /// Which of the seed's random timetables.
    Draw "draw": count(0), int(0), used = TIMETABLE;
    /// The sender attempts once the age has reached this.
    AgeThreshold "age_threshold": steps(0), int(4), unit = "steps", used = BY_AGE;
    /// The sender attempts once U has reached its median at this age.
    NominalAge "nominal_age": Kind::Int(1, 32), int(4), unit = "steps", used = BY_UNCERTAINTY;
    /// The trigger fires above this quantile of its standardised signal: at 0 always, at 1 never.
    Quantile "quantile": PROBABILITY, real(0.8), used = BY_QUANTILE;
    /// The trigger fires once the conformal bound on the NMSE has reached this: at 0 always.
    Tolerance "tolerance": NOT_NEGATIVE, real(0.1), used = CONFORMAL;
    /// Share of errors that may lie above the conformal bound.
    Alpha "alpha": number("above 0 and below 1", |x| 0.0 < x && x < 1.0), real(0.1), used = CONFORMAL;
    /// Whether the trigger's error is taken over all components, or those of the position.
    ErrorTarget "error_target": Kind::Word(&["all", "position"]), word("all"), used = BY_ERROR;
    /// Steps from a packet's landing time until the sender knows the outcome.
    AckDelay "ack_delay": steps(0), int(0), unit = "steps", used = FEEDBACK;
    /// Share of successes that go unacknowledged, and are sent again.
    AckPer "ack_per": PROBABILITY, real(0.0), used = FEEDBACK;
    /// `tail_mass` is the chance of an age above this.
    TailAge "tail_age": Kind::Int(0, 10_000), int(40), unit = "steps";

    /// What fills a step with no packet: the world model, the last estimate, or the noise-free plant.
    Estimator "estimator": Kind::Word(&["model", "hold", "physics"]), word("model"), feeds = &[Curve];
    /// The model decodes and encodes again every so many steps: 1 as the receiver does, and 0 never.
    ReencodeEvery "reencode_every": steps(0), int(1), unit = "steps", feeds = &[Curve];
    /// The margin ε of the safe horizon.
    Epsilon "epsilon": PROBABILITY, real(0.05);
    /// The NMSE above which an estimate counts as wrong.
    Threshold "threshold": POSITIVE, real(0.05);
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

const PLANTS: [&str; 3] = [BUILT_IN_PLANTS[0].0, BUILT_IN_PLANTS[1].0, BUILT_IN_PLANTS[2].0];

const SEED: Kind = Kind::Int(0, i64::MAX);
const EPISODES: Kind = Kind::Int(1, 10_000_000);
const WIDTH: Kind = Kind::Int(1, Shape::MAX_WIDTH as i64);
const BEHAVIOUR: Kind = Kind::Word(&["pd", "random", "ppo"]);
const POLICY: Kind =
    Kind::Word(&["periodic", "random", "age", "uncertainty", "residual", "hybrid", "conformal", "oracle"]);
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
