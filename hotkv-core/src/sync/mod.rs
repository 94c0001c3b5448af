//! The locks that order operations and waits. Under `--cfg hotkv_loom` they are loom's, so that
//! the models can see them.

#[cfg_attr(hotkv_loom, path = "model.rs")]
mod real;
mod set;

pub(crate) use real::{AtomicBool, Mutex, Thread, current_thread, park_thread};
pub(crate) use set::{Held, MutexSet};
