//! The cache of scripts that EVAL and SCRIPT LOAD fill and EVALSHA reads.

use std::borrow::Borrow;
use std::collections::{HashMap, VecDeque};

use super::bridge::Pinned;
use super::header::{self, Flags};
use super::vm::Vm;
use crate::dispatch::Outcome;

/// How many scripts that arrived only through EVAL are kept. A client that writes its arguments
/// into the source sends a new one every time.
const MAX_EVALUATED: usize = 5_000;

/// A SHA-1 in lower-case hexadecimal, which names a script.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Digest([u8; Self::LENGTH]);

impl Digest {
    pub const LENGTH: usize = 40;

    pub fn of(source: &[u8]) -> Self {
        let bytes = sha1_smol::Sha1::from(source).digest().bytes();
        let nibble = |at: usize| bytes[at / 2] >> (4 - at % 2 * 4) & 15;
        Self(std::array::from_fn(|at| b"0123456789abcdef"[usize::from(nibble(at))]))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Digest {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Script {
    pub code: Pinned,
    /// `None` without a shebang.
    pub flags: Option<Flags>,
    pub is_one_line: bool,
    /// It came through SCRIPT LOAD, so it stays until SCRIPT FLUSH.
    is_loaded: bool,
    /// It has run since eviction last looked at it.
    is_in_use: bool,
}

#[derive(Default)]
pub(super) struct Scripts {
    by_digest: HashMap<Digest, Script, ahash::RandomState>,
    /// Candidates for eviction, oldest first.
    evaluated: VecDeque<Digest>,
}

impl Scripts {
    pub fn len(&self) -> usize {
        self.by_digest.len()
    }

    /// Finds a script by its digest, in either case.
    pub fn get(&mut self, digest: &[u8]) -> Option<Script> {
        let script = match self.by_digest.get_mut(digest) {
            Some(script) => script,
            None => self.by_digest.get_mut(&digest.to_ascii_lowercase()[..])?,
        };
        script.is_in_use = true;
        Some(*script)
    }

    /// Finds or compiles a script for EVAL.
    pub fn evaluate(&mut self, vm: &mut Vm, digest: Digest, source: &[u8]) -> Outcome<Script> {
        if let Some(script) = self.get(&digest.0) {
            return Ok(script);
        }
        let script = compile(vm, source)?;
        self.make_room(vm);
        self.by_digest.insert(digest, script);
        self.evaluated.push_back(digest);
        Ok(script)
    }

    pub fn load(&mut self, vm: &mut Vm, digest: Digest, source: &[u8]) -> Outcome {
        let script = self.get(&digest.0).map_or_else(|| compile(vm, source), Ok)?;
        self.by_digest.insert(digest, Script { is_loaded: true, ..script });
        Ok(())
    }

    pub fn flush(&mut self, vm: &mut Vm) {
        vm.release(std::mem::take(self).by_digest.into_values().map(|script| script.code));
        vm.collect_garbage();
    }

    fn make_room(&mut self, vm: &mut Vm) {
        while self.evaluated.len() >= MAX_EVALUATED
            && let Some(digest) = self.evaluated.pop_front()
        {
            let Some(script) = self.by_digest.get_mut(&digest).filter(|script| !script.is_loaded)
            else {
                continue;
            };
            if std::mem::take(&mut script.is_in_use) {
                self.evaluated.push_back(digest);
            } else {
                vm.release(self.by_digest.remove(&digest).map(|script| script.code));
            }
        }
    }
}

fn compile(vm: &mut Vm, source: &[u8]) -> Outcome<Script> {
    let (flags, code) = header::parse_script(source)?;
    let is_one_line = !code.trim_ascii_end().contains(&b'\n');
    Ok(Script {
        code: vm.compile_script(code)?,
        flags,
        is_one_line,
        is_loaded: false,
        is_in_use: false,
    })
}
