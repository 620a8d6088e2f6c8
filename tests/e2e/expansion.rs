//! Properties of expansion and of the cuts into shards and slices, against nested loops written the plain way.

use std::collections::HashSet;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};
use wmsweep::backend::Backend;
use wmsweep::catalog::BuiltIn;
use wmsweep::params::{DECLARATIONS, param};
use wmsweep_core::cost::BatchLimits;
use wmsweep_core::execute::Task;
use wmsweep_core::experiment::Experiment;
use wmsweep_core::grid::Grid;
use wmsweep_core::placement::Device;
use wmsweep_core::plan::{Planned, Sizing, Sweep, cut_slices, cut_tasks};
use wmsweep_core::schema::Param;
use wmsweep_core::store::{FORMAT, Frozen, Store};

/// In declared order, with their defaults.
const AXES: [(Param, i64); 4] = [(param::SEED, 0), (param::EPOCHS, 150), (param::BITS, 32), (param::PERIOD, 1)];

type Axes = [Option<Vec<i64>>; 4];

fn axes() -> impl Strategy<Value = Axes> {
    std::array::from_fn(|_| option::of(vec(1..5i64, 1..4)))
}

fn table(axes: &Axes) -> Json {
    AXES.iter()
        .zip(axes)
        .filter_map(|((param, _), values)| Some((DECLARATIONS[param.index()].name, json!(values.as_ref()?))))
        .collect()
}

fn sweep(grid: Json) -> Sweep {
    sweep_on(Backend::Cpu, grid)
}

fn sweep_on(backend: Backend, grid: Json) -> Sweep {
    let frozen = Frozen { format: FORMAT, name: "grid".to_owned(), numerics: backend.numerics(), grid };
    Sweep::new(Experiment::thaw(&frozen, &BuiltIn).unwrap())
}

/// The trainings and the shards of a closed-loop grid, for one worker of the torch back end.
fn torch_tasks(device: Device, grid: Json) -> (Sweep, [Vec<Vec<u32>>; 2]) {
    let sweep = sweep_on(Backend::Torch(device), json!({ "study": "closed-loop", "grid": grid }));
    let empty = tempfile::tempdir().unwrap();
    let store = Store::look(empty.path()).unwrap();
    let pending = sweep.pending(&store, &sweep.index(&store).unwrap(), sweep.all()).unwrap();
    let sizing = Sizing { workers: 1, limits: sweep.experiment.batch_limits() };
    let mut kinds = [Vec::new(), Vec::new()];
    for Planned { task, .. } in cut_tasks(&sweep, &pending, sizing) {
        match task {
            Task::Train(points) => kinds[0].push(points),
            Task::Shard { points, .. } => kinds[1].push(points),
        }
    }
    (sweep, kinds)
}

#[test]
fn stacks_hold_one_shape_and_fit_in_memory() {
    let grid = json!({ "seed": { "from": 1, "to": 100 }, "hidden": [32, 64, 128, 1024] });
    let (sweep, [stacks, _]) = torch_tasks(Device::Cuda(None), grid);
    let hidden = |point| sweep.experiment.grid.cell(point).int::<usize>(param::HIDDEN);
    assert!(stacks.iter().all(|stack| stack.iter().all(|&point| hidden(point) == hidden(stack[0]))));
    assert_eq!(stacks.iter().filter(|stack| stack.len() == 100).count(), 3, "each small shape is one stack");
    // Three square layers, each with its gradient and two moments, in 4 GB.
    assert!(stacks.iter().all(|stack| stack.len() * 3 * hidden(stack[0]).pow(2) * 4 * 4 < 4_000_000_000));
}

#[test]
fn shards_on_tensors_pay_for_the_model_on_every_step() {
    for (device, multiply_adds_a_second, steps) in [(Device::Cpu, 5e10, 300.0), (Device::Cuda(None), 1e13, 30_000.0)] {
        // With a period of 1 and no loss, the CPU back end never calls the model.
        let grid = json!({ "steps": steps, "episodes": 1000, "model_seed": 0, "seed": { "from": 1, "to": 1000 } });
        let (_, [_, shards]) = torch_tasks(device, grid);
        let longest = shards.iter().map(Vec::len).max().unwrap() as f64;
        assert!(
            longest > 1.0 && longest * 1000.0 * steps * 67_328.0 / multiply_adds_a_second < 60.0,
            "{longest} cells"
        );
    }
}

