//! The `link` study: the link's closed forms alone, with no simulation and no seed.

use anyhow::{Result, ensure};
use wmsweep_kernels::{Hardware, Link, Stationary, Status};

use super::columns::Read::Real;
use super::columns::{self, Column, Heading, Named, STATUS};
use super::rules::OR_EXCLUDE;
use super::{Demand, Group, Study, Tools, specs};
use crate::params::{Cell, Param};

pub struct LinkStudy;

#[derive(Default)]
struct Outcome {
    status: Status,
    link: Option<Link>,
    age: Option<Stationary>,
    tail_age: usize,
}

#[rustfmt::skip]
const OUTCOME: &[Column<Outcome>] = &[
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

fn outcome(cell: &Cell) -> Outcome {
    let has_closed_form = |link: Link| {
        let reason = "an age threshold with bursts has no closed form; simulate it with the tracking study";
        link.attempt_rate().map(|_| link).ok_or_else(|| reason.to_owned())
    };
    match specs::link(cell).and_then(has_closed_form) {
        Ok(link) => {
            Outcome { status: Status::Ok, link: Some(link), age: link.stationary(), tail_age: cell.int(Param::TailAge) }
        }
        Err(reason) => Outcome { status: Status::Infeasible(reason), ..Outcome::default() },
    }
}

impl Study for LinkStudy {
    fn name(&self) -> &'static str {
        "link"
    }

    fn help(&self) -> &'static str {
        "The link's rates and its stationary age, in closed form. There is no simulation and no seed."
    }

    fn uses(&self, param: Param) -> bool {
        use Param::*;
        matches!(param, Env | Per | BurstLen | BurstFactor | ChannelClock | SnrDb | PhyPer | Bits | Delay)
            || matches!(param, Policy | Period | AgeThreshold | AckDelay | TailAge)
    }

    fn check(&self, cell: &Cell) -> Result<()> {
        let policy = cell.word(Param::Policy);
        ensure!(
            matches!(policy, "periodic" | "age"),
            "`policy` \"{policy}\" has no closed form, as \"periodic\" and \"age\" have; use the tracking study, {OR_EXCLUDE}"
        );
        Ok(())
    }

    fn outcome(&self) -> Vec<Heading> {
        [columns::headings(STATUS), columns::headings(OUTCOME)].concat()
    }

    fn headline(&self) -> &'static str {
        "mean_age"
    }

    fn demand(&self, cell: &Cell, _: &[&'static str], _: Hardware) -> Demand {
        // The tail takes a few dependent products for each age.
        Demand { own: Demand::BOOKKEEPING.own + 200.0 * cell.int::<u32>(Param::TailAge) as f64, ..Demand::BOOKKEEPING }
    }

    fn compute(&self, groups: &[Group], _: &Tools) -> Result<Named> {
        let outcomes: Vec<_> = groups.iter().flat_map(|group| group.cells).map(outcome).collect();
        Ok([columns::arrays(STATUS, outcomes.iter().map(|o| &o.status)), columns::arrays(OUTCOME, outcomes.iter())]
            .concat())
    }
}
