//! Lists, and the pops and moves that wait on them.

use std::time::Duration;

use hotkv_core::{End, ListSearch, Moved, Popped, PoppedMany, Side};

use super::prelude::*;
use crate::dispatch::{parse_integer, parse_seconds};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "list", commands: &[
    Command::new("blmove", 6, &[Write, Blocking], Keys::TWO, blmove, "Moves an element from one list to another, waiting for one if need be."),
    Command::new("blmoveany", -7, &[Write, Blocking, Own], Keys::NONE.and_found_by(find_move_keys), blmoveany, "Moves an element from the first list that has one to another list, waiting if none has."),
    Command::new("blmpop", -5, &[Write, Blocking], Keys::NONE.and_counted_at(2), blmpop, "Takes elements from the first list that has any, waiting if none has."),
    Command::new("blpop", -3, &[Write, Blocking], Keys::BEFORE_TIMEOUT, blpop, "Takes the head of the first list that has one, waiting if none has."),
    Command::new("brpop", -3, &[Write, Blocking], Keys::BEFORE_TIMEOUT, brpop, "Takes the tail of the first list that has one, waiting if none has."),
    Command::new("brpoplpush", 4, &[Write, Blocking], Keys::TWO, brpoplpush, "BLMOVE from the tail to the head."),
    Command::new("lindex", 3, &[ReadOnly], Keys::ONE, lindex, "Returns the element at an index."),
    Command::new("linsert", 5, &[Write, DenyOom], Keys::ONE, linsert, "Inserts an element before or after another."),
    Command::new("llen", 2, &[ReadOnly], Keys::ONE, llen, "Returns the length of a list."),
    Command::new("lmove", 5, &[Write], Keys::TWO, lmove, "Moves an element from one list to another."),
    Command::new("lmpop", -4, &[Write], Keys::NONE.and_counted_at(1), lmpop, "Takes elements from the first list that has any."),
    Command::new("lpop", -2, &[Write], Keys::ONE, lpop, "Takes elements from the head."),
    Command::new("lpos", -3, &[ReadOnly], Keys::ONE, lpos, "Returns the indexes of the elements that equal a value."),
    Command::new("lpush", -3, &[Write, DenyOom], Keys::ONE, lpush, "Adds elements at the head."),
    Command::new("lpushx", -3, &[Write, DenyOom], Keys::ONE, lpushx, "Adds elements at the head of a list that exists."),
    Command::new("lrange", 4, &[ReadOnly], Keys::ONE, lrange, "Returns the elements between two indexes."),
    Command::new("lrem", 4, &[Write], Keys::ONE, lrem, "Removes elements that equal a value."),
    Command::new("lset", 4, &[Write, DenyOom], Keys::ONE, lset, "Replaces the element at an index."),
    Command::new("ltrim", 4, &[Write], Keys::ONE, ltrim, "Keeps only the elements between two indexes."),
    Command::new("rpop", -2, &[Write], Keys::ONE, rpop, "Takes elements from the tail."),
    Command::new("rpoplpush", 3, &[Write], Keys::TWO, rpoplpush, "LMOVE from the tail to the head."),
    Command::new("rpush", -3, &[Write, DenyOom], Keys::ONE, rpush, "Adds elements at the tail."),
    Command::new("rpushx", -3, &[Write, DenyOom], Keys::ONE, rpushx, "Adds elements at the tail of a list that exists."),
]};

const ENDS: &[(&str, End)] = &[("left", End::Left), ("right", End::Right)];

impl Encode for Popped {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        out.put((&self.key, &self.value));
    }
}

impl Encode for PoppedMany {
    fn encode(&self, out: &mut Reply) {
        out.put((&self.key, &self.values));
    }
}

impl Encode for Moved {
    fn encode(&self, out: &mut Reply) {
        out.put((&self.source, &self.value));
    }
}

fn lpush(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.lpush(args.bytes()?, args)?)
}

fn rpush(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.rpush(args.bytes()?, args)?)
}

fn lpushx(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.lpushx(args.bytes()?, args)?)
}

fn rpushx(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.rpushx(args.bytes()?, args)?)
}

fn llen(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.llen(args.bytes()?)?)
}

fn lindex(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, index] = args.fixed()?;
    let index = index_into(cx, key, index)?;
    cx.reply(cx.store.lindex(key, index)?)
}

fn lset(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, index, value] = args.fixed()?;
    let index = index_into(cx, key, index)?;
    cx.reply(cx.store.lset(key, index, value)?)
}

/// Redis looks at the key before the index, so a bad index is an error only if there is a list.
/// Otherwise it stands for one that no list has.
fn index_into(cx: &Context, key: &[u8], index: &[u8]) -> Outcome<i64> {
    parse_integer(index)
        .or_else(|bad| if cx.store.llen(key)? > 0 { Err(bad) } else { Ok(i64::MAX) })
}

fn lrange(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.lrange(args.bytes()?, args.integer()?, args.integer()?)?)
}

fn ltrim(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.ltrim(args.bytes()?, args.integer()?, args.integer()?)?)
}

fn lrem(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.lrem(args.bytes()?, args.integer()?, args.bytes()?)?)
}

fn linsert(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let side = args.choice(&[("before", Side::Before), ("after", Side::After)])?;
    let [pivot, value] = args.fixed()?;
    let length = cx.store.linsert(key, side, pivot, value)?;
    cx.reply(length.map_or(-1, |length| length as i64))
}

