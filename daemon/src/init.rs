//! The duties of a first process, in a container or a sandbox: end on SIGTERM, and reap orphans.
//!
//! Linux hands orphans to the main thread, while a command stays the child of the thread that started it.
//! So the daemon gets a thread of its own, and the main thread reaps only its own children. It can then
//! never take a command's exit status.

use std::sync::mpsc;
use std::thread;

use anyhow::{Result, anyhow};
use rustix::process::{WaitOptions, wait};
use tokio::signal::unix::{SignalKind, signal};

/// Linux's `__WNOTHREAD`.
const THIS_THREAD_ONLY: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);

pub fn serve<F: Future<Output = Result<()>>>(work: impl FnOnce() -> F + Send + 'static) -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    use_built_in_resolver();

    let (child_ended, endings) = mpsc::sync_channel(1);
    let daemon = thread::Builder::new().name("daemon".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(run_until_signalled(work(), child_ended));
        // Kills the commands, now that the connection is gone, and does not wait for a slow DNS lookup.
        runtime.shutdown_background();
        result
    })?;
    for () in endings {
        while cfg!(target_os = "linux") && matches!(wait(WaitOptions::NOHANG | THIS_THREAD_ONLY), Ok(Some(_)))
        {
        }
    }
    daemon.join().map_err(|_| anyhow!("the daemon's thread panicked"))?
}

async fn run_until_signalled(
    work: impl Future<Output = Result<()>>,
    child_ended: mpsc::SyncSender<()>,
) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut children = signal(SignalKind::child())?;
    let wake_reaper = async {
        while children.recv().await.is_some() {
            // A full channel means that the reaper is about to look anyway.
            let _ = child_ended.try_send(());
        }
    };
    tokio::select! {
        biased;
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = wake_reaper => Ok(()),
        ended = work => ended,
    }
}

/// An image's `nsswitch.conf` may name plug-ins built for its own libc, and loading one crashes a static binary.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn use_built_in_resolver() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: both strings are static and end in NUL, and no other thread exists yet.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
