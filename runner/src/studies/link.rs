//! The `link` study: the link's closed forms alone, with no simulation and no seed.

use anyhow::{Result, ensure};
use wmsweep_analysis::conventions::{Conventions, Role};
use wmsweep_core::cost::CellCost;
use wmsweep_core::schema::{Columns, Declaration, Heading};
use wmsweep_kernels::{Hardware, Link, Stationary, Status};

use super::columns::Read::Real;
use super::columns::{self, Column, STATUS};
use super::simulation::{CellGroup, OR_EXCLUDE, Simulation, Tools};
use crate::params::{Choose, PolicyKind, param};
use crate::plants::{PlantCell, Plants};
use crate::specs;
use crate::stages::Inputs;

pub struct LinkStudy;

#[derive(Default)]
struct LinkOutcome {
    status: Status,
    link: Option<Link>,
    age: Option<Stationary>,
    tail_age: usize,
}

#[rustfmt::skip]
const OUTCOME: &[Column<LinkOutcome>] = &[
    Column("attempt_rate", "1/step", Real(|o| o.link?.attempt_rate()), "Attempts a step."),
    Column("delivery_rate", "1/step", Real(|o| o.link?.delivery_rate()), "Arrivals a step."),
    Column("mean_age", "steps", Real(|o| Some(o.age?.mean)),
        "Stationary mean of the steps since an arrival; null if the link may never deliver again."),
    Column("age_var", "steps²", Real(|o| Some(o.age?.variance)), "Their variance."),
    Column("mean_generation_age", "steps", Real(|o| Some(o.age?.mean + o.link?.delay as f64)), "`mean_age` + `delay`."),
    Column("tail_mass", "", Real(|o| Some(o.age?.tail(o.tail_age))), "The chance of an age above `tail_age`."),
    Column("equivalent_period", "steps", Real(|o| o.link?.equivalent_period()),
        "The period, not always whole, that makes as many attempts."),
    Column("age_ratio", "", Real(|o| o.link?.age_ratio()),
        "`mean_age` over that of the equivalent period, under independent loss."),
];

fn outcome(cell: PlantCell) -> LinkOutcome {
    let has_closed_form = |link: Link| {
        let reason = "an age threshold with bursts has no closed form; simulate it with the tracking study";
        link.attempt_rate().map(|_| link).ok_or_else(|| reason.to_owned())
    };
    match specs::link(cell).and_then(has_closed_form) {
        Ok(link) => LinkOutcome {
            status: Status::Ok,
            link: Some(link),
            age: link.stationary(),
            tail_age: cell.int(param::TAIL_AGE),
        },
        Err(reason) => LinkOutcome { status: Status::Infeasible(reason), ..LinkOutcome::default() },
    }
}

impl Simulation for LinkStudy {
    fn name(&self) -> &'static str {
        "link"
    }

    fn help(&self) -> &'static str {
        "The link's rates and its stationary age, in closed form. There is no simulation and no seed."
    }

    fn uses(&self, declared: &Declaration) -> bool {
        matches!(
            declared.param,
            param::ENV
                | param::PER
                | param::BURST_LEN
                | param::BURST_FACTOR
                | param::CHANNEL_CLOCK
                | param::SNR_DB
                | param::PHY_PER
                | param::BITS
                | param::DELAY
        ) || matches!(
            declared.param,
            param::POLICY | param::PERIOD | param::AGE_THRESHOLD | param::ACK_DELAY | param::TAIL_AGE
        )
    }

    fn check(&self, cell: PlantCell) -> Result<()> {
        let policy = cell[param::POLICY];
        ensure!(
            matches!(cell.chosen(param::POLICY), PolicyKind::Periodic | PolicyKind::Age),
            "`policy` \"{policy}\" has no closed form, as \"periodic\" and \"age\" have; use the tracking study, {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self, _: &Plants) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME)].concat()
    }

    fn conventions(&self, _: &Plants) -> Conventions {
        Conventions::default().with(["mean_age", "delivery_rate"], Role::Headline)
    }

    fn cost(&self, cell: PlantCell, _: &[&'static str], _: Hardware) -> (Inputs, CellCost) {
        // The tail takes a few dependent products for each age.
        let own = CellCost::BOOKKEEPING.own + 200.0 * cell.int::<u32>(param::TAIL_AGE) as f64;
        (Inputs::default(), CellCost { own, ..CellCost::BOOKKEEPING })
    }

    fn compute(&self, groups: &[CellGroup], _: &Tools) -> Result<Columns> {
        let outcomes: Vec<_> = groups.iter().flat_map(|group| group.cells.iter().copied()).map(outcome).collect();
        Ok([columns::arrays(STATUS, outcomes.iter().map(|o| &o.status)), columns::arrays(OUTCOME, outcomes.iter())]
            .concat())
    }
}
