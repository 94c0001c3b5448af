//! XINFO.

use std::time::SystemTime;

use hotkv_core::Error;
use hotkv_core::stream::{
    ConsumerInfo, GroupDetails, GroupInfo, PendingEntry, StreamDetails, StreamId, StreamInfo,
};

use super::{has_stream, millis};
use crate::commands::prelude::*;

pub(super) fn consumers(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    cx.reply(cx.store.xinfo_consumers(key, group)?)
}

pub(super) fn groups(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.xinfo_groups(args.bytes()?)?)
}

pub(super) fn stream(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    if args.is_empty() {
        return cx.reply(cx.store.xinfo_stream(key)?);
    }
    match parse_full(cx, args) {
        Ok(count) => cx.reply(cx.store.xinfo_stream_full(key, count)?),
        Err(failure) if has_stream(cx, key)? => Err(failure),
        Err(_) => Err(Error::NoSuchKey.into()),
    }
}

/// Reads `FULL [COUNT count]`, where zero is no limit.
fn parse_full(cx: &Context, mut args: Args) -> Outcome<Option<usize>> {
    const DEFAULT_COUNT: usize = 10;
    match (args.keyword("full"), args.len()) {
        (true, 0) => Ok(Some(DEFAULT_COUNT)),
        (true, 2) if args.keyword("count") => {
            Ok(Some(args.integer()?.try_into().unwrap_or(DEFAULT_COUNT)).filter(|&count| count > 0))
        }
        _ => Err(Failure::bad_subcommand(cx.command)),
    }
}

fn unix_millis(time: SystemTime) -> i64 {
    millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

/// Starts either form of XINFO STREAM, which has `more` fields of its own.
fn begin_stream(out: &mut Reply, info: &StreamInfo, more: usize) {
    out.map(7 + more);
    out.field("length", info.len);
    // There is no radix tree. Blocks are what its keys count in Redis.
    out.field("radix-tree-keys", info.blocks);
    out.field("radix-tree-nodes", info.blocks + 1);
    out.field("last-generated-id", info.last_id);
    out.field("max-deleted-entry-id", info.max_deleted_id);
    out.field("entries-added", info.entries_added.cast_signed());
    let first_id = info.first_entry.as_ref().map_or(StreamId::MIN, |entry| entry.id);
    out.field("recorded-first-entry-id", first_id);
}

fn write_progress(out: &mut Reply, group: &GroupInfo) {
    out.field("last-delivered-id", group.last_delivered_id);
    out.field("entries-read", group.entries_read.map(u64::cast_signed));
    out.field("lag", group.lag);
}

/// A consumer's own list leaves out its name.
fn write_pending(out: &mut Reply, count: usize, entries: &[PendingEntry], with_names: bool) {
    out.field("pel-count", count);
    out.put("pending");
    out.array(entries.len());
    for entry in entries {
        let holder = entry.holder.as_ref();
        out.array(3 + usize::from(with_names));
        out.put(entry.id);
        if with_names {
            out.bulk(holder.map_or(b"", |holder| &holder.consumer));
        }
        out.put(holder.map_or(0, |holder| unix_millis(holder.since)));
        out.put(entry.deliveries);
    }
}

impl Encode for StreamInfo {
    fn encode(&self, out: &mut Reply) {
        begin_stream(out, self, 3);
        out.field("groups", self.groups);
        out.field("first-entry", &self.first_entry);
        out.field("last-entry", &self.last_entry);
    }
}

impl Encode for StreamDetails {
    fn encode(&self, out: &mut Reply) {
        begin_stream(out, &self.info, 2);
        out.field("entries", &self.entries);
        out.field("groups", &self.groups);
    }
}

impl Encode for GroupInfo {
    fn encode(&self, out: &mut Reply) {
        out.map(6);
        out.field("name", &self.name);
        out.field("consumers", self.consumers);
        out.field("pending", self.pending);
        write_progress(out, self);
    }
}

impl Encode for GroupDetails {
    fn encode(&self, out: &mut Reply) {
        out.map(7);
        out.field("name", &self.info.name);
        write_progress(out, &self.info);
        write_pending(out, self.info.pending, &self.pending, true);
        out.put("consumers");
        out.array(self.consumers.len());
        for (consumer, pending) in &self.consumers {
            out.map(5);
            out.field("name", &consumer.name);
            out.field("seen-time", unix_millis(consumer.seen_at));
            out.field("active-time", consumer.active_at.map_or(-1, unix_millis));
            write_pending(out, consumer.pending, pending, false);
        }
    }
}

impl Encode for ConsumerInfo {
    fn encode(&self, out: &mut Reply) {
        out.map(4);
        out.field("name", &self.name);
        out.field("pending", self.pending);
        out.field("idle", millis(self.idle));
        out.field("inactive", self.inactive.map_or(-1, millis));
    }
}
