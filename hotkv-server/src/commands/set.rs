//! Sets.

use bytes::Bytes;
use hotkv_core::Page;

use super::prelude::*;
use super::scan;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "set", commands: &[
    Command::new("sadd", -3, &[Write, DenyOom], Keys::ONE, sadd, "Adds members."),
    Command::new("scard", 2, &[ReadOnly], Keys::ONE, scard, "Returns the number of members."),
    Command::new("sdiff", -2, &[ReadOnly], Keys::ALL, sdiff, "Returns the members of the first set that no other has."),
    Command::new("sdiffstore", -3, &[Write, DenyOom], Keys::ALL, sdiffstore, "Stores the result of SDIFF."),
    Command::new("sinter", -2, &[ReadOnly], Keys::ALL, sinter, "Returns the members that all the sets have."),
    Command::new("sintercard", -3, &[ReadOnly], Keys::NONE.and_counted_at(1), sintercard, "Counts the members that all the sets have."),
    Command::new("sinterstore", -3, &[Write, DenyOom], Keys::ALL, sinterstore, "Stores the result of SINTER."),
    Command::new("sismember", 3, &[ReadOnly], Keys::ONE, sismember, "Tells whether a set has a member."),
    Command::new("smembers", 2, &[ReadOnly], Keys::ONE, smembers, "Returns every member."),
    Command::new("smismember", -3, &[ReadOnly], Keys::ONE, smismember, "Tells whether a set has each of several members."),
    Command::new("smove", 4, &[Write], Keys::TWO, smove, "Moves a member from one set to another."),
    Command::new("spop", -2, &[Write], Keys::ONE, spop, "Takes members chosen at random."),
    Command::new("srandmember", -2, &[ReadOnly], Keys::ONE, srandmember, "Returns members chosen at random."),
    Command::new("srem", -3, &[Write], Keys::ONE, srem, "Removes members."),
    Command::new("sscan", -3, &[ReadOnly], Keys::ONE, sscan, "Goes through the members a few at a time."),
    Command::new("sunion", -2, &[ReadOnly], Keys::ALL, sunion, "Returns the members that any of the sets has."),
    Command::new("sunionstore", -3, &[Write, DenyOom], Keys::ALL, sunionstore, "Stores the result of SUNION."),
]};

/// Distinct members, which RESP3 has a type for.
struct Members(Vec<Bytes>);

impl Encode for Members {
    fn encode(&self, out: &mut Reply) {
        out.set(self.0.len());
        self.0.iter().for_each(|member| out.put(member));
    }
}

fn sadd(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.sadd(args.bytes()?, args)?)
}

fn srem(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.srem(args.bytes()?, args)?)
}

fn smove(cx: &mut Context, mut args: Args) -> Outcome {
    let [source, destination, member] = args.fixed()?;
    cx.reply(cx.store.smove(source, destination, member)?)
}

fn scard(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.scard(args.bytes()?)?)
}

fn sismember(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.sismember(args.bytes()?, args.bytes()?)?)
}

fn smismember(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.smismember(args.bytes()?, args)?)
}

fn smembers(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(Members(cx.store.smembers(args.bytes()?)?))
}

fn spop(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    match args.len() {
        0 => cx.reply(cx.store.spop(key)?),
        1 => cx.reply(Members(cx.store.spop_count(key, args.natural()?)?)),
        _ => Err(Failure::syntax()),
    }
}

fn srandmember(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    match args.len() {
        0 => cx.reply(cx.store.srandmember(key)?),
        1 => cx.reply(cx.store.srandmember_count(key, args.integer_in(-i64::MAX..=i64::MAX)?)?),
        _ => Err(Failure::syntax()),
    }
}

fn sscan(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, cursor) = (args.bytes()?, scan::parse_cursor(&mut args)?);
    let options = scan::parse_options_for(args, || cx.store.scard(key))?;
    let Page { cursor, items } = cx.store.sscan(key, cursor, options)?;
    scan::begin_page(cx.out, cursor);
    cx.reply(items)
}

fn sinter(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(Members(cx.store.sinter(args)?))
}

fn sunion(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(Members(cx.store.sunion(args)?))
}

fn sdiff(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(Members(cx.store.sdiff(args)?))
}

fn sinterstore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.sinterstore(args.bytes()?, args)?)
}

fn sunionstore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.sunionstore(args.bytes()?, args)?)
}

fn sdiffstore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.sdiffstore(args.bytes()?, args)?)
}

fn sintercard(cx: &mut Context, mut args: Args) -> Outcome {
    let key_count = args.integer_or(1..=i64::MAX, "numkeys should be greater than 0")?;
    let keys = args.split_off(key_count);
    let keys =
        keys.ok_or_else(|| Failure::new("Number of keys can't be greater than number of args"))?;
    let mut limit = 0;
    while args.len() > 1 && args.keyword("limit") {
        limit = args.integer_or(0..=i64::MAX, "LIMIT can't be negative")?;
    }
    args.finish()?;
    cx.reply(cx.store.sintercard(keys, (limit > 0).then_some(limit))?)
}
