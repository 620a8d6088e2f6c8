//! The ranks of a job, and sending and receiving between them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, MatchedReceiveVec, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::{error, warn};

use super::watchdog::{GIVE_UP, SILENCE, Stopwatch};
use crate::machine::{self, NodeShare};
use crate::signals;

/// The rank that plans and collects.
pub const LEADER: usize = 0;
/// The nap between polls while a message may be on its way.
pub const SHORT_NAP: Duration = Duration::from_millis(2);

/// This rank's end of the job.
pub struct World {
    ranks: SimpleCommunicator,
    pub node_share: NodeShare,
}

impl World {
    /// Every rank must call this, since the ranks of a node divide its CPUs.
    pub fn new(ranks: SimpleCommunicator) -> World {
        World { node_share: node_share(&ranks), ranks }
    }

    pub fn rank(&self) -> usize {
        self.ranks.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.ranks.size() as usize
    }

    pub fn is_leader(&self) -> bool {
        self.rank() == LEADER
    }

    /// Every rank but the leader.
    pub fn others(&self) -> std::ops::Range<usize> {
        LEADER + 1..self.size()
    }

    /// Sends a message. A long one waits for its receiver, and the job ends if that never takes it.
    pub fn send(&self, rank: usize, message: &impl Serialize) {
        let bytes = serde_json::to_vec(message).expect("messages have string keys and UTF-8 paths");
        let began = Instant::now();
        let mut waited = Stopwatch::new();
        let mut warned = false;
        mpi::request::scope(|scope| {
            let mut request = self.ranks.process_at_rank(rank as i32).immediate_send(scope, bytes.as_slice());
            while let Err(unfinished) = request.test() {
                request = unfinished;
                if began.elapsed() > SHORT_NAP {
                    sleep(SHORT_NAP / 8);
                }
                // The leader reads no messages while it plans or collects, so only a signal ends a wait for it.
                let patience = if signals::received() {
                    SILENCE
                } else if rank == LEADER {
                    continue;
                } else {
                    GIVE_UP
                };
                if waited.read() > patience {
                    self.abort(&format!("rank {rank} takes no messages; run the same command again to continue"));
                } else if waited.read() > SILENCE && !std::mem::replace(&mut warned, true) {
                    warn!("rank {rank} has not taken a message for {} s", SILENCE.as_secs());
                }
            }
        });
    }

    /// A message that has arrived, and its sender.
    pub fn poll<T: DeserializeOwned>(&self) -> Option<(usize, T)> {
        // The first probe may only bring the message in.
        let probe = || self.ranks.any_process().immediate_matched_probe();
        let (bytes, status) = probe().or_else(probe)?.matched_receive_vec::<u8>();
        let rank = status.source_rank() as usize;
        let message = serde_json::from_slice(&bytes).unwrap_or_else(|_| {
            self.abort(&format!("ranks {} and {rank} run different builds of wmsweep; give all the same", self.rank()))
        });
        Some((rank, message))
    }

    /// Waits until every rank has called it.
    pub fn barrier(&self) {
        self.ranks.barrier();
    }

    /// Logs `cause`, and ends every rank without waiting for any.
    pub fn abort(&self, cause: &str) -> ! {
        error!("{cause}");
        self.ranks.abort(1)
    }
}

/// A rank that panicked would otherwise wait in `MPI_Finalize` for the others, and they for it.
impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.ranks.abort(1);
        }
    }
}

/// This rank's share of its node: each CPU is divided among the ranks that may run on it.
fn node_share(world: &SimpleCommunicator) -> NodeShare {
    let node = world.split_shared(world.rank());
    let neighbours = node.size() as usize;
    let mine = machine::affinity();
    let mut all = vec![0u8; mine.len() * neighbours];
    node.all_gather_into(mine.as_slice(), all.as_mut_slice());
    let claims = |cpu: usize| all.iter().skip(cpu).step_by(mine.len()).map(|&claim| f64::from(claim)).sum::<f64>();
    let shares = (0..mine.len()).filter(|&cpu| mine[cpu] == 1).map(|cpu| 1.0 / claims(cpu));
    let share = (shares.sum::<f64>() + 1e-9) as usize;
    NodeShare {
        threads: share.min(machine::cpus_among(neighbours)).max(1),
        local_rank: Some(node.rank() as usize),
        neighbours,
    }
}
