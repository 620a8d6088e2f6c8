//! What a plant tells the rest of the program about itself.

/// What is known of a plant without its settings.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Its name in a grid.
    pub name: &'static str,
    /// The settings that it has.
    pub settings: &'static [Setting],
    /// What it is run with unless a grid says otherwise.
    pub defaults: Defaults,
    /// The names of an observation's components.
    pub observation: &'static [&'static str],
    /// The names of an action's components.
    pub action: &'static [&'static str],
    /// So many components, the first ones, are its position.
    pub position: usize,
    /// Whether it has a controller, and a distance by which that misses its task.
    pub controlled: bool,
    /// Whether its action is one of two, one-hot.
    pub discrete: bool,
    /// About how many steps it lasts under random actions, for estimates of cost.
    pub random_lifetime: f64,
}

/// A number that a grid can give to a plant. Each is the parameter of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the parameters' declarations say what they are")]
pub enum Setting {
    NoiseStd,
    WindAmp,
    WindPeriod,
    OmegaN,
    Zeta,
}

/// The defaults that differ between plants, each of the parameter of the same name. Identities leave a default out, so
/// none may ever change.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the parameters' declarations say what they are")]
pub struct Defaults {
    pub train_episodes: usize,
    pub episode_steps: usize,
    pub heldout_episodes: usize,
    pub warmup_steps: usize,
    pub steps: usize,
    pub max_horizon: usize,
    pub noise_std: f64,
}
