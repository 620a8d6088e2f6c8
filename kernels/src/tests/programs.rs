//! Random programs on every back end, against a plain evaluation of their nodes, one lane and one step at a time.

use std::sync::Mutex;

use super::on_every_back_end;
use crate::backend::{EpisodeSet, Job, Threads};
use crate::math::lane::Lane;
use crate::math::random::{Purpose, Stream};
use crate::model::Pass;
use crate::program::{
    Binary, Builder, Condition, Input, Last, Node, Parameters, Program, Record, State, Sum, Unary, Value,
};
use crate::{Engine, Env, Model, ModelKind, Shape, Stop};

on_every_back_end!(random_programs_give_the_bits_of_their_definition, a_call_may_read_the_outputs_of_the_one_before);

const STEPS: usize = 37;
const UNRECORDED_STEPS: usize = 2;

/// Seeded choices.
pub(super) struct Dice(u32, u32);

impl Dice {
    pub fn new(seed: u32) -> Self {
        Self(seed, 0)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.1 += 1;
        Stream { seed: 1, purpose: Purpose::Shuffle }.index(self.0, self.1, bound)
    }

    /// A multiple of 1/64 within ±2.
    pub fn number(&mut self) -> f32 {
        self.below(257) as f32 / 64.0 - 2.0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// Its states feed each other, and its operations are those that every back end rounds alike.
fn random_program(dice: &mut Dice, parameters: &mut Parameters<Vec<f32>>) -> Program {
    let builder = Builder::default();
    let mut numbers: Vec<Value> =
        vec![builder.literal(0.0), builder.literal(dice.number()), builder.input(Input::Constant(0))];
    numbers.extend(builder.inputs(Input::Start, 0..2));
    numbers.push(parameters.number(&builder, |job| job[0]));
    let states: Vec<_> = (0..4).map(|_| builder.state(dice.pick(&numbers))).collect();
    let flag = builder.state(numbers[3].lt(numbers[4]));
    numbers.extend(states.iter().map(|state| state.value));
    numbers.extend([builder.input(Input::Feed(0)), parameters.look_up(builder.step(), Vec::clone)]);
    numbers.push(builder.uniform(Purpose::Channel, builder.step(), 3)[dice.below(4)]);
    let mut conditions: Vec<Condition> = vec![flag.value];
    for _ in 0..40 {
        let [a, b, c] = [(); 3].map(|()| dice.pick(&numbers));
        let [p, q] = [(); 2].map(|()| dice.pick(&conditions));
        match dice.below(15) {
            0 => numbers.push(a + b),
            1 => numbers.push(a - b),
            2 => numbers.push((a * b).clip(4.0)),
            3 => numbers.push((a * b + c).clip(4.0)),
            4 => numbers.push(c - a * dice.number()),
            5 => numbers.push(a.min(b).apply(Unary::Floor)),
            6 => numbers.push(a.max(b).abs()),
            7 => numbers.push(Value::select(p, a, b)),
            8 => numbers.push(builder.delayed(a, dice.below(4))),
            9 => numbers.push(parameters.look_up(a.abs().apply(Unary::Floor), Vec::clone)),
            10 => conditions.push(a.lt(b)),
            11 => conditions.push(a.le(b)),
            12 => conditions.push(p & !q),
            13 => conditions.push(!p | q),
            _ => conditions.push(builder.delayed(p, 2)),
        }
    }
    for state in &states {
        let next = if dice.below(3) == 0 { dice.pick(&states).value } else { dice.pick(&numbers).clip(3.0) };
        state.set(next);
        builder.last(state);
    }
    flag.set(dice.pick(&conditions));
    builder.last(&flag);
    for _ in 0..3 {
        builder.sum(dice.pick(&numbers).masked(dice.pick(&conditions)));
        builder.record(dice.pick(&numbers));
    }
    builder.finish()
}

/// One episode's sums, last values and records, in this order.
fn evaluate(job: &Job, episode: usize) -> Vec<f64> {
    let Job { program, set, arguments, .. } = job;
    let mut history: Vec<Vec<f32>> = Vec::new();
    for step in 0..=STEPS {
        let mut values: Vec<f32> = Vec::new();
        for &node in &program.nodes {
            let value = |id: crate::program::NodeId| values[id.index()];
            values.push(match node {
                Node::Literal(bits) => f32::from_bits(bits),
                Node::Truth(holds) => holds.into(),
                Node::Input(Input::Constant(index)) => set.constants[index],
                Node::Input(Input::Start(index)) => set.starts[index][episode],
                Node::Input(Input::Feed(index)) => {
                    set.feeds[index][step.saturating_sub(1) * set.numbers.len() + episode]
                }
                Node::Input(Input::Parameter(index)) => arguments.numbers[index],
                Node::Step => step as f32,
                Node::State(_) if step == 0 => 0.0,
                Node::State(index) if step == 1 => history[0][program.states[index].initial.index()],
                Node::State(index) => history[step - 1][program.states[index].next.index()],
                Node::Unary(Unary::Not, a) => 1.0 - value(a),
                Node::Unary(Unary::Abs, a) => value(a).abs(),
                Node::Unary(Unary::Floor, a) => value(a).floor(),
                Node::Binary(Binary::Add, a, b) => value(a) + value(b),
                Node::Binary(Binary::Sub, a, b) => value(a) - value(b),
                Node::Binary(Binary::Mul, a, b) => value(a) * value(b),
                Node::Binary(Binary::Min | Binary::And, a, b) => value(a).min(value(b)),
                Node::Binary(Binary::Max | Binary::Or, a, b) => value(a).max(value(b)),
                Node::Binary(Binary::Lt, a, b) => (value(a) < value(b)).into(),
                Node::Binary(Binary::Le, a, b) => (value(a) <= value(b)).into(),
                Node::Select(mask, yes, no) => value(if value(mask) == 1.0 { yes } else { no }),
                Node::LookUp { table, index } => {
                    let table = &arguments.tables[table];
                    table[(value(index) as usize).min(table.len() - 1)]
                }
                Node::Delayed { value, steps } if step > steps => history[step - steps][value.index()],
                Node::Delayed { .. } | Node::Uniform { .. } => 0.0,
                Node::Output(_, place) => {
                    let stream = Stream { seed: set.seed, purpose: Purpose::Channel };
                    stream.uniform(pulp::Scalar, set.numbers[episode], step as u32, 3)[place].1
                }
                other => panic!("{other:?} is not among the random operations"),
            });
        }
        history.push(values);
    }
    let series = |id: &crate::program::NodeId| {
        history[1..].iter().map(|values| f64::from(values[id.index()])).collect::<Vec<_>>()
    };
    let sums = program.sums.iter().map(|sum| series(sum).iter().sum());
    let lasts = program.lasts.iter().map(|&state| series(&program.states[state].next)[STEPS - 1]);
    sums.chain(lasts)
        .chain(program.records.iter().flat_map(|record| series(record).split_off(UNRECORDED_STEPS)))
        .collect()
}

fn a_call_may_read_the_outputs_of_the_one_before(engine: &Engine) {
    let model = Model::initial(Shape::new(&Env::built_in("pendulum"), ModelKind::Mlp, 8, 3), 1);
    let set = EpisodeSet { numbers: vec![0], networks: vec![model.network(Pass::Encode)], ..EpisodeSet::default() };
    let after = |calls_per_step: usize, steps: usize| {
        let builder = Builder::default();
        let states = builder.states(&[builder.literal(5.0); 3]);
        let call = |inputs: Vec<_>, _| builder.call(Pass::Encode.name(), builder.truth(true), &inputs, 3);
        let outputs = (0..calls_per_step).fold(State::values(&states), call);
        State::set_all(&states, &outputs);
        let last = builder.last(&states[0]);
        let results = engine.device.collect(Job::new(&builder.finish(), &set, steps), Threads::Caller, Stop::never());
        results.unwrap()[0].last(last, 0)
    };
    assert_eq!(after(2, 1), after(1, 2));
    assert_ne!(after(2, 1), after(1, 1));
}

fn random_programs_give_the_bits_of_their_definition(engine: &Engine) {
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let mut parameters = Parameters::default();
        let program = random_program(&mut dice, &mut parameters);
        let mut numbers = |count: usize| (0..count).map(|_| dice.number()).collect::<Vec<_>>();
        let set = EpisodeSet {
            seed: seed.into(),
            numbers: (0..70).map(|episode| 3 * episode).collect(),
            constants: numbers(1),
            starts: vec![numbers(70), numbers(70)],
            feeds: vec![numbers(70 * STEPS)],
            ..EpisodeSet::default()
        };
        // One job runs as it is, and several are split into what they share and what they do not.
        let sizes: &[usize] = if seed % 2 == 0 { &[70] } else { &[70, 5, 33] };
        let job = |&episodes: &usize| Job {
            episodes,
            arguments: parameters.arguments(&numbers(3 + episodes % 7)),
            unrecorded_steps: UNRECORDED_STEPS,
            ..Job::new(&program, &set, STEPS)
        };
        let jobs: Vec<Job> = sizes.iter().map(job).collect();
        let seen = Mutex::new(0);
        let check = |job: usize, results: crate::backend::Results| {
            for (lane, episode) in results.episodes.clone().enumerate() {
                let sums = (0..program.sums.len()).map(|sum| results.sum(Sum(sum), lane));
                let lasts = (0..program.lasts.len()).map(|last| results.last(Last(last), lane));
                let steps = (0..program.records.len())
                    .flat_map(|record| (0..STEPS - UNRECORDED_STEPS).map(move |step| (record, step)));
                let records = steps.map(|(record, step)| results.row(Record(record), step)[lane]);
                let found: Vec<f64> = sums.chain(lasts.chain(records).map(f64::from)).collect();
                assert_eq!(found, evaluate(&jobs[job], episode), "program {seed}, job {job}, episode {episode}");
                *seen.lock().unwrap() += 1;
            }
        };
        engine.device.run(&jobs, Threads::Pool, Stop::never(), &check).unwrap();
        assert_eq!(seen.into_inner().unwrap(), sizes.iter().sum::<usize>());
    }
}
