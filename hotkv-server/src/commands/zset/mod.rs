//! Sorted sets. This file has the commands on single members, and the pops.

mod algebra;
mod range;

use std::time::Duration;

use hotkv_core::{AddIf, Extreme, PoppedMember, PoppedMembers, Scored};
use smallvec::SmallVec;

use super::prelude::*;
use super::scan;
use crate::dispatch::{parse_float, parse_seconds};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "sorted-set", commands: &[
    Command::new("bzmpop", -5, &[Write, Blocking], Keys::NONE.and_counted_at(2), bzmpop, "Takes members from the first sorted set that has any, waiting if none has."),
    Command::new("bzpopdue", -4, &[Write, Blocking, Own], Keys::NONE.and_counted_at(2), bzpopdue, "Takes or leases members whose scores, as Unix milliseconds, have come due, waiting if none has."),
    Command::new("bzpopmax", -3, &[Write, Blocking], Keys::BEFORE_TIMEOUT, bzpopmax, "Takes the highest member of the first sorted set that has one, waiting if none has."),
    Command::new("bzpopmin", -3, &[Write, Blocking], Keys::BEFORE_TIMEOUT, bzpopmin, "Takes the lowest member of the first sorted set that has one, waiting if none has."),
    Command::new("zadd", -4, &[Write, DenyOom], Keys::ONE, zadd, "Adds members or changes their scores."),
    Command::new("zcard", 2, &[ReadOnly], Keys::ONE, zcard, "Returns the number of members."),
    Command::new("zcount", 4, &[ReadOnly], Keys::ONE, range::zcount, "Counts the members between two scores."),
    Command::new("zdiff", -3, &[ReadOnly], Keys::NONE.and_counted_at(1), algebra::zdiff, "Returns the members of the first sorted set that are in no other."),
    Command::new("zdiffstore", -4, &[Write, DenyOom], Keys::ONE.and_counted_at(2), algebra::zdiffstore, "Stores the result of ZDIFF."),
    Command::new("zincrby", 4, &[Write, DenyOom], Keys::ONE, zincrby, "Adds to the score of a member."),
    Command::new("zinter", -3, &[ReadOnly], Keys::NONE.and_counted_at(1), algebra::zinter, "Returns the members that are in all the sorted sets."),
    Command::new("zintercard", -3, &[ReadOnly], Keys::NONE.and_counted_at(1), algebra::zintercard, "Counts the members that are in all the sorted sets."),
    Command::new("zinterstore", -4, &[Write, DenyOom], Keys::ONE.and_counted_at(2), algebra::zinterstore, "Stores the result of ZINTER."),
    Command::new("zlexcount", 4, &[ReadOnly], Keys::ONE, range::zlexcount, "Counts the members between two strings."),
    Command::new("zmpop", -4, &[Write], Keys::NONE.and_counted_at(1), zmpop, "Takes members from the first sorted set that has any."),
    Command::new("zmscore", -3, &[ReadOnly], Keys::ONE, zmscore, "Returns the scores of several members."),
    Command::new("zpopmax", -2, &[Write], Keys::ONE, zpopmax, "Takes the members with the highest scores."),
    Command::new("zpopmin", -2, &[Write], Keys::ONE, zpopmin, "Takes the members with the lowest scores."),
    Command::new("zrandmember", -2, &[ReadOnly], Keys::ONE, zrandmember, "Returns members chosen at random."),
    Command::new("zrange", -4, &[ReadOnly], Keys::ONE, range::zrange, "Returns the members between two ranks, scores or strings."),
    Command::new("zrangebylex", -4, &[ReadOnly], Keys::ONE, range::zrangebylex, "ZRANGE with BYLEX."),
    Command::new("zrangebyscore", -4, &[ReadOnly], Keys::ONE, range::zrangebyscore, "ZRANGE with BYSCORE."),
    Command::new("zrangestore", -5, &[Write, DenyOom], Keys::TWO, range::zrangestore, "Stores the result of ZRANGE."),
    Command::new("zrank", -3, &[ReadOnly], Keys::ONE, zrank, "Returns the rank of a member, from the lowest score."),
    Command::new("zrem", -3, &[Write], Keys::ONE, zrem, "Removes members."),
    Command::new("zremrangebylex", 4, &[Write], Keys::ONE, range::zremrangebylex, "Removes the members between two strings."),
    Command::new("zremrangebyrank", 4, &[Write], Keys::ONE, range::zremrangebyrank, "Removes the members between two ranks."),
    Command::new("zremrangebyscore", 4, &[Write], Keys::ONE, range::zremrangebyscore, "Removes the members between two scores."),
    Command::new("zrevrange", -4, &[ReadOnly], Keys::ONE, range::zrevrange, "ZRANGE with REV."),
    Command::new("zrevrangebylex", -4, &[ReadOnly], Keys::ONE, range::zrevrangebylex, "ZRANGE with BYLEX and REV."),
    Command::new("zrevrangebyscore", -4, &[ReadOnly], Keys::ONE, range::zrevrangebyscore, "ZRANGE with BYSCORE and REV."),
    Command::new("zrevrank", -3, &[ReadOnly], Keys::ONE, zrevrank, "Returns the rank of a member, from the highest score."),
    Command::new("zscan", -3, &[ReadOnly], Keys::ONE, zscan, "Goes through the members a few at a time."),
    Command::new("zscore", 3, &[ReadOnly], Keys::ONE, zscore, "Returns the score of a member."),
    Command::new("zunion", -3, &[ReadOnly], Keys::NONE.and_counted_at(1), algebra::zunion, "Returns the members that are in any of the sorted sets."),
    Command::new("zunionstore", -4, &[Write, DenyOom], Keys::ONE.and_counted_at(2), algebra::zunionstore, "Stores the result of ZUNION."),
]};

