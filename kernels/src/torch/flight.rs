//! The link and estimator on tensors. All lanes of many cells, and their statistics, stay on the device from the
//! first step to the last. The model runs on every lane: choosing those that need it would be a wait for the host.

use std::any::Any;
use std::ops::Range;

use rayon::prelude::*;
use tch::{Kind, Tensor};

use super::column::{Column, Pool};
use super::device::upload;
use super::lanes::Lanes;
use super::network::Networks;
use super::record::Record;
use super::{TorchEngine, classes, halving};
use crate::closed_loop::{Flight, Flights, Inputs, Mode, Packet, Pending, Setting, World};
use crate::lane::{Components, Lane};
use crate::link::{LinkDraws, LinkSettings, Policy, Sender};
use crate::plant::{Plant, with_plant};
use crate::random::Purpose;
use crate::simd::with_isa;
use crate::trigger::{AGES, Signal};
use crate::{Appetite, Control, Error};

pub(super) fn fly(engine: &TorchEngine, cells: &[&Flights], control: &Control) -> Result<(), Error> {
    // Cells can share a batch if they take the same branches, whatever their seeds, weather, links and models.
    let key = |cell: &&Flights| {
        let Setting { mode, scenario, model, .. } = cell.setting;
        let lengths = (scenario.link_warmup_steps, scenario.steps);
        (std::mem::discriminant(&scenario.env), *mode, lengths, cell.wiring, model.map(|model| model.shape))
    };
    for cells in classes(cells.iter().copied(), key) {
        let (setting, episodes) = (cells[0].setting, cells.iter().map(|cell| cell.episodes).sum::<usize>());
        let hidden = setting.model.map_or(0, |model| model.shape.hidden + model.shape.latent);
        let numbers = 16 * setting.scenario.link_steps()
            + cells[0].wiring.beliefs() * (4 * hidden + 200)
            + 10 * cells[0].wiring.slots;
        // On the host a table and its copy in a tensor take half of a call's bytes, and the tallies the other half.
        let width = with_plant!(&setting.scenario.env, plant => world_width_of(plant, setting.mode));
        let (table, Appetite { bytes, episodes: wanted, .. }) =
            (8 * width * setting.scenario.link_steps(), engine.host.appetite);
        let fit = (engine.budget / (4 * numbers) as f64).min(bytes.unwrap_or(f64::INFINITY) / (2 * table) as f64);
        let most = (fit as usize).clamp(1, 2 * wanted - 1);
        let size = episodes.div_ceil(episodes.div_ceil(most));
        let batch = |first: usize| {
            let mut batch =
                |range| with_plant!(&setting.scenario.env, plant => fly_batch(engine, plant, &cells, range, control));
            halving(first..episodes.min(first + size), &mut batch)
        };
        if engine.host.appetite.call_per_thread {
            (0..episodes).into_par_iter().step_by(size).try_for_each(batch)?;
        } else {
            (0..episodes).step_by(size).try_for_each(batch)?;
        }
    }
    Ok(())
}

fn world_width_of<P: Plant>(_: &P, mode: Mode) -> usize {
    Lanes::world_width::<P>(mode)
}

/// The plant of a setting that is known to have one of this type.
fn plant_of<P: Plant + 'static>(setting: &Setting) -> P {
    with_plant!(&setting.scenario.env, plant => *(plant as &dyn Any).downcast_ref().expect("one type of plant in a batch"))
}

