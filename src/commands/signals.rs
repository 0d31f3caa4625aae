//! Ctrl-C and SIGTERM: ask the run to save and stop, and see that it does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A round or a disk that takes longer than this is cut off. The last checkpoint is whole either way.
const GRACE: Duration = Duration::from_millis(4500);
const POLL: Duration = Duration::from_millis(100);

pub struct Signals {
    pub interrupt: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

impl Signals {
    pub fn install() -> std::io::Result<Self> {
        let signals = Self { interrupt: Arc::default(), received: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, signals.received.clone(), signal as usize)?;
            flag::register(signal, signals.interrupt.clone())?;
        }
        let watcher = Self { interrupt: signals.interrupt.clone(), received: signals.received.clone() };
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            loop {
                std::thread::sleep(POLL);
                if let Some(status) = watcher.exit_status() {
                    std::thread::sleep(GRACE);
                    signal_hook::low_level::exit(status.into());
                }
            }
        })?;
        Ok(signals)
    }

    /// 128 + the signal, if one came.
    pub fn exit_status(&self) -> Option<u8> {
        Some(self.received.load(Ordering::Relaxed)).filter(|&signal| signal > 0).map(|signal| 128 + signal as u8)
    }
}
