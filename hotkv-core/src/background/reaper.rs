use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use parking_lot::Mutex;

type Garbage = Box<dyn Send>;

/// Below this many bytes, freeing at once is cheaper than waking a thread.
const WORTH_SENDING: usize = 256 * 1024;

/// Frees large values on its own thread, so that deleting one holds up nobody.
#[derive(Default)]
pub(crate) struct Reaper(Mutex<Option<(Sender<Garbage>, JoinHandle<()>)>>);

impl Reaper {
    #[inline]
    pub(crate) fn discard(&self, garbage: impl Send + 'static, footprint: usize) {
        if footprint >= WORTH_SENDING {
            self.send(Box::new(garbage));
        }
    }

    /// If the thread cannot be had, the garbage is dropped here, which is only slower.
    fn send(&self, garbage: Garbage) {
        let mut running = self.0.lock();
        if running.is_none() {
            let (sender, receiver) = crossbeam_channel::unbounded();
            let thread = super::spawn("hotkv-reaper", move || receiver.iter().for_each(drop));
            *running = thread.ok().map(|thread| (sender, thread));
        }
        if let Some((sender, _)) = &*running {
            _ = sender.send(garbage);
        }
    }

    pub(crate) fn stop(&self) {
        let running = self.0.lock().take();
        if let Some((sender, thread)) = running {
            drop(sender);
            super::join(thread);
        }
    }
}
