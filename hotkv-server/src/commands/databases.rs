//! Commands for whole databases.

use hotkv_core::Error;

use super::prelude::*;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("dbsize", 1, &[ReadOnly], Keys::NONE, dbsize, "Counts the keys of this database."),
    Command::new("flushall", -1, &[Write], Keys::NONE, flushall, "Deletes the keys of every database."),
    Command::new("flushdb", -1, &[Write], Keys::NONE, flushdb, "Deletes the keys of this database."),
    Command::new("swapdb", 3, &[Write], Keys::NONE, swapdb, "Exchanges the keys of two databases."),
]};

const ANY_INDEX: std::ops::RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

/// The number of a database that exists.
pub(super) fn parse_database(cx: &Context, args: &mut Args) -> Outcome<usize> {
    existing(cx, args.integer_in(ANY_INDEX)?)
}

fn existing(cx: &Context, index: i64) -> Outcome<usize> {
    let index = usize::try_from(index).ok().filter(|&index| index < cx.store.databases());
    Ok(index.ok_or(Error::NoSuchDatabase)?)
}

fn dbsize(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.store.dbsize()?)
}

fn flushall(cx: &mut Context, args: Args) -> Outcome {
    skip_flush_mode(args)?;
    cx.reply(cx.store.flushall()?)
}

fn flushdb(cx: &mut Context, args: Args) -> Outcome {
    skip_flush_mode(args)?;
    cx.reply(cx.store.flushdb()?)
}

/// Either way the keys are gone at once, and their memory is freed in the background.
fn skip_flush_mode(mut args: Args) -> Outcome {
    _ = args.keyword("sync") || args.keyword("async");
    args.finish()
}

fn swapdb(cx: &mut Context, mut args: Args) -> Outcome {
    let first = args.integer_or(ANY_INDEX, "invalid first DB index")?;
    let second = args.integer_or(ANY_INDEX, "invalid second DB index")?;
    cx.reply(cx.store.swapdb(existing(cx, first)?, existing(cx, second)?)?)
}
