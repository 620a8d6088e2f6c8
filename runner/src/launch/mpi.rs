//! MPI: rank 0 plans, hands tasks to all ranks on demand (itself included), and collects.
//!
//! Messages carry grid points and reports; models and rows travel through the store. Only each rank's main thread
//! calls MPI, and it polls between naps, because a blocking receive spins on a core that the work needs.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mpi::topology::{Rank, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, MatchedReceiveVec, Source};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::{debug, error, info};

use super::series::drive_all;
use super::start::{Means, Scope, Started};
use super::{Finished, Launcher, Report, Request, WorkerPool, Workers};
use crate::backend::Backend;
use crate::error::bad_input;
use crate::execute::{Ending, Executor};
use crate::machine::NodeShare;
use crate::options::Options;
use crate::plan::{Experiment, Task};
use crate::store::{Frozen, Store};
use crate::words::counted;
use crate::{machine, signals};

const LEADER: Rank = 0;
/// The nap between polls while a message may be on its way, and while the rank has its hands full.
const SHORT_NAP: Duration = Duration::from_millis(2);
const LONG_NAP: Duration = Duration::from_millis(50);
/// Reports stay below the size up to which MPI sends without waiting, so two ranks never wait for each other.
const LONGEST_CAUSE: usize = 500;

/// From the leader to a rank.
#[derive(Serialize, Deserialize)]
enum Order {
    Start(Box<Briefing>),
    Do(usize, Task),
    Stop,
    Leave,
}

/// What a rank needs to do tasks. It reads no grid file.
#[derive(Serialize, Deserialize)]
struct Briefing {
    dir: PathBuf,
    /// A file that the leader has just made in `dir`.
    token: PathBuf,
    frozen: Frozen,
    options: Options,
    backend: Backend,
    peak_bytes: f64,
    /// The folder of parts that all ranks share, if they do.
    part_folder: Option<String>,
}

/// From a rank to the leader.
#[derive(Serialize, Deserialize)]
enum Answer {
    Ready { slots: usize, threads: usize },
    Unable(String),
    Report(Report),
}

/// This rank's end of the job.
struct World {
    ranks: SimpleCommunicator,
    node_share: NodeShare,
    /// Tasks that other ranks have not answered for.
    outstanding: usize,
}

/// Takes part in the job that a launcher has started.
pub fn run(request: &Request) -> Result<Vec<Finished>> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).context("MPI was started twice")?;
    let mut world = World { node_share: node_share(&universe.world()), ranks: universe.world(), outstanding: 0 };
    if world.ranks.rank() != LEADER {
        // The leader reports every error, and its exit status is the job's.
        world.serve(request.flags);
        return Ok(Vec::new());
    }
    let outcome = drive_all(request, &mut world);
    if let (Err(error), 1..) = (&outcome, world.outstanding) {
        error!("{error:#}");
        world.ranks.abort(1);
    }
    world.send_to_all(&Order::Leave);
    outcome
}

/// This rank's share of its node: each CPU is divided among the ranks that may run on it.
fn node_share(world: &SimpleCommunicator) -> NodeShare {
    let node = world.split_shared(world.rank());
    let (mine, neighbours) = (machine::affinity(), node.size() as usize);
    let mut all = vec![0u8; mine.len() * neighbours];
    node.all_gather_into(mine.as_slice(), all.as_mut_slice());
    let claims = |cpu: usize| all.iter().skip(cpu).step_by(mine.len()).map(|&claim| f64::from(claim)).sum::<f64>();
    let shares: Vec<_> = (0..mine.len()).filter(|&cpu| mine[cpu] == 1).map(|cpu| 1.0 / claims(cpu)).collect();
    let share = (shares.iter().sum::<f64>() + 1e-9) as usize;
    let allocated = machine::variable(&["SLURM_CPUS_ON_NODE"]).map_or(usize::MAX, |cpus| cpus / neighbours);
    NodeShare {
        threads: share.min(allocated).min(machine::cpus()).max(1),
        local_rank: Some(node.rank() as usize),
        neighbours,
    }
}

