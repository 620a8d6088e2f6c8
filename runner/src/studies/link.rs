//! The `link` study: the link's closed forms alone, with no simulation and no seed.

use anyhow::Result;
use arrow::array::ArrayRef;
use wmsweep_kernels::{Link, Stationary, Status};

use super::columns::Read::{Real, Text};
use super::columns::{self, Column, Heading, REASON_HELP, STATUS_HELP};
use super::{Demand, Group, Study, Tools, specs};
use crate::params::{Cell, Param};

pub struct LinkStudy;

struct Outcome {
    status: Status,
    link: Option<Link>,
    age: Option<Stationary>,
}

#[rustfmt::skip]
const OUTCOME: &[Column<Outcome>] = &[
    Column("status", "", Text(|o| Some(columns::status(&o.status).0)), STATUS_HELP),
    Column("reason", "", Text(|o| columns::status(&o.status).1), REASON_HELP),
    Column("attempt_rate", "1/step", Real(|o| o.link?.attempt_rate()), "Attempts a step."),
    Column("delivery_rate", "1/step", Real(|o| o.link?.delivery_rate()), "Arrivals a step."),
    Column("mean_age", "steps", Real(|o| Some(o.age?.mean)),
        "Stationary mean of the steps since an arrival; null if the link may never deliver again."),
    Column("age_var", "steps²", Real(|o| Some(o.age?.variance)), "Their variance."),
];

impl Study for LinkStudy {
    fn name(&self) -> &'static str {
        "link"
    }

    fn help(&self) -> &'static str {
        "The link's rates and its stationary age, in closed form. There is no simulation and no seed."
    }

    fn uses(&self, param: Param) -> bool {
        use Param::{Bits, BurstFactor, BurstLen, ChannelClock, Per, Period, PhyPer, Policy};
        matches!(param, Per | BurstLen | BurstFactor | ChannelClock | PhyPer | Bits | Policy | Period)
    }

    fn outcome(&self) -> Vec<Heading> {
        columns::headings(OUTCOME)
    }

    fn headline(&self) -> &'static str {
        "mean_age"
    }

    fn demand(&self, _: &Cell, _: &[&'static str]) -> Demand {
        Demand { own: 50_000.0, ..Demand::default() }
    }

    fn compute(&self, groups: &[Group], _: &Tools) -> Result<Vec<(&'static str, ArrayRef)>> {
        let outcome = |link: Link| match link.channel.infeasible() {
            Some(reason) => Outcome { status: Status::Infeasible(reason), link: None, age: None },
            None => Outcome { status: Status::Ok, link: Some(link), age: link.stationary() },
        };
        let outcomes: Vec<_> = groups.iter().flat_map(|group| group.cells).map(specs::link).map(outcome).collect();
        Ok(columns::arrays(OUTCOME, &outcomes))
    }
}
