//! Rank 0's view of the job: the other ranks as workers, and a watch on each.

use std::collections::{BTreeSet, VecDeque};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::{debug, info, warn};

use super::invocation::Invocation;
use super::messages::{Answer, Order, RunSetup};
use super::watchdog::{Alarm, GIVE_UP, SILENCE, STALL, Stopwatch, Watchdog};
use super::world::{LEADER, SHORT_NAP, World};
use crate::error::{bad_input, refuse};
use crate::execute::Task;
use crate::launch::drive::Launcher;
use crate::launch::pool::WorkerPool;
use crate::launch::request::Request;
use crate::launch::start::{Scope, Started};
use crate::launch::workers::{Report, Workers};
use crate::machine::NodeShare;
use crate::signals;
use crate::words::{count, counted};

/// How often all watchdogs are checked.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The most ranks that a message names.
const NAMED: usize = 8;

/// What the leader knows of a rank.
#[derive(Clone, Default)]
struct Peer {
    host: Option<String>,
    /// The tasks that it has not answered for.
    tasks: usize,
    watchdog: Watchdog,
}

/// The rank that leads the job.
pub struct Leader<'a> {
    world: &'a World,
    /// One for each rank. The leader's own is not used.
    peers: Vec<Peer>,
    /// The tasks of all peers.
    outstanding: usize,
    /// Reports that the schedule has yet to take.
    reports: VecDeque<Report>,
    clock: Stopwatch,
    checked_at: Duration,
}

impl<'a> Leader<'a> {
    pub fn new(world: &'a World) -> Self {
        Leader {
            world,
            peers: vec![Peer::default(); world.size()],
            outstanding: 0,
            reports: VecDeque::new(),
            clock: Stopwatch::new(),
            checked_at: Duration::ZERO,
        }
    }

    /// Learns where each rank runs, and refuses if any was asked for other work than `request`.
    pub fn greet(&mut self, request: &Request) -> Result<()> {
        let own = Invocation::new(request);
        let mut first_difference = None;
        for (rank, answer) in self.answers_of_all()? {
            if let Answer::Hello { host, invocation } = answer {
                self.peers[rank].host = Some(host);
                first_difference = first_difference.or(invocation.difference_from(&own).map(|clause| (rank, clause)));
            }
        }
        debug!("all ranks have started");
        if let Some((rank, clause)) = first_difference {
            refuse!(
                "the ranks of an MPI job share one run, but {} {clause}. Give all ranks the same, or add --alone so \
                 that each does its own",
                self.name(rank)
            );
        }
        Ok(())
    }

    /// Ends the job, which failed if there is an `error`. `MPI_Finalize` would wait for ever for a rank that hangs,
    /// so such a one is named and the job is aborted.
    pub fn dismiss(&mut self, error: Option<&anyhow::Error>) {
        let is_stuck = |peer: &Peer| peer.tasks > 0 || peer.watchdog.is_lost();
        let mut staying: BTreeSet<_> = self.world.others().filter(|&rank| is_stuck(&self.peers[rank])).collect();
        if staying.is_empty() {
            self.send_to_all(&Order::Leave);
            staying.extend(self.world.others());
            let mut waited = Stopwatch::new();
            while !staying.is_empty() && waited.read() < SILENCE {
                match self.world.poll() {
                    Some((rank, Answer::Leaving)) => _ = staying.remove(&rank),
                    Some(_) => {}
                    None => sleep(SHORT_NAP),
                }
            }
        }
        if !staying.is_empty() {
            let outcome = error.map_or("The work itself is done and stored.".to_owned(), |error| format!("{error:#}"));
            self.world.abort(&format!("{} did not stop, so the job is aborted.\n{outcome}", self.names(&staying)));
        }
    }

    fn name(&self, rank: usize) -> String {
        self.peers[rank].host.as_ref().map_or(format!("rank {rank}"), |host| format!("rank {rank} on {host}"))
    }

    fn names(&self, ranks: &BTreeSet<usize>) -> String {
        let named: Vec<_> = ranks.iter().take(NAMED).map(|&rank| self.name(rank)).collect();
        let more = ranks.len() - named.len();
        named.join(", ") + &if more > 0 { format!(" and {} more", count(more)) } else { String::new() }
    }

    fn send_to_all(&self, order: &Order) {
        self.world.others().for_each(|rank| self.world.send(rank, order));
    }

    /// The next message that has arrived, with the watch on its sender brought up to date.
    fn receive(&mut self) -> Option<(usize, Answer)> {
        let now = self.clock.read();
        let Some((rank, answer)) = self.world.poll() else {
            // Only now, since a message that waits here is no silence of its sender.
            self.check_watchdogs(now);
            return None;
        };
        if self.peers[rank].watchdog.hear(now) {
            info!("{} answers again", self.name(rank));
        }
        if self.peers[rank].watchdog.is_stalled(now, matches!(answer, Answer::Alive { stalled: true })) {
            warn!("the tasks of {} have not advanced for {} minutes", self.name(rank), STALL.as_secs() / 60);
        }
        Some((rank, answer))
    }

    fn check_watchdogs(&mut self, now: Duration) {
        if now - self.checked_at < CHECK_EVERY {
            return;
        }
        self.checked_at = now;
        let minutes = GIVE_UP.as_secs() / 60;
        for rank in self.world.others() {
            match self.peers[rank].watchdog.check(now) {
                Some(Alarm::Ping) => self.world.send(rank, &Order::Ping),
                Some(Alarm::Silent) => {
                    warn!("{} does not answer; the job ends if that lasts {minutes} minutes", self.name(rank));
                }
                Some(Alarm::Lost) => {
                    let cause = format!("{} has not answered for {minutes} minutes", self.name(rank));
                    self.reports.push_back(Report::Lost(cause));
                }
                None => {}
            }
        }
    }