const EXTREMES: &[(&str, Extreme)] = &[("min", Extreme::Min), ("max", Extreme::Max)];

impl Encode for Scored {
    fn encode(&self, out: &mut Reply) {
        out.put((&self.member, self.score));
    }
}

impl Encode for PoppedMember {
    #[inline]
    fn encode(&self, out: &mut Reply) {
        out.put((&self.key, &self.member, self.score));
    }
}

impl Encode for PoppedMembers {
    fn encode(&self, out: &mut Reply) {
        out.put((&self.key, &self.members));
    }
}

/// With scores, RESP3 has a pair for each member, and RESP2 one flat array.
fn reply_members(cx: &mut Context, members: &[Scored], with_scores: bool) -> Outcome {
    match with_scores {
        false => cx.out.list(members.iter().map(|scored| &scored.member)),
        true if cx.out.is_resp3() => cx.out.list(members),
        true => write_flat(cx.out, members, Reply::double),
    }
    Ok(())
}

fn write_flat(out: &mut Reply, members: &[Scored], write_score: impl Fn(&mut Reply, f64)) {
    out.array(2 * members.len());
    for Scored { member, score } in members {
        out.put(member);
        write_score(out, *score);
    }
}

#[derive(Default)]
struct AddFlags {
    nx: bool,
    xx: bool,
    gt: bool,
    lt: bool,
    ch: bool,
    incr: bool,
}

impl AddFlags {
    #[inline]
    fn parse(args: &mut Args) -> Self {
        let mut flags = Self::default();
        while args.get(0).and_then(<[u8]>::first).is_some_and(u8::is_ascii_alphabetic) {
            *match args.clone().option().as_deref() {
                Some(b"nx") => &mut flags.nx,
                Some(b"xx") => &mut flags.xx,
                Some(b"gt") => &mut flags.gt,
                Some(b"lt") => &mut flags.lt,
                Some(b"ch") => &mut flags.ch,
                Some(b"incr") => &mut flags.incr,
                _ => break,
            } = true;
            args.next();
        }
        flags
    }

    #[inline]
    fn condition(&self) -> Outcome<AddIf> {
        let conflict = |options| {
            Err(Failure::new(format!("{options} options at the same time are not compatible")))
        };
        match (self.nx, self.xx, self.gt, self.lt) {
            (false, false, false, false) => Ok(AddIf::Always),
            (true, false, false, false) => Ok(AddIf::Absent),
            (false, true, false, false) => Ok(AddIf::Present),
            (false, false, true, false) => Ok(AddIf::Greater),
            (false, false, false, true) => Ok(AddIf::Less),
            (false, true, true, false) => Ok(AddIf::PresentAndGreater),
            (false, true, false, true) => Ok(AddIf::PresentAndLess),
            (true, true, ..) => conflict("XX and NX"),
            _ => conflict("GT, LT, and/or NX"),
        }
    }
}

fn zadd(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let flags = AddFlags::parse(&mut args);
    let pairs = args.pairs().filter(|pairs| pairs.len() > 0).ok_or_else(Failure::syntax)?;
    let condition = flags.condition()?;
    if flags.incr && pairs.len() > 1 {
        return Err(Failure::new("INCR option supports a single increment-element pair"));
    }
    let mut members = SmallVec::<[_; 4]>::new();
    for (score, member) in pairs {
        members.push((parse_float(score)?, member));
    }
    if flags.incr {
        let (increment, member) = members[0];
        return cx.reply(cx.store.zincrby_if(key, condition, increment, member)?);
    }
    let added = cx.store.zadd_if(key, condition, members.iter().copied())?;
    cx.reply(added.new + if flags.ch { added.updated } else { 0 })
}

fn zincrby(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zincrby(args.bytes()?, args.float()?, args.bytes()?)?)
}

fn zrem(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zrem(args.bytes()?, args)?)
}