fn fly_batch<P: Plant + 'static>(
    engine: &TorchEngine,
    _: &P,
    cells: &[&Flights],
    range: Range<usize>,
    control: &Control,
) -> Result<(), Error> {
    let lanes = Lanes::new(cells, range);
    let (Setting { mode, scenario, .. }, wiring, device) = (cells[0].setting, cells[0].wiring, engine.device);
    let (steps, columns, count) = (scenario.link_steps(), lanes.columns(), lanes.len());
    let pool = Pool::new(device);
    let (piece, source) = (upload(&lanes.piece, &[count], device)?, upload(&lanes.source, &[count], device)?);
    // From a table with a row for each piece or distinct episode, to one with a column for each.
    let turned = |table: Vec<f32>, rows: usize| {
        Ok::<_, Error>(upload(&table, &[rows, table.len() / rows], device)?.f_transpose(0, 1)?.f_contiguous()?)
    };
    let by_piece = |row: &dyn Fn(&Flights) -> Vec<f32>| {
        turned(lanes.pieces.iter().flat_map(|piece| row(piece.cell)).collect(), lanes.pieces.len())
    };
    let link_draws = |purpose, chance: fn(&Flights) -> f64| {
        let matters = lanes.pieces.iter().any(|piece| chance(piece.cell) > 0.0);
        matters
            .then(|| turned(with_isa!(engine.host.set, simd => lanes.link_draws(simd, purpose, steps)), columns))
            .transpose()
    };
    let draws = [
        link_draws(Purpose::Channel, |cell| cell.cell.link.channel.per)?,
        link_draws(Purpose::PhysicalLayer, |cell| cell.cell.link.phy_per)?,
        link_draws(Purpose::Acknowledgement, |cell| {
            if let Policy::Feedback { ack_per, .. } = cell.cell.link.policy { ack_per } else { 0.0 }
        })?,
    ];
    let world = turned(with_isa!(engine.host.set, simd => lanes.world(simd, plant_of::<P>, steps)), columns)?;
    let world = world.f_view([steps as i64, Lanes::world_width::<P>(*mode) as i64, columns as i64])?;
    engine.enter(count)?;
    let due =
        by_piece(&|cell| cell.due.iter().map(|&due| f32::from(u8::from(due))).collect())?.f_to_kind(Kind::Bool)?;
    let thresholds = by_piece(&|cell| cell.thresholds.unwrap_or([0.0; AGES]).to_vec())?;
    let networks = (!lanes.models.is_empty()).then(|| Networks::of(&lanes.models, device)).transpose()?;

    let numbers = by_piece(&|cell| [plant_of::<P>(cell.setting).constants().as_ref(), &cell.link].concat())?;
    let numbers = pool.rows(&numbers.f_index_select(1, &piece)?)?;
    let (constants, settings) =
        (Components::first_of(&numbers), LinkSettings::new(&numbers[P::Constants::<f32>::LEN..]));
    let start = pool.rows(&turned(lanes.starts(), columns)?.f_index_select(1, &source)?)?;
    let (truth, memory, zero) =
        (Components::first_of(&start), Components::first_of(&start[P::Obs::<f32>::LEN..]), start[0].constant(0.0));
    // Each lane's entry in the row of `table` that `position` names.
    let look_up = |table: &Tensor, position: Column<'_>, column: &Tensor| {
        let row = position.with(|position| position.f_to_kind(Kind::Int64));
        pool.hold(row.and_then(|row| table.f_take(&row.f_mul_scalar(table.size()[1])?.f_add(column)?)))
    };
    let draw = |table: &Option<Tensor>, position| {
        table.as_ref().map_or(zero.constant(0.5), |table| look_up(table, position, &source))
    };
    let alive = pool.hold(Ok(upload(&lanes.used, &[count], device)?));
    let mut flight =
        Flight::<P, Column>::new(wiring, truth, memory, Sender::new(&settings, draw(&draws[0], zero)), alive);
    pool.keep_all();

    let mut record = Record::new(engine, wiring, scenario.steps, count)?;
    for step in 1..=steps {
        control.check()?;
        let now = pool.rows(&world.f_get(step as i64 - 1)?.f_index_select(1, &source)?)?;
        let world = match mode {
            Mode::ClosedLoop => World::Steered(&constants, Components::first_of(&now)),
            Mode::Tracking => {
                let (action, obs) = (Components::first_of(&now), Components::first_of(&now[P::Action::<f32>::LEN..]));
                World::Replayed(action, obs, zero.below(now[now.len() - 1]))
            }
        };
        let position = flight.sender.next_position();
        let [channel, physical_layer, acknowledgement] = draws.each_ref().map(|table| draw(table, position));
        let inputs = Inputs {
            step,
            draws: LinkDraws { channel, physical_layer, acknowledgement },
            due: pool.hold(due.f_get(step as i64 - 1)?.f_index_select(0, &piece)),
            threshold: wiring.signal.map(|_| look_up(&thresholds, flight.threshold_position(), &piece)),
        };
        let pending = flight.act(world, &settings, inputs);
        let variance =
            networks.as_ref().map(|networks| advance(&pool, networks, &lanes, &mut flight, &pending)).transpose()?;
        let score = flight.settle(&pending, variance.flatten().unwrap_or(zero));
        if step > scenario.link_warmup_steps {
            record.add(&pool, step - scenario.link_warmup_steps - 1, &score)?;
        }
        pool.check()?;
        pool.free_all_but(state(&flight));
    }
    record.book(&lanes, *mode, &pool.stack(&[flight.alive, flight.diverged], count, 0)?)
}

/// All that a flight carries into its next step.
fn state<'a, P: Plant>(flight: &Flight<P, Column<'a>>) -> impl Iterator<Item = Column<'a>> {
    let Flight { wiring: _, truth, estimate, memory, sender, queue, age, variance, signal, alive, diverged } = flight;
    let Sender { bad, repeats, ticks, waits } = sender;
    let packets = queue
        .iter()
        .flat_map(|Packet { lands, obs, quantisation_error }| obs.as_ref().iter().chain([lands, quantisation_error]));
    let vectors = [truth.as_ref(), estimate.as_ref(), memory.as_ref()].into_iter().flatten();
    vectors.chain(packets).chain([bad, repeats, ticks, waits, age, variance, signal, alive, diverged]).copied()
}

/// Passes every belief through the model, and gives the variance of the receiver's step if that is read.
fn advance<'a, P: Plant>(
    pool: &'a Pool,
    networks: &Networks,
    lanes: &Lanes,
    flight: &mut Flight<P, Column<'a>>,
    pending: &Pending<P, Column<'a>>,
) -> Result<Option<Column<'a>>, Error> {
    let (wiring, count, panels) = (flight.wiring, lanes.len(), lanes.models.len() as i64);
    let (beliefs, obs, action) = (wiring.beliefs(), P::Obs::<f32>::LEN as i64, P::Action::<f32>::LEN as i64);
    let mut columns = Vec::new();
    for index in 0..beliefs {
        columns.extend(flight.belief(index, pending).0.as_ref().iter().chain(pending.action.as_ref()));
    }
    // A lane's beliefs are adjacent rows, so they stay in its panel.
    let rows = pool.stack(&columns, count, 1)?.f_view([panels, -1, obs + action])?;
    let moved = networks.transition(&networks.encode(&rows.f_narrow(2, 0, obs)?)?, &rows.f_narrow(2, obs, action)?)?;
    let next =
        pool.rows(&networks.decode(&moved.mean)?.f_view([count as i64, -1])?.f_transpose(0, 1)?.f_contiguous()?)?;
    for (index, next) in next.chunks(obs as usize).enumerate() {
        flight.belief(index, pending).0.as_mut().copy_from_slice(next);
    }
    let variance = if wiring.signal == Some(Signal::Uncertainty) { moved.mean_variance()? } else { None };
    Ok(variance.map(|variance| pool.hold(variance.f_view([count as i64, -1]).and_then(|all| all.f_select(1, 0)))))
}