    /// Waits for the answer that every other rank owes, and gives them in the order of the ranks.
    fn answers_of_all(&mut self) -> Result<Vec<(usize, Answer)>> {
        let mut answers = Vec::new();
        while answers.len() < self.world.others().len() {
            match self.receive() {
                Some((_, Answer::Report(report))) => self.reports.push_back(report),
                Some((_, Answer::Alive { .. })) => {}
                Some(answer) => answers.push(answer),
                None => sleep(SHORT_NAP),
            }
            match self.reports.pop_front() {
                Some(Report::Lost(cause)) => bail!(cause),
                Some(Report::Signalled) => bail!(signals::Interrupted),
                _ => signals::check()?,
            }
        }
        answers.sort_by_key(|&(rank, _)| rank);
        Ok(answers)
    }

    /// Has every other rank start its pool, and gives the folders of parts of all ranks.
    fn send_setups(&self, started: &Started, token: &std::path::Path, own_folder: &str) -> Result<Vec<String>> {
        token.to_str().context("under MPI, --out must be a UTF-8 path").map_err(bad_input)?;
        let mut folders = vec![own_folder.to_owned()];
        for rank in self.world.others() {
            let part_folder = match started.scope {
                // A slice finds its earlier parts by the name of its one folder.
                Scope::Slice(..) => own_folder.to_owned(),
                Scope::Whole(_) | Scope::Member(_) => format!("{own_folder}-rank{rank}"),
            };
            folders.push(part_folder.clone());
            let setup = RunSetup {
                dir: std::path::absolute(started.store.dir())?,
                token: token.to_owned(),
                frozen: started.run.frozen.clone(),
                placement: started.resources.placement,
                peak_bytes: started.sweep.work.peak.0,
                part_folder,
            };
            self.world.send(rank, &Order::Start(Box::new(setup)));
        }
        Ok(folders)
    }
}

impl Launcher for Leader<'_> {
    fn node_share(&self) -> NodeShare {
        self.world.node_share
    }

    fn spawn_workers(&mut self, pool: WorkerPool, started: &Started) -> Result<Box<dyn Workers + '_>> {
        let token = started.store.leave_token()?;
        let part_folders = self.send_setups(started, token.path(), &pool.part_folders()[0])?;
        let mut slots = vec![pool.slots()];
        let mut threads = BTreeSet::from([started.resources.threads]);
        let mut unable = Vec::new();
        for (rank, answer) in self.answers_of_all()? {
            match answer {
                Answer::Ready { slots: own_slots, threads: own_threads } => {
                    slots.push(own_slots);
                    threads.insert(own_threads);
                }
                Answer::Unable(cause) => unable.push(format!("{}: {cause}", self.name(rank))),
                _ => unreachable!("a rank answers a setup with Ready or Unable"),
            }
        }
        if let Some(cause) = unable.first() {
            refuse!("{} cannot take part; {cause}", counted(unable.len(), "rank"));
        }
        let each = match (threads.first(), threads.last()) {
            (Some(fewest), Some(most)) if fewest < most => format!("{fewest} to {most} threads"),
            _ => counted(started.resources.threads, "thread"),
        };
        info!("{} with {each} each", counted(slots.len(), "MPI rank"));

        // Round by round, so that the first tasks spread over all ranks.
        let slots = slots.as_slice();
        let rounds = 0..slots.iter().copied().max().unwrap_or(0);
        let free: VecDeque<_> =
            rounds.flat_map(|round| (0..slots.len()).filter(move |&rank| round < slots[rank])).collect();
        Ok(Box::new(Ranks { leader: self, pool, slots: free.len(), free, part_folders }))
    }
}

/// All ranks as the workers of one run.
struct Ranks<'a, 'w> {
    leader: &'a mut Leader<'w>,
    pool: WorkerPool,
    slots: usize,
    /// A rank for each slot that has no task.
    free: VecDeque<usize>,
    part_folders: Vec<String>,
}

impl Workers for Ranks<'_, '_> {
    fn slots(&self) -> usize {
        self.slots
    }

    fn has_room(&self) -> bool {
        !self.free.is_empty()
    }

    fn assign(&mut self, id: usize, task: &Task) {
        let rank = self.free.pop_front().expect("tasks are assigned only while there is room");
        debug!("task {id} goes to rank {rank}");
        if rank == LEADER {
            self.pool.assign(id, task);
        } else {
            self.leader.outstanding += 1;
            self.leader.peers[rank].tasks += 1;
            self.leader.world.send(rank, &Order::Do(id, task.clone()));
        }
    }

    fn next_report(&mut self, wait: Duration) -> Option<Report> {
        let leader = &mut *self.leader;
        let (rank, report) = match leader.receive() {
            Some((rank, Answer::Report(report))) => (rank, report),
            Some(_) => return None,
            None => {
                let wait = if leader.outstanding > 0 { wait.min(SHORT_NAP) } else { wait };
                (LEADER, leader.reports.pop_front().or_else(|| self.pool.next_report(wait))?)
            }
        };
        if let Report::Ended(..) = report {
            self.free.push_back(rank);
            if rank != LEADER {
                leader.outstanding -= 1;
                leader.peers[rank].tasks -= 1;
            }
        }
        Some(report)
    }

    fn part_folders(&self) -> Vec<String> {
        self.part_folders.clone()
    }

    fn stop(&mut self) {
        self.pool.stop();
        self.leader.send_to_all(&Order::Stop);
    }
}

impl Drop for Ranks<'_, '_> {
    fn drop(&mut self) {
        if self.leader.outstanding == 0 {
            self.leader.send_to_all(&Order::Finish);
        }
    }
}