fn zcard(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zcard(args.bytes()?)?)
}

fn zscore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zscore(args.bytes()?, args.bytes()?)?)
}

fn zmscore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zmscore(args.bytes()?, args)?)
}

fn zrank(cx: &mut Context, args: Args) -> Outcome {
    rank_from(Extreme::Min, cx, args)
}

fn zrevrank(cx: &mut Context, args: Args) -> Outcome {
    rank_from(Extreme::Max, cx, args)
}

fn rank_from(end: Extreme, cx: &mut Context, mut args: Args) -> Outcome {
    let [key, member] = args.fixed()?;
    if args.len() > 1 {
        return Err(Failure::arity(cx.command));
    }
    let with_score = args.keyword("withscore");
    args.finish()?;
    let ranked = match end {
        Extreme::Min => cx.store.zrank(key, member)?,
        Extreme::Max => cx.store.zrevrank(key, member)?,
    };
    match with_score {
        true => cx.out.array_or_null(ranked),
        false => cx.out.put(ranked.map(|(rank, _)| rank)),
    }
    Ok(())
}

fn zrandmember(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    if args.is_empty() {
        return cx.reply(cx.store.zrandmember(key)?.map(|scored| scored.member));
    }
    let (count, with_scores) = args.random_count("withscores")?;
    reply_members(cx, &cx.store.zrandmember_count(key, count)?, with_scores)
}

fn zscan(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, cursor) = (args.bytes()?, scan::parse_cursor(&mut args)?);
    let options = scan::parse_options_for(args, || cx.store.zcard(key))?;
    let page = cx.store.zscan(key, cursor, options)?;
    scan::begin_page(cx.out, page.cursor);
    // Even in RESP3 these scores are strings.
    write_flat(cx.out, &page.items, |out, score| {
        out.bulk(hotkv_core::number::FloatBuffer::new().format(score));
    });
    Ok(())
}

fn zpopmin(cx: &mut Context, args: Args) -> Outcome {
    pop_from(Extreme::Min, cx, args)
}

fn zpopmax(cx: &mut Context, args: Args) -> Outcome {
    pop_from(Extreme::Max, cx, args)
}

fn pop_from(end: Extreme, cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    if args.len() != 1 {
        args.finish()?;
        return match cx.store.zpop(key, end)? {
            Some(only) => cx.reply(only),
            None => reply_members(cx, &[], true),
        };
    }
    let members = match end {
        Extreme::Min => cx.store.zpopmin(key, args.natural()?)?,
        Extreme::Max => cx.store.zpopmax(key, args.natural()?)?,
    };
    reply_members(cx, &members, true)
}

fn zmpop(cx: &mut Context, args: Args) -> Outcome {
    let (keys, end, count) = args.multi_pop(EXTREMES)?;
    cx.out.array_or_null(cx.store.zmpop(keys, end, count)?);
    Ok(())
}

fn bzpopmin(cx: &mut Context, args: Args) -> Outcome {
    wait_to_pop(cx, args, Extreme::Min)
}

fn bzpopmax(cx: &mut Context, args: Args) -> Outcome {
    wait_to_pop(cx, args, Extreme::Max)
}

/// As with lists, a plain pop comes first.
fn wait_to_pop(cx: &mut Context, args: Args, end: Extreme) -> Outcome {
    let (keys, timeout) = args.keys_and_timeout()?;
    let first = keys.clone().bytes()?;
    match (&cx.store.zpop(first, end)?, end) {
        (Some(Scored { member, score }), _) => cx.reply((first, member, score)),
        (None, Extreme::Min) => cx.reply_when_served(cx.store.bzpopmin(keys, timeout)),
        (None, Extreme::Max) => cx.reply_when_served(cx.store.bzpopmax(keys, timeout)),
    }
}

fn bzmpop(cx: &mut Context, mut args: Args) -> Outcome {
    let timeout = args.bytes()?;
    let (keys, end, count) = args.multi_pop(EXTREMES)?;
    cx.reply_when_served(cx.store.bzmpop(keys, end, count, parse_seconds(timeout)?))
}

fn bzpopdue(cx: &mut Context, mut args: Args) -> Outcome {
    let (timeout, keys) = (args.bytes()?, args.counted_keys()?);
    let (mut count, mut lease) = (None, None);
    while let Some(option) = args.option() {
        match &*option {
            b"count" if count.is_none() => count = Some(args.pop_count()?),
            b"lease" if lease.is_none() => {
                lease = Some(args.integer_or(1..=i64::MAX, "lease should be greater than 0")?);
            }
            _ => return Err(Failure::syntax()),
        }
    }
    let (count, lease) = (count.unwrap_or(1), lease.map(Duration::from_millis));
    cx.reply_when_served(cx.store.bzpopdue(keys, count, lease, parse_seconds(timeout)?))
}