impl World {
    fn others(&self) -> std::ops::Range<Rank> {
        LEADER + 1..self.ranks.size()
    }

    fn send(&self, rank: Rank, message: &impl Serialize) {
        let bytes = serde_json::to_vec(message).expect("messages have string keys and UTF-8 paths");
        self.ranks.process_at_rank(rank).send(bytes.as_slice());
    }

    fn send_to_all(&self, order: &Order) {
        self.others().for_each(|rank| self.send(rank, order));
    }

    fn poll<T: DeserializeOwned>(&self) -> Option<(Rank, T)> {
        // The first probe may only bring the message in.
        let probe = || self.ranks.any_process().immediate_matched_probe();
        let (bytes, status) = probe().or_else(probe)?.matched_receive_vec::<u8>();
        Some((status.source_rank(), serde_json::from_slice(&bytes).expect("all ranks run the same wmsweep")))
    }

    /// The life of every rank but the leader.
    fn serve(&self, flags: Options) {
        let (mut pool, mut told, mut nap) = (None::<WorkerPool>, false, SHORT_NAP);
        loop {
            match (self.poll().map(|(_, order)| order), &mut pool) {
                (Some(Order::Start(briefing)), _) => match self.muster(*briefing, flags) {
                    Ok((mustered, threads)) => {
                        self.send(LEADER, &Answer::Ready { slots: mustered.slots(), threads });
                        pool = Some(mustered);
                    }
                    Err(error) => {
                        let cause = format!("rank {} on {}: {error:#}", self.ranks.rank(), machine::host());
                        self.send(LEADER, &Answer::Unable(shortened(cause)));
                    }
                },
                (Some(Order::Do(id, task)), Some(pool)) => pool.assign(id, &task),
                (Some(Order::Stop), Some(pool)) => pool.stop(),
                (Some(Order::Leave), _) => return,
                (_, None) => sleep(SHORT_NAP),
                (None, Some(pool)) => {
                    // An answer to a report comes at once or not for long, so the naps grow.
                    nap = (nap + nap / 8).min(LONG_NAP);
                    if let Some(Report::Ended(id, ending)) =
                        pool.next_report(if pool.has_room() { nap } else { LONG_NAP })
                    {
                        let ending = match ending {
                            Ending::Failed(cause) => Ending::Failed(shortened(cause)),
                            Ending::Unstorable(cause) => Ending::Unstorable(shortened(cause)),
                            ending => ending,
                        };
                        self.send(LEADER, &Answer::Report(Report::Ended(id, ending)));
                        nap = SHORT_NAP / 4;
                    }
                    if signals::received() && !std::mem::replace(&mut told, true) {
                        // A launcher may follow TERM with KILL within a second, so don't wait for the order.
                        pool.stop();
                        self.send(LEADER, &Answer::Report(Report::Signalled));
                    }
                }
            }
        }
    }

    fn muster(&self, briefing: Briefing, flags: Options) -> Result<(WorkerPool, usize)> {
        let Briefing { dir, token, frozen, options, backend, peak_bytes, part_folder } = briefing;
        ensure!(
            token.exists(),
            "it cannot see {}; choose an --out on a file system that all nodes share",
            dir.display()
        );
        ensure!(backend.numerics() == frozen.numerics, "it runs another version of wmsweep than rank 0");
        let means =
            Means::new(Options { threads: flags.threads.or(options.threads), ..options }, backend, self.node_share)?;
        let (rank, engine) = (self.ranks.rank(), means.engine.describe());
        debug!("rank {rank} on {}: {} on {engine}", machine::host(), counted(means.threads, "thread"));
        let executor = Executor {
            experiment: Arc::new(Experiment::thaw(&frozen)?),
            store: Store::existing(&dir)?.writable()?,
            part_folder: part_folder.unwrap_or_else(Store::new_part_folder),
            engine: means.engine,
        };
        Ok((WorkerPool::new(executor, means.threads, self.node_share, peak_bytes)?, means.threads))
    }
}

