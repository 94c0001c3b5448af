//! Streams and their consumer groups.

mod entries;
mod groups;
mod ids;
mod info;
mod pending;
mod read;

use std::time::Duration;

use super::prelude::*;

const STREAMS: Keys = Keys::NONE.and_found_by(read::find_keys);

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "stream", commands: &[
    Command::new("xack", -4, &[Write], Keys::ONE, pending::xack, "Tells a group that entries are done with."),
    Command::new("xackdel", -6, &[Write], Keys::ONE, entries::xackdel, "Acknowledges entries and deletes them."),
    Command::new("xadd", -5, &[Write, DenyOom], Keys::ONE, entries::xadd, "Appends an entry to a stream."),
    Command::new("xautoclaim", -6, &[Write], Keys::ONE, pending::xautoclaim, "Takes over the pending entries that have been idle for long enough."),
    Command::new("xcfgset", -2, &[Write], Keys::ONE, entries::xcfgset, "Sets how much a stream remembers of idempotent additions."),
    Command::new("xclaim", -6, &[Write], Keys::ONE, pending::xclaim, "Takes over the named pending entries."),
    Command::new("xdel", -3, &[Write], Keys::ONE, entries::xdel, "Deletes entries."),
    Command::new("xdelex", -5, &[Write], Keys::ONE, entries::xdelex, "Deletes entries, minding the groups that still refer to them."),
    Command::container("xgroup", "Manages consumer groups.", &[
        Command::new("xgroup|create", -5, &[Write, DenyOom], Keys::SUBCOMMAND, groups::create, "Creates a consumer group."),
        Command::new("xgroup|createconsumer", 5, &[Write, DenyOom], Keys::SUBCOMMAND, groups::createconsumer, "Adds a consumer to a group."),
        Command::new("xgroup|delconsumer", 5, &[Write], Keys::SUBCOMMAND, groups::delconsumer, "Removes a consumer and its pending entries."),
        Command::new("xgroup|destroy", 4, &[Write], Keys::SUBCOMMAND, groups::destroy, "Removes a group."),
        Command::new("xgroup|setid", -5, &[Write], Keys::SUBCOMMAND, groups::setid, "Moves a group to another place in its stream."),
    ]),
    Command::container("xinfo", "Describes streams.", &[
        Command::new("xinfo|consumers", 4, &[ReadOnly], Keys::SUBCOMMAND, info::consumers, "Describes the consumers of a group."),
        Command::new("xinfo|groups", 3, &[ReadOnly], Keys::SUBCOMMAND, info::groups, "Describes the groups of a stream."),
        Command::new("xinfo|stream", -3, &[ReadOnly], Keys::SUBCOMMAND, info::stream, "Describes a stream."),
    ]),
    Command::new("xlen", 2, &[ReadOnly], Keys::ONE, entries::xlen, "Returns the number of entries in a stream."),
    Command::new("xnack", -7, &[Write], Keys::ONE, pending::xnack, "Gives pending entries back to their group, to be claimed at once."),
    Command::new("xpending", -3, &[ReadOnly], Keys::ONE, pending::xpending, "Sums up or lists the pending entries of a group."),
    Command::new("xrange", -4, &[ReadOnly], Keys::ONE, entries::xrange, "Returns the entries in a range of ids."),
    Command::new("xread", -4, &[ReadOnly, Blocking], STREAMS, read::xread, "Returns the entries after given ids, waiting for some if asked to."),
    Command::new("xreadgroup", -7, &[Write, Blocking], STREAMS, read::xreadgroup, "Takes entries for a consumer of a group, waiting for some if asked to."),
    Command::new("xrevrange", -4, &[ReadOnly], Keys::ONE, entries::xrevrange, "Returns the entries in a range of ids, newest first."),
    Command::new("xsetid", -3, &[Write, DenyOom], Keys::ONE, entries::xsetid, "Overwrites the last id and the counters of a stream."),
    Command::new("xtrim", -4, &[Write], Keys::ONE, entries::xtrim, "Removes the oldest entries of a stream."),
]};

/// `None` if it is negative.
fn duration(milliseconds: i64) -> Option<Duration> {
    milliseconds.try_into().ok().map(Duration::from_millis)
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

// The engine takes arguments already parsed, but Redis often looks at the key first and so reports
// its faults first. A handler whose arguments are bad asks these for the error that takes priority.

/// Whether the stream exists.
#[cold]
fn has_stream(cx: &Context, key: &[u8]) -> Outcome<bool> {
    cx.store.xlen(key)?;
    Ok(cx.store.xinfo_stream(key).is_ok())
}

/// Whether the stream exists and has the group.
#[cold]
fn has_group(cx: &Context, key: &[u8], group: &[u8]) -> Outcome<bool> {
    cx.store.xlen(key)?;
    Ok(require_group(cx, key, group).is_ok())
}

#[cold]
fn require_group(cx: &Context, key: &[u8], group: &[u8]) -> Outcome {
    cx.store.xpending_range(key, group, .., 0, Default::default())?;
    Ok(())
}
