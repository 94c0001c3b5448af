//! A loopback port that stays the same while the server behind it comes and goes, and whose
//! connections a test can cut.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: Option<u16>,
    streams: Vec<TcpStream>,
}

/// With no target.
impl Default for Proxy {
    fn default() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::downgrade(&proxy.state);
        thread::spawn(move || accept(&listener, &state));
        proxy
    }
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let proxy = Self::default();
        proxy.switch_to(Some(target));
        proxy
    }

    /// Cuts every connection. With no target, new ones are closed at once.
    pub fn switch_to(&self, target: Option<u16>) {
        let mut state = self.state.lock().unwrap();
        state.target = target;
        state.streams.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.switch_to(None);
        self.state = Arc::default();
        // Wakes the thread, which finds the state gone.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn accept(listener: &TcpListener, state: &Weak<Mutex<State>>) {
    while let (Ok((near, _)), Some(state)) = (listener.accept(), state.upgrade()) {
        let mut state = state.lock().unwrap();
        let far = state.target.and_then(|port| TcpStream::connect(("127.0.0.1", port)).ok());
        let Some(far) = far else { continue };
        for (from, to) in [(&near, &far), (&far, &near)] {
            let _ = to.set_nodelay(true);
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || {
                let _ = io::copy(&mut from, &mut to);
                let _ = to.shutdown(Shutdown::Both);
            });
        }
        state.streams.extend([near, far]);
    }
}
