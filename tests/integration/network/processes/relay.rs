//! A TCP relay on loopback that can ration bytes, go silent, and lead to a restarted coordinator.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

#[derive(Default)]
struct State {
    target: String,
    allowance: usize,
    /// Connections made before the last change of this carry nothing more, and never close.
    silences: usize,
    ended: bool,
}

type Shared = Arc<(Mutex<State>, Condvar)>;

pub struct Relay {
    pub address: String,
    shared: Shared,
}

impl Relay {
    /// Until it leads somewhere, it hangs up on every caller.
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), shared: Shared::default() };
        relay.ration(usize::MAX);
        let shared = Arc::clone(&relay.shared);
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let state = shared.0.lock().unwrap();
                if state.ended {
                    break;
                }
                let Ok(target) = TcpStream::connect(&state.target) else { continue };
                for (from, to) in [(&caller, &target), (&target, &caller)] {
                    let (from, to, shared, born) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&shared), state.silences);
                    thread::spawn(move || carry(from, to, &shared, born));
                }
            }
        });
        relay
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.0.lock().unwrap());
        self.shared.1.notify_all();
    }

    pub fn lead_to(&self, target: String) {
        self.change(|state| state.target = target);
    }

    /// Carries about this many more bytes, and then holds everything.
    pub fn ration(&self, bytes: usize) {
        self.change(|state| state.allowance = bytes);
    }

    pub fn go_silent(&self) {
        self.change(|state| state.silences += 1);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.change(|state| state.ended = true);
        TcpStream::connect(&self.address).ok();
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, (state, changed): &(Mutex<State>, Condvar), born: usize) {
    to.set_nodelay(true).ok();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let held = |state: &mut State| !state.ended && (state.silences > born || length > 0 && state.allowance == 0);
        let mut state = changed.wait_while(state.lock().unwrap(), held).unwrap();
        state.allowance = state.allowance.saturating_sub(length);
        drop(state);
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            to.shutdown(Shutdown::Write).ok();
            return;
        }
    }
}
