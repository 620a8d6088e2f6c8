//! The life of every rank but the leader: it does the tasks that it is sent, and reports.

use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracing::debug;

use super::invocation::Invocation;
use super::messages::{Answer, Order, RunSetup, shortened};
use super::watchdog::Stopwatch;
use super::world::{LEADER, SHORT_NAP, World};
use crate::execute::{Ending, Executor};
use crate::experiment::Experiment;
use crate::launch::pool::WorkerPool;
use crate::launch::request::Request;
use crate::launch::schedule::GRACE;
use crate::launch::start::Resources;
use crate::launch::workers::{Report, Workers};
use crate::placement::Placement;
use crate::store::Store;
use crate::words::counted;
use crate::{machine, signals};

/// The nap between polls while the rank has its hands full, or has long had nothing to do.
const LONG_NAP: Duration = Duration::from_millis(50);
/// How long the leader gets to end the job in order after a signal, once no rank has anything left to store.
const LEADERS_GRACE: Duration = Duration::from_secs(3);

struct Worker<'a> {
    world: &'a World,
    request: &'a Request<'a>,
    /// Its threads, while a run is under way.
    pool: Option<WorkerPool>,
    /// Whether it has had a report, or been idle, since the last ping.
    advanced: bool,
    nap: Duration,
    /// The time since a signal, or since the run that it stopped was over.
    signalled: Option<Stopwatch>,
}

/// Follows the leader's orders until the job is over.
pub fn serve(world: &World, request: &Request) {
    world.send(LEADER, &Answer::Hello { host: machine::host(), invocation: Invocation::new(request) });
    let mut worker = Worker { world, request, pool: None, advanced: true, nap: SHORT_NAP, signalled: None };
    loop {
        match world.poll() {
            Some((_, Order::Leave)) => return world.send(LEADER, &Answer::Leaving),
            Some((_, order)) => worker.obey(order),
            None => worker.wait_for_report(),
        }
        worker.heed_signal();
    }
}

impl Worker<'_> {
    fn obey(&mut self, order: Order) {
        match (order, &mut self.pool) {
            (Order::Start(setup), _) => {
                let answer =
                    self.start_pool(*setup).unwrap_or_else(|error| Answer::Unable(shortened(&format!("{error:#}"))));
                self.world.send(LEADER, &answer);
                self.nap = SHORT_NAP;
            }
            (Order::Do(id, task), Some(pool)) => {
                self.advanced |= pool.is_idle();
                pool.assign(id, &task);
            }
            (Order::Ping, pool) => {
                let is_idle = pool.as_ref().is_none_or(WorkerPool::is_idle);
                let advanced = std::mem::take(&mut self.advanced);
                self.world.send(LEADER, &Answer::Alive { stalled: !is_idle && !advanced });
            }
            (Order::Stop, Some(pool)) => pool.stop(),
            (Order::Finish, _) => {
                self.pool = None;
                self.signalled = None;
                self.nap = SHORT_NAP;
            }
            (Order::Do(..) | Order::Stop, None) | (Order::Leave, _) => {}
        }
    }

    fn start_pool(&mut self, setup: RunSetup) -> Result<Answer> {
        let RunSetup { dir, token, frozen, placement, peak_bytes, part_folder } = setup;
        ensure!(
            token.exists(),
            "it cannot see {}; choose an --out on a file system that all nodes share",
            dir.display()
        );
        ensure!(
            self.request.catalog.device_for(&frozen.numerics).is_ok(),
            "it runs another version of wmsweep than rank 0"
        );
        let node_share = self.world.node_share;
        let placement = Placement { threads: self.request.own_threads.or(placement.threads), ..placement };
        let experiment = Arc::new(Experiment::thaw(&frozen, self.request.catalog)?);
        let Resources { evaluator, threads, .. } = Resources::new(&experiment, placement, node_share)?;
        let rank = self.world.rank();
        debug!("rank {rank} on {}: {} on {}", machine::host(), counted(threads, "thread"), evaluator.describe());
        let executor = Executor { experiment, store: Store::existing(&dir)?.writable()?, part_folder, evaluator };
        let pool = self.pool.insert(WorkerPool::new(executor, threads, node_share, peak_bytes)?);
        Ok(Answer::Ready { slots: pool.slots(), threads })
    }

    /// Naps, and passes on the end of any task meanwhile.
    fn wait_for_report(&mut self) {
        // An answer to a report comes at once or not for long, so the naps grow.
        self.nap = (self.nap + self.nap / 8).min(LONG_NAP);
        let Some(pool) = &mut self.pool else { return sleep(self.nap) };
        let report = pool.next_report(if pool.has_room() { self.nap } else { LONG_NAP });
        self.advanced |= report.is_some();
        if let Some(Report::Ended(id, ending)) = report {
            let ending = match ending {
                Ending::Failed(cause) => Ending::Failed(shortened(&cause)),
                Ending::Unstorable(cause) => Ending::Unstorable(shortened(&cause)),
                ending => ending,
            };
            self.world.send(LEADER, &Answer::Report(Report::Ended(id, ending)));
            self.nap = SHORT_NAP / 4;
        }
    }

    /// After a signal: stops its tasks, tells the leader, and ends the job itself if the leader does not.
    fn heed_signal(&mut self) {
        if !signals::received() {
            return;
        }
        // A launcher may follow TERM with KILL within a second, so don't wait for the order.
        self.pool.iter_mut().for_each(WorkerPool::stop);
        let signalled = self.signalled.get_or_insert_with(|| {
            self.world.send(LEADER, &Answer::Report(Report::Signalled));
            Stopwatch::new()
        });
        // While a run is under way, other ranks may have work to store.
        let patience = if self.pool.is_some() { GRACE + LEADERS_GRACE } else { LEADERS_GRACE };
        if signalled.read() > patience {
            self.world.abort(&format!(
                "rank {} on {} was stopped by a signal, and rank 0 does not answer; run the same command again to \
                 continue",
                self.world.rank(),
                machine::host()
            ));
        }
    }
}
