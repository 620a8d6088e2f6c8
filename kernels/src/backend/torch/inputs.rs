//! What a batch's program reads from outside itself, as tables on the device. Every draw is made on the host.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use tch::{Device, Kind, Tensor};

use super::device::upload;
use super::lanes::{Lanes, Piece};
use super::network::StackedNetwork;
use crate::Error;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, EpisodeSet, Job, Results, Stop, Threads};
use crate::network::{Network, TensorId};
use crate::program::{Builder, Input, Node, Program};

pub(super) struct Inputs<'a> {
    program: &'a Program,
    lanes: &'a Lanes<'a>,
    device: Device,
    /// For each lane: its piece, and its column among the distinct episodes.
    piece: Tensor,
    source: Tensor,
    /// By step, feed and column.
    feeds: Tensor,
    /// For each uniform node, each of its draws that is read, by position and column.
    draws: HashMap<usize, Vec<Tensor>>,
    /// Each by entry and piece.
    tables: Vec<Tensor>,
    /// Each with its outputs.
    networks: HashMap<&'static str, (StackedNetwork, Vec<TensorId>)>,
    /// For each delayed node, the values that are under way.
    delays: HashMap<usize, VecDeque<Tensor>>,
    /// The values of the states before the step.
    pub states: Vec<Tensor>,
    step: usize,
    /// The step's feeds, for each lane.
    fed: Vec<Tensor>,
}

/// The network that a set supplies under a name.
pub(super) fn network_of<'a>(set: &'a EpisodeSet, name: &str) -> (&'a Network, &'a [f32]) {
    let trained = set.networks.iter().find(|network| network.name == name);
    trained.map(|trained| (&trained.network, &*trained.parameters)).expect("a set has the networks that its jobs call")
}

impl<'a> Inputs<'a> {
    /// `shared` is the program whose records are the feeds, if the sets do not have those.
    pub fn new(
        host: Cpu,
        device: Device,
        program: &'a Program,
        shared: Option<&Program>,
        lanes: &'a Lanes,
        stop: Stop,
    ) -> Result<Self, Error> {
        let steps = lanes.pieces[0].job.steps;
        let feeds = match shared {
            Some(shared) => tabulate(host, device, shared, steps, lanes, stop)?,
            None => {
                let count = lanes.sources[0].feeds.len();
                let of_step = |step| {
                    (0..count).flat_map(move |feed| {
                        lanes
                            .sources
                            .iter()
                            .flat_map(move |set| &set.feeds[feed][step * set.numbers.len()..][..set.numbers.len()])
                    })
                };
                upload(
                    &(0..steps).flat_map(of_step).copied().collect::<Vec<_>>(),
                    &[steps, count, lanes.columns()],
                    device,
                )?
            }
        };
        let mut draws: HashMap<usize, Vec<Tensor>> = HashMap::new();
        for &node in &program.nodes {
            let Node::Output(source, place) = node else { continue };
            let Node::Uniform { purpose, block, .. } = program.nodes[source.index()] else { continue };
            let builder = Builder::default();
            builder.record(builder.uniform(purpose, builder.step() - 1.0, block)[place]);
            let tables = draws.entry(source.index()).or_insert_with(|| (0..4).map(|_| Tensor::new()).collect());
            tables[place] = tabulate(host, device, &builder.finish(), steps + 1, lanes, stop)?.f_squeeze_dim(1)?;
        }
        let table = |table: usize| {
            let entries: Vec<&[f32]> =
                lanes.pieces.iter().map(|piece| &piece.job.arguments.tables[table][..]).collect();
            let length = entries.iter().map(|entries| entries.len()).max().unwrap_or(0);
            let row = |index: usize| entries.iter().map(move |entries| entries[index.min(entries.len() - 1)]);
            upload(&(0..length).flat_map(row).collect::<Vec<_>>(), &[length, entries.len()], device)
        };
        let mut networks = HashMap::new();
        for call in &program.calls {
            if !networks.contains_key(call.network) {
                let (network, _) = network_of(lanes.panels[0], call.network);
                let parameters: Vec<&[f32]> = lanes.panels.iter().map(|set| network_of(set, call.network).1).collect();
                let parameters =
                    upload(&parameters.concat(), &[parameters.len(), network.layout.parameters()], device)?;
                networks.insert(call.network, (StackedNetwork::new(network, &parameters)?, network.outputs.clone()));
            }
        }
        Ok(Self {
            program,
            lanes,
            device,
            piece: upload(&lanes.piece, &[lanes.len()], device)?,
            source: upload(&lanes.source, &[lanes.len()], device)?,
            feeds,
            draws,
            tables: (0..lanes.pieces[0].job.arguments.tables.len()).map(table).collect::<Result<_, _>>()?,
            networks,
            delays: HashMap::new(),
            states: Vec::new(),
            step: 0,
            fed: Vec::new(),
        })
    }

