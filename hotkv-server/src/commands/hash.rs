//! Hashes.

use hotkv_core::Page;
use hotkv_core::number::LongDouble;

use super::prelude::*;
use super::scan;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "hash", commands: &[
    Command::new("hdel", -3, &[Write], Keys::ONE, hdel, "Removes fields."),
    Command::new("hexists", 3, &[ReadOnly], Keys::ONE, hexists, "Tells whether a field exists."),
    Command::new("hget", 3, &[ReadOnly], Keys::ONE, hget, "Returns the value of a field."),
    Command::new("hgetall", 2, &[ReadOnly], Keys::ONE, hgetall, "Returns every field with its value."),
    Command::new("hincrby", 4, &[Write, DenyOom], Keys::ONE, hincrby, "Adds to the integer in a field."),
    Command::new("hincrbyfloat", 4, &[Write, DenyOom], Keys::ONE, hincrbyfloat, "Adds to the number in a field."),
    Command::new("hkeys", 2, &[ReadOnly], Keys::ONE, hkeys, "Returns every field."),
    Command::new("hlen", 2, &[ReadOnly], Keys::ONE, hlen, "Returns the number of fields."),
    Command::new("hmget", -3, &[ReadOnly], Keys::ONE, hmget, "Returns the values of several fields."),
    Command::new("hmset", -4, &[Write, DenyOom], Keys::ONE, hmset, "HSET with the reply OK."),
    Command::new("hrandfield", -2, &[ReadOnly], Keys::ONE, hrandfield, "Returns fields chosen at random."),
    Command::new("hscan", -3, &[ReadOnly], Keys::ONE, hscan, "Goes through the fields and values a few at a time."),
    Command::new("hset", -4, &[Write, DenyOom], Keys::ONE, hset, "Sets fields."),
    Command::new("hsetnx", 4, &[Write, DenyOom], Keys::ONE, hsetnx, "Sets a field unless it exists."),
    Command::new("hstrlen", 3, &[ReadOnly], Keys::ONE, hstrlen, "Returns the length of a field's value."),
    Command::new("hvals", 2, &[ReadOnly], Keys::ONE, hvals, "Returns every value."),
]};

fn hset(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(set_fields(cx, args)?)
}

fn hmset(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(set_fields(cx, args).map(drop)?)
}

fn set_fields(cx: &Context, mut args: Args) -> Outcome<usize> {
    let key = args.bytes()?;
    let entries = args.pairs().ok_or_else(|| Failure::arity(cx.command))?;
    Ok(cx.store.hset(key, entries)?)
}

fn hsetnx(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, field, value] = args.fixed()?;
    cx.reply(cx.store.hsetnx(key, field, value)?)
}

fn hdel(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hdel(args.bytes()?, args)?)
}

fn hincrby(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hincrby(args.bytes()?, args.bytes()?, args.integer()?)?)
}

fn hincrbyfloat(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, field, step] = args.fixed()?;
    let step = LongDouble::parse(step).ok_or(hotkv_core::Error::NotAFloat)?;
    cx.reply(cx.store.hincrbyfloat_exact(key, field, step)?.to_string())
}

fn hget(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hget(args.bytes()?, args.bytes()?)?)
}

fn hmget(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hmget(args.bytes()?, args)?)
}

fn hexists(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hexists(args.bytes()?, args.bytes()?)?)
}

fn hstrlen(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hstrlen(args.bytes()?, args.bytes()?)?)
}

fn hlen(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hlen(args.bytes()?)?)
}

fn hkeys(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hkeys(args.bytes()?)?)
}

fn hvals(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.hvals(args.bytes()?)?)
}

fn hgetall(cx: &mut Context, mut args: Args) -> Outcome {
    let entries = cx.store.hgetall(args.bytes()?)?;
    cx.out.map(entries.len());
    put_flat(cx.out, entries);
    Ok(())
}

fn hrandfield(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    if args.is_empty() {
        return cx.reply(cx.store.hrandfield(key, -1)?.pop());
    }
    let (count, with_values) = args.random_count("withvalues")?;
    if !with_values {
        return cx.reply(cx.store.hrandfield(key, count)?);
    }
    let entries = cx.store.hrandfield_with_values(key, count)?;
    if cx.out.is_resp3() {
        return cx.reply(entries);
    }
    cx.out.array(2 * entries.len());
    put_flat(cx.out, entries);
    Ok(())
}

fn hscan(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, cursor) = (args.bytes()?, scan::parse_cursor(&mut args)?);
    let options = scan::parse_options_for(args, || cx.store.hlen(key))?;
    let Page { cursor, items } = cx.store.hscan(key, cursor, options)?;
    scan::begin_page(cx.out, cursor);
    cx.out.array(2 * items.len());
    put_flat(cx.out, items);
    Ok(())
}

fn put_flat(out: &mut Reply, entries: Vec<(impl Encode, impl Encode)>) {
    for (field, value) in entries {
        out.put(field);
        out.put(value);
    }
}
