#![expect(unsafe_code, reason = "it has the signatures of the real lock")]

pub(crate) use loom::sync::atomic::AtomicBool;
use loom::sync::{Condvar, MutexGuard};
pub(crate) use loom::thread::{Thread, current as current_thread, park as park_thread};

const UNPOISONED: &str = "a model stops at its first panic";

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().expect(UNPOISONED)
    }
}

pub(super) struct Token;

/// loom's own `try_lock` can block, which would show deadlocks that cannot happen.
pub(super) struct FairLock {
    is_held: Mutex<bool>,
    freed: Condvar,
}

impl FairLock {
    pub(super) fn new() -> Self {
        Self { is_held: Mutex::new(false), freed: Condvar::new() }
    }

    pub(super) fn lock(&self) -> Token {
        let mut is_held = self.is_held.lock();
        while std::mem::replace(&mut *is_held, true) {
            is_held = self.freed.wait(is_held).expect(UNPOISONED);
        }
        Token
    }

    pub(super) fn try_lock(&self) -> Option<Token> {
        let was_held = std::mem::replace(&mut *self.is_held.lock(), true);
        (!was_held).then_some(Token)
    }

    pub(super) unsafe fn unlock(&self, _: Token) {
        let mut is_held = self.is_held.lock();
        self.freed.notify_all();
        *is_held = false;
    }
}