fn shortened(cause: String) -> String {
    cause.chars().take(LONGEST_CAUSE).collect()
}

/// A rank that panicked would otherwise wait in `MPI_Finalize` for the others, and they for it.
impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.ranks.abort(1);
        }
    }
}

impl Launcher for World {
    fn node_share(&self) -> NodeShare {
        self.node_share
    }

    fn spawn_workers(&mut self, pool: WorkerPool, started: &Started) -> Result<Box<dyn Workers + '_>> {
        let token = started.store.leave_token()?;
        token.path().to_str().context("under MPI, --out must be a UTF-8 path").map_err(bad_input)?;
        self.send_to_all(&Order::Start(Box::new(Briefing {
            dir: std::path::absolute(started.store.dir())?,
            token: token.path().to_owned(),
            frozen: started.run.frozen.clone(),
            options: started.means.options,
            backend: started.means.backend,
            peak_bytes: started.sweep.work.peak.0,
            part_folder: matches!(started.scope, Scope::Slice(..)).then(|| started.part_folder()),
        })));

        let (mut slots, mut threads) = (vec![(LEADER, pool.slots())], vec![started.means.threads]);
        let (mut unable, mut early) = (Vec::new(), Vec::new());
        while slots.len() + unable.len() < self.ranks.size() as usize {
            match self.poll() {
                Some((rank, Answer::Ready { slots: count, threads: own })) => {
                    slots.push((rank, count));
                    threads.push(own);
                }
                Some((_, Answer::Unable(cause))) => unable.push(cause),
                Some((_, Answer::Report(report))) => early.push(report),
                None => sleep(SHORT_NAP),
            }
        }
        if let Some(cause) = unable.first() {
            return Err(bad_input(anyhow!("{} cannot take part; {cause}", counted(unable.len(), "rank"))));
        }
        let (fewest, most) = (threads.iter().min().unwrap_or(&1), threads.iter().max().unwrap_or(&1));
        let each = if fewest == most { counted(*most, "thread") } else { format!("{fewest} to {most} threads") };
        info!("{} with {each} each", counted(slots.len(), "MPI rank"));

        // Round by round, so that the first tasks spread over all ranks.
        slots.sort_unstable();
        let rounds = 0..slots.iter().map(|&(_, count)| count).max().unwrap_or(0);
        let round = |round| slots.iter().filter(move |&&(_, count)| round < count).map(|&(rank, _)| rank);
        let free: VecDeque<_> = rounds.flat_map(round).collect();
        Ok(Box::new(Ranks { world: self, pool, slots: free.len(), free, early }))
    }
}

/// All ranks as workers.
struct Ranks<'a> {
    world: &'a mut World,
    pool: WorkerPool,
    slots: usize,
    /// A rank for each slot that has no task.
    free: VecDeque<Rank>,
    /// Reports that came while the ranks were being briefed.
    early: Vec<Report>,
}

impl Workers for Ranks<'_> {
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
            self.world.outstanding += 1;
            self.world.send(rank, &Order::Do(id, task.clone()));
        }
    }

    fn next_report(&mut self, wait: Duration) -> Option<Report> {
        let mut own = |wait| Some((LEADER, self.pool.next_report(wait)?));
        let (rank, report) =
            self.early.pop().map(|report| (LEADER, report)).or_else(|| own(Duration::ZERO)).or_else(|| {
                match self.world.poll() {
                    Some((rank, Answer::Report(report))) => Some((rank, report)),
                    _ => own(if self.world.outstanding > 0 { wait.min(SHORT_NAP) } else { wait }),
                }
            })?;
        if let Report::Ended(..) = report {
            self.world.outstanding -= usize::from(rank != LEADER);
            self.free.push_back(rank);
        }
        Some(report)
    }

    fn stop(&mut self) {
        self.pool.stop();
        self.world.send_to_all(&Order::Stop);
    }
}