fn lpos(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, value] = args.fixed()?;
    let (mut search, mut wants_array) = (ListSearch::default(), false);
    let zero_is_all = |limit| if limit == 0 { usize::MAX } else { limit };
    while let Some(option) = args.option() {
        match &*option {
            b"rank" => (search.from, search.skip) = parse_rank(&mut args)?,
            b"count" => {
                search.count =
                    zero_is_all(args.integer_or(0..=i64::MAX, "COUNT can't be negative")?);
                wants_array = true;
            }
            b"maxlen" => {
                search.max_len =
                    zero_is_all(args.integer_or(0..=i64::MAX, "MAXLEN can't be negative")?);
            }
            _ => return Err(Failure::syntax()),
        }
    }
    let indexes = cx.store.lpos(key, value, search)?;
    if wants_array { cx.reply(indexes) } else { cx.reply(indexes.first()) }
}

/// The end to search from, and how many matches to skip.
fn parse_rank(args: &mut Args) -> Outcome<(End, usize)> {
    let rank = args.integer_in(-i64::MAX..=i64::MAX)?;
    let skip = rank.unsigned_abs().checked_sub(1).ok_or_else(|| {
        Failure::new(
            "RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use \
             negative to start from the end of the list",
        )
    })?;
    Ok((if rank > 0 { End::Left } else { End::Right }, skip.try_into().unwrap_or(usize::MAX)))
}

fn lpop(cx: &mut Context, args: Args) -> Outcome {
    match key_and_count(cx, args)? {
        (key, None) => cx.out.put(cx.store.lpop(key)?),
        (key, Some(count)) => cx.out.array_or_null(cx.store.lpop_count(key, count)?),
    }
    Ok(())
}

fn rpop(cx: &mut Context, args: Args) -> Outcome {
    match key_and_count(cx, args)? {
        (key, None) => cx.out.put(cx.store.rpop(key)?),
        (key, Some(count)) => cx.out.array_or_null(cx.store.rpop_count(key, count)?),
    }
    Ok(())
}

fn key_and_count<'a>(cx: &Context, mut args: Args<'a>) -> Outcome<(&'a [u8], Option<usize>)> {
    let key = args.bytes()?;
    match args.len() {
        0 => Ok((key, None)),
        1 => Ok((key, Some(args.natural()?))),
        _ => Err(Failure::arity(cx.command)),
    }
}

fn lmpop(cx: &mut Context, args: Args) -> Outcome {
    let (keys, end, count) = args.multi_pop(ENDS)?;
    cx.out.array_or_null(cx.store.lmpop(keys, end, count)?);
    Ok(())
}

fn lmove(cx: &mut Context, mut args: Args) -> Outcome {
    let [source, destination] = args.fixed()?;
    cx.reply(cx.store.lmove(source, destination, args.choice(ENDS)?, args.choice(ENDS)?)?)
}

fn rpoplpush(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.rpoplpush(args.bytes()?, args.bytes()?)?)
}

fn blpop(cx: &mut Context, args: Args) -> Outcome {
    wait_to_pop(cx, args, End::Left)
}

fn brpop(cx: &mut Context, args: Args) -> Outcome {
    wait_to_pop(cx, args, End::Right)
}

/// A busy queue has a job ready, and a plain pop needs no `Wait` and no copy of the key.
#[inline(always)]
fn wait_to_pop(cx: &mut Context, args: Args, end: End) -> Outcome {
    let (keys, timeout) = args.keys_and_timeout()?;
    let first = keys.clone().bytes()?;
    let ready = if end == End::Left { cx.store.lpop(first) } else { cx.store.rpop(first) };
    match (ready?, end) {
        (Some(value), _) => cx.reply((first, &value)),
        (None, End::Left) => cx.reply_when_served(cx.store.blpop(keys, timeout)),
        (None, End::Right) => cx.reply_when_served(cx.store.brpop(keys, timeout)),
    }
}

fn blmpop(cx: &mut Context, mut args: Args) -> Outcome {
    let timeout = args.bytes()?;
    let (keys, end, count) = args.multi_pop(ENDS)?;
    cx.reply_when_served(cx.store.blmpop(keys, end, count, parse_seconds(timeout)?))
}

fn blmove(cx: &mut Context, mut args: Args) -> Outcome {
    let (keys, ends) = (args.fixed()?, [args.choice(ENDS)?, args.choice(ENDS)?]);
    wait_to_move(cx, keys, ends, parse_seconds(args.bytes()?)?)
}

fn blmoveany(cx: &mut Context, mut args: Args) -> Outcome {
    let (timeout, sources, destination) = (args.bytes()?, args.counted_keys()?, args.bytes()?);
    let (from, to) = (args.choice(ENDS)?, args.choice(ENDS)?);
    args.finish()?;
    let timeout = parse_seconds(timeout)?;
    cx.reply_when_served(cx.store.blmoveany(sources, destination, from, to, timeout))
}

/// The positions of BLMOVEANY's sources, and of the destination after them.
fn find_move_keys(mut request: Args) -> Option<Vec<usize>> {
    request.split_off(2)?;
    let sources = request.counted_keys().ok()?.len();
    request.next().map(|_| (3..=3 + sources).collect())
}

fn brpoplpush(cx: &mut Context, mut args: Args) -> Outcome {
    wait_to_move(cx, args.fixed()?, [End::Right, End::Left], parse_seconds(args.bytes()?)?)
}

fn wait_to_move(
    cx: &mut Context,
    [source, destination]: [&[u8]; 2],
    [from, to]: [End; 2],
    timeout: Duration,
) -> Outcome {
    match cx.store.lmove(source, destination, from, to)? {
        None if cx.can_wait() => {
            cx.reply_when_served(cx.store.blmove(source, destination, from, to, timeout))
        }
        // Where it cannot wait, Redis says "nothing" with LMOVE's null, not with a timeout's.
        moved => cx.reply(moved),
    }
}
