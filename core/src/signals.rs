//! Stopping on a signal: it raises a flag that every long loop looks at.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::flag;

static RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static NOTHING_AT_STAKE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A signal stopped the work.
#[derive(Debug, thiserror::Error)]
#[error("stopped by a signal")]
pub struct Interrupted;

/// From now on the signals of a user, a closed terminal, a scheduler and a limit on CPU time ask the process to stop. A
/// second Ctrl-C ends it at once.
pub fn catch() -> std::io::Result<()> {
    let interrupted = Arc::<AtomicBool>::default();
    flag::register_conditional_shutdown(SIGINT, 1, Arc::clone(&interrupted))?;
    flag::register(SIGINT, interrupted)?;
    let hangup = (!is_under_nohup()).then_some(SIGHUP);
    for signal in [SIGTERM, SIGINT, SIGUSR1, SIGUSR2, SIGXCPU].into_iter().chain(hangup) {
        flag::register_conditional_shutdown(signal, 1, Arc::clone(&NOTHING_AT_STAKE))?;
        flag::register(signal, Arc::clone(&RECEIVED))?;
    }
    // A limit on file sizes then fails the write, which is reported, instead of killing the process.
    flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Whether the process was started with HUP ignored, so that it outlives its terminal.
#[allow(unsafe_code, reason = "a call to the C library")]
fn is_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Does `work` that writes nothing and may take long, such as expanding a huge grid. A signal meanwhile ends the
/// process at once.
pub fn abandonable<T>(work: impl FnOnce() -> T) -> T {
    NOTHING_AT_STAKE.store(true, Ordering::Relaxed);
    let done = work();
    NOTHING_AT_STAKE.store(false, Ordering::Relaxed);
    done
}

/// Whether a signal has asked the process to stop.
pub fn received() -> bool {
    RECEIVED.load(Ordering::Relaxed)
}

/// Fails if a signal has asked the process to stop.
pub fn check() -> Result<(), Interrupted> {
    if received() { Err(Interrupted) } else { Ok(()) }
}
