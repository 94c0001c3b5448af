//! Telling the engine which keys a pipeline is about to use.

use hotkv_core::AnyStore;

use crate::dispatch::TABLE;
use crate::resp::{ArgsBuf, Limits, Parser};

/// How far ahead it reads, in requests and in bytes.
const REQUESTS: usize = 16;
const BYTES: usize = 8 * 1024;
/// How many requests it lets pass after a look that was of no use.
const REST: usize = 1024;

#[derive(Default)]
pub(super) struct LookAhead {
    /// How many requests come before the next look.
    skip: usize,
}

impl LookAhead {
    /// Call it after each request, with the input that follows.
    #[inline]
    pub(super) fn step(&mut self, store: &AnyStore, input: &[u8], limits: Limits) {
        match self.skip {
            0 if input.is_empty() => {}
            0 => self.skip = look(store, input, limits),
            _ => self.skip -= 1,
        }
    }
}

/// It takes the first key of each request, or for one without, its name, which does no harm.
#[inline(never)]
fn look(store: &AnyStore, input: &[u8], limits: Limits) -> usize {
    let mut input = &input[..input.len().min(BYTES)];
    let (mut parser, mut keys) = (Parser::default(), ArgsBuf::default());
    while keys.args().len() < REQUESTS
        && let Ok(Some(request)) = parser.parse(input, limits)
    {
        let first_key = TABLE.find(&request.args).map_or(0, |command| command.keys.first);
        keys.push(request.args.get(first_key as usize).unwrap_or_default());
        input = &input[request.length..];
    }
    match keys.args().len() {
        0 | 1 => 0,
        count if store.prefetch(keys.args()) => count - 1,
        _ => REST,
    }
}
