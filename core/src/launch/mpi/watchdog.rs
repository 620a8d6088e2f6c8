//! Noticing a rank that hangs. MPI reports one that dies, but not one that is frozen or stuck on a file system.

use std::time::{Duration, Instant};

/// A rank that has said nothing for this long is asked whether it is alive.
const PING_AFTER: Duration = Duration::from_secs(5);
/// A rank that owes an answer for this long is named.
pub const SILENCE: Duration = Duration::from_secs(15);
/// A rank that owes an answer for this long ends the job, which would otherwise idle until its time limit.
pub const GIVE_UP: Duration = Duration::from_secs(600);
/// A rank whose tasks have not advanced for this long is named. It may just have a very large cell.
pub const STALL: Duration = Duration::from_secs(900);

/// Time spent watching. A gap between two readings counts for at most a second, since the watcher was busy then, or
/// the whole job was suspended.
pub struct Stopwatch {
    read_at: Instant,
    watched: Duration,
}

impl Stopwatch {
    pub fn new() -> Stopwatch {
        Stopwatch { read_at: Instant::now(), watched: Duration::ZERO }
    }

    pub fn read(&mut self) -> Duration {
        let previous = std::mem::replace(&mut self.read_at, Instant::now());
        self.watched += (self.read_at - previous).min(Duration::from_secs(1));
        self.watched
    }
}

/// What is to be done about a rank.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Alarm {
    /// Ask whether it is alive.
    Ping,
    /// Warn that it does not answer.
    Silent,
    /// End the job.
    Lost,
}

/// When one rank was last heard from, and last made progress. Times are readings of one [`Stopwatch`].
#[derive(Clone, Default)]
pub struct Watchdog {
    /// The time of its last message, or of the ping that it has yet to answer.
    since: Duration,
    raised: Option<Alarm>,
    advanced: Duration,
}

impl Watchdog {
    /// Notes a message, and says whether the rank had been named as silent.
    pub fn hear(&mut self, now: Duration) -> bool {
        self.since = now;
        self.raised.take() > Some(Alarm::Ping)
    }

    /// Notes whether its tasks stand still, and says whether that is due a warning.
    pub fn is_stalled(&mut self, now: Duration, stands_still: bool) -> bool {
        let is_due = stands_still && now - self.advanced > STALL;
        if is_due || !stands_still {
            self.advanced = now;
        }
        is_due
    }

    /// The next alarm, if it is due. Each is raised once in a silence.
    pub fn check(&mut self, now: Duration) -> Option<Alarm> {
        let (alarm, after) = match self.raised {
            None => (Alarm::Ping, PING_AFTER),
            Some(Alarm::Ping) => (Alarm::Silent, SILENCE),
            Some(Alarm::Silent) => (Alarm::Lost, GIVE_UP),
            Some(Alarm::Lost) => return None,
        };
        if now - self.since < after {
            return None;
        }
        if alarm == Alarm::Ping {
            self.since = now;
        }
        self.raised = Some(alarm);
        self.raised
    }

    /// Whether it has been given up.
    pub fn is_lost(&self) -> bool {
        self.raised == Some(Alarm::Lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The alarms of 1,000 s, for a rank that answers every ping until second `hangs_at`.
    fn alarms(hangs_at: u64) -> Vec<(u64, Alarm)> {
        let mut watchdog = Watchdog::default();
        let check = |second| {
            let now = Duration::from_secs(second);
            let alarm = watchdog.check(now)?;
            if alarm == Alarm::Ping && second < hangs_at {
                assert!(!watchdog.hear(now));
                return None;
            }
            Some((second, alarm))
        };
        (0..1000).filter_map(check).collect()
    }

    #[test]
    fn only_a_silent_rank_is_named_and_then_given_up() {
        assert_eq!(alarms(1000), []);
        assert_eq!(alarms(98), [(100, Alarm::Ping), (115, Alarm::Silent), (700, Alarm::Lost)]);
    }

    #[test]
    fn tasks_that_stand_still_are_named_once_in_a_while() {
        let mut watchdog = Watchdog::default();
        let warned = (0..2000).filter(|&second| watchdog.is_stalled(Duration::from_secs(second), second > 100));
        assert_eq!(warned.collect::<Vec<_>>(), [1001, 1902]);
    }

    #[test]
    fn a_suspension_counts_for_a_second() {
        let mut stopwatch = Stopwatch { read_at: Instant::now() - Duration::from_secs(5), watched: Duration::ZERO };
        assert_eq!(stopwatch.read(), Duration::from_secs(1));
    }
}