    pub fn begin_step(&mut self, step: usize) -> Result<(), Error> {
        self.step = step;
        self.fed = self.feeds.f_get(step as i64 - 1)?.f_index_select(1, &self.source)?.f_unbind(0)?;
        Ok(())
    }

    /// Values side by side along `dimension`, each with an entry for every lane.
    pub fn stack(&self, values: &[&Tensor], dimension: i64) -> Result<Tensor, Error> {
        let full = values.iter().map(|value| value.f_expand([self.lanes.len() as i64], false));
        Ok(Tensor::f_stack(&full.collect::<Result<Vec<_>, _>>()?, dimension)?)
    }

    fn by_piece(&self, value: impl Fn(&Job) -> f32) -> Result<Tensor, Error> {
        let values: Vec<f32> = self.lanes.pieces.iter().map(|Piece { job, .. }| value(job)).collect();
        Ok(upload(&values, &[values.len()], self.device)?.f_index_select(0, &self.piece)?)
    }

    /// The results of the node at `index`.
    pub fn read(&mut self, index: usize, node: Node, operands: &[&Tensor]) -> Result<Vec<Tensor>, Error> {
        // Each lane's entry in the row of `table` that the operand names.
        let look_up = |table: &Tensor, column: &Tensor| {
            let size = table.size();
            let row = operands[0].f_to_kind(Kind::Int64)?.f_clamp(0, size[0] - 1)?;
            Ok::<_, Error>(table.f_take(&row.f_mul_scalar(size[1])?.f_add(column)?)?)
        };
        Ok(vec![match node {
            Node::Input(Input::Constant(constant)) => self.by_piece(|job| job.set.constants[constant])?,
            Node::Input(Input::Elapsed) => self.by_piece(|job| job.set.elapsed as f32)?,
            Node::Input(Input::Parameter(parameter)) => self.by_piece(|job| job.arguments.numbers[parameter])?,
            Node::Input(Input::Start(start)) => {
                let values: Vec<f32> = self.lanes.sources.iter().flat_map(|set| &set.starts[start]).copied().collect();
                upload(&values, &[values.len()], self.device)?.f_index_select(0, &self.source)?
            }
            Node::Input(Input::Feed(feed)) => self.fed[feed].shallow_clone(),
            Node::Step => Tensor::f_scalar_tensor(self.step as f64, (Kind::Float, self.device))?,
            Node::State(state) => self.states[state].shallow_clone(),
            Node::LookUp { table, .. } => look_up(&self.tables[table], &self.piece)?,
            Node::Uniform { .. } => {
                let draw =
                    |table: &Tensor| if table.defined() { look_up(table, &self.source) } else { Ok(Tensor::new()) };
                return self.draws[&index].iter().map(draw).collect();
            }
            Node::Delayed { steps, .. } => {
                let line = self.delays.entry(index).or_default();
                line.push_back(operands[0].shallow_clone());
                match line.len() > steps {
                    true => line.pop_front().expect("the line is not empty"),
                    false => operands[0].f_zeros_like()?,
                }
            }
            // Every lane goes through the network: choosing those that need it would be a wait for the host.
            Node::Call { index: call, .. } => {
                let rows = self.stack(&operands[1..], 1)?;
                let rows = rows.f_view([self.lanes.panels.len() as i64, -1, operands.len() as i64 - 1])?;
                let (network, outputs) =
                    self.networks.get_mut(self.program.calls[call].network).expect("it was stacked");
                let outputs: Vec<Tensor> = outputs.iter().copied().map(network.forward(&rows)?).collect();
                let columns = Tensor::f_cat(&outputs, 2)?.f_view([self.lanes.len() as i64, -1])?.f_transpose(0, 1)?;
                return Ok(columns.f_contiguous()?.f_unbind(0)?);
            }
            _ => unreachable!("{node:?} reads nothing outside the program"),
        }])
    }
}

/// Runs a program on the host for each distinct episode, and gives its records by step, record and column.
fn tabulate(
    host: Cpu,
    device: Device,
    program: &Program,
    steps: usize,
    lanes: &Lanes,
    stop: Stop,
) -> Result<Tensor, Error> {
    let records = program.records.len();
    let columns = lanes.columns();
    let first_columns: Vec<usize> =
        lanes.sources.iter().scan(0, |next, set| Some(std::mem::replace(next, *next + set.numbers.len()))).collect();
    let table = Mutex::new(vec![0.0; steps * records * columns]);
    let fill = |source: usize, results: Results| {
        let mut table = table.lock().expect("no panic while it is held");
        let first = first_columns[source] + results.episodes.start;
        for (record, values) in results.records.iter().enumerate() {
            for (step, values) in values.chunks(results.lanes()).enumerate() {
                table[(step * records + record) * columns + first..][..values.len()].copy_from_slice(values);
            }
        }
    };
    let jobs: Vec<Job> = lanes.sources.iter().map(|set| Job::new(program, set, steps)).collect();
    host.run(&jobs, Threads::Pool, stop, &fill)?;
    upload(&table.into_inner().expect("no panic while it was held"), &[steps, records, columns], device)
}