/// Held against every exclusion in turn, these cells would take a billion comparisons.
#[test]
fn many_exclusions_and_long_ones_drop_what_they_name() {
    let upto = |last: i64| json!({ "from": 1, "to": last });
    let pairs = (1..=200).flat_map(|period| (1..period).map(move |delay| json!({ "period": period, "delay": delay })));
    let long = [json!({ "delay": (201..30_000).collect::<Vec<_>>() }), json!({ "period": 7, "delay": upto(100_000) })];
    let grid = json!({ "period": upto(200), "delay": upto(250) });
    let sweep = sweep(json!({ "study": "link", "grid": grid, "exclude": pairs.chain(long).collect::<Vec<_>>() }));
    let cells = sweep.cells.points.iter().map(|&point| sweep.experiment.grid.cell(point));
    let found: Vec<(i64, i64)> = cells.map(|cell| (cell.int(param::DELAY), cell.int(param::PERIOD))).collect();
    let kept = (1..=200).flat_map(|delay| (1..=delay).filter(|&period| period != 7).map(move |period| (delay, period)));
    assert!(found == kept.collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn rows_are_those_of_nested_loops(
        shared in axes(),
        arms in vec((option::of(0..2usize), axes()), 1..4),
        exclusions in vec(axes().prop_filter("has a key", |axes| axes.iter().any(Option::is_some)), 0..3),
    ) {
        let names = ["a", "b"];
        let mut expected = Vec::new();
        for (name, own) in &arms {
            let axis = |i: usize| own[i].clone().or(shared[i].clone()).unwrap_or(vec![AXES[i].1]);
            for a in axis(0) { for b in axis(1) { for c in axis(2) { for d in axis(3) {
                let row = (name.map(|name| names[name]), [a, b, c, d]);
                let drops = |axes: &Axes| axes.iter().zip(row.1).all(|(values, x)| values.as_ref().is_none_or(|v| v.contains(&x)));
                if !exclusions.iter().any(drops) && !expected.contains(&row) {
                    expected.push(row);
                }
            } } } }
        }

        let arm = |(name, axes): &(Option<usize>, Axes)| {
            let mut arm = table(axes);
            name.iter().for_each(|&name| arm["name"] = names[name].into());
            arm
        };
        let (arms, exclusions): (Vec<_>, Vec<_>) = (arms.iter().map(arm).collect(), exclusions.iter().map(table).collect());
        let sweep = sweep(json!({ "study": "closed-loop", "grid": table(&shared), "arm": arms, "exclude": exclusions }));
        let grid = &sweep.experiment.grid;
        let cells = &sweep.cells;
        let values = |grid: &Grid, point| AXES.map(|(param, _)| grid.cell(point).int::<i64>(param));
        let rows: Vec<_> = cells.rows.iter().map(|row| (grid.arm_name(row.point), values(grid, row.point))).collect();
        prop_assert_eq!(&rows, &expected);
        prop_assert_eq!(cells.ids.len(), expected.iter().map(|row| row.1).collect::<HashSet<_>>().len());
        prop_assert!(cells.rows.iter().all(|row| values(grid, cells.points[row.cell as usize]) == values(grid, row.point)));

        let thawed = self::sweep(grid.freeze());
        prop_assert_eq!((&*thawed.cells.ids, thawed.experiment.grid.freeze()), (&*cells.ids, grid.freeze()));
    }

    #[test]
    fn every_cut_covers_each_cell_once(axes in axes(), workers in 1..40usize, stack in 1..4usize, episodes in 1..300_000) {
        let mut grid = table(&axes);
        grid["estimator"] = json!(["model", "hold"]);
        (grid["episodes"], grid["hidden"]) = (json!(episodes), json!([64, 128]));
        let sweep = sweep(json!({ "study": "closed-loop", "grid": grid }));
        let empty = tempfile::tempdir().unwrap();
        let store = Store::look(empty.path()).unwrap();
        let stored = sweep.index(&store).unwrap();
        let pending = sweep.pending(&store, &stored, sweep.all()).unwrap();
        let model = |point| {
            let cell = sweep.experiment.grid.cell(point);
            sweep.experiment.cost(&cell).model().map(|need| need.artifact.id)
        };

        let limits = BatchLimits { models: stack, episodes: 48, bytes: Some(3e7), call_per_thread: true, library_bytes: 0.0 };
        let tasks = cut_tasks(&sweep, &pending, Sizing { workers, limits });
        let mut computed = Vec::<u32>::new();
        let mut trained = Vec::new();
        for planned in &tasks {
            match (&planned.task, planned.after.map(|after| &tasks[after].task)) {
                (Task::Train(points), None) => trained.extend(points.iter().map(|&point| model(point))),
                (Task::Shard { points, .. }, after) => {
                    let ready: Vec<_> = match after {
                        Some(Task::Train(points)) => points.iter().map(|&point| model(point)).collect(),
                        _ => vec![None],
                    };
                    prop_assert!(points.iter().all(|&point| ready.contains(&model(point))));
                    computed.extend(points);
                }
                _ => prop_assert!(false, "a training waits for nothing"),
            }
        }
        computed.sort_unstable();
        prop_assert_eq!(&computed, &sweep.cells.points);
        trained.sort_unstable_by_key(|&id| sweep.work.models.iter().position(|model| Some(model.id) == id));
        prop_assert_eq!(trained, sweep.work.models.iter().map(|model| Some(model.id)).collect::<Vec<_>>());

        let ends: Vec<_> = cut_slices(&sweep, &stored, &pending, workers).iter().map(|slice| slice.end).collect();
        prop_assert!(ends.len() == workers && ends.is_sorted() && ends[workers - 1] == sweep.cells.ids.len());
    }
}
