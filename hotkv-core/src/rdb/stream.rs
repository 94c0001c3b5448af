//! A stream: its entries in nodes, its counters, its groups and its producers' tokens.

use itoa::Buffer;

use super::error::{Flaw, Result, ensure};
use super::input::Input;
use super::listpack::Listpack;
use crate::effect::stream::StreamChange;
use crate::keyspace::Kind;
use crate::types::stream::{
    Activity, ConsumerId, Delivery, Group, History, MAX_DELIVERIES, NOBODY, Packer, Progress,
    Retention, Stream, StreamId,
};

// The flags of an entry.
const DELETED: i64 = 1;
const HAS_NODES_FIELDS: i64 = 2;

/// Each revision of the format is named after what it added.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Revision {
    Counters,
    ActiveTimes,
    Tokens,
    Releases,
}

pub(super) fn read(input: &mut Input<'_>, revision: Revision) -> Result<Stream> {
    let (mut stream, mut buffer) = (Stream::default(), Vec::new());
    for _ in 0..input.number()? {
        let base = input.string(&mut buffer)?.try_into().map(packed_id);
        let base = base.map_err(|_| Flaw::Damaged("a node of a stream has no id"))?;
        read_node(&mut stream, base, Listpack::new(input.string(&mut buffer)?)?)?;
    }
    ensure(input.number()? == stream.entries().len() as u64, "a stream's length is wrong")?;
    let (last_id, _first_id, max_deleted_id) = (id(input)?, id(input)?, id(input)?);
    let history = History { last_id, max_deleted_id, entries_added: input.number()? };
    apply(&mut stream, StreamChange::History(history))?;

    for _ in 0..input.number()? {
        let name = input.string(&mut buffer)?;
        ensure(stream.group(name).is_none(), "a group occurs twice")?;
        let last_delivered = id(input)?;
        let entries_read = input.number()?.cast_signed().try_into().ok();
        stream.set_progress(name, Progress { last_delivered, entries_read });
        stream.change_group(name, |group, _| read_group(group, input, revision)).transpose()?;
    }
    if revision >= Revision::Tokens {
        read_tokens(&mut stream, input)?;
    }
    Ok(stream)
}

/// A node starts with two counts and the field names that its entries may share.
fn read_node(stream: &mut Stream, base: StreamId, mut node: Listpack<'_>) -> Result<()> {
    let (_live, _deleted, name_count) = (node.integer()?, node.integer()?, node.integer()?);
    let shared_names = node.clone();
    (0..name_count).try_for_each(|_| node.element().map(drop))?;
    ensure(node.integer()? == 0, "a node of a stream is malformed")?;

    let (mut name_digits, mut value_digits) = (Buffer::new(), Buffer::new());
    while !node.is_empty() {
        let flags = node.integer()?;
        let ms = base.ms.wrapping_add_signed(node.integer()?);
        let id = StreamId::new(ms, base.seq.wrapping_add_signed(node.integer()?));
        let mut names = (flags & HAS_NODES_FIELDS != 0).then(|| shared_names.clone());
        let count = if names.is_some() { name_count } else { node.integer()? };
        ensure(count > 0, "an entry of a stream has no fields")?;
        let mut fields = Packer::default();
        for _ in 0..count {
            let name = names.as_mut().unwrap_or(&mut node).element()?.bytes(&mut name_digits);
            fields.push(name, node.element()?.bytes(&mut value_digits));
        }
        let _element_count = node.integer()?;
        if flags & DELETED == 0 {
            apply(stream, StreamChange::Add(id, fields.packed()))?;
        }
    }
    Ok(())
}

/// A pending entry, while the file has yet to say whose it is.
struct Pending {
    id: StreamId,
    time: u64,
    count: u64,
    owner: Option<ConsumerId>,
}

/// The pending entries come in the order of their ids. Then each consumer lists those that it has.
fn read_group(group: &mut Group, input: &mut Input<'_>, revision: Revision) -> Result<()> {
    let mut pending: Vec<Pending> = Vec::new();
    for _ in 0..input.number()? {
        let (id, time, count) = (packed_id(input.array()?), input.time()?, input.number()?);
        ensure(pending.last().is_none_or(|last| last.id < id), "pending entries are out of order")?;
        let (time, count) = (time.try_into().unwrap_or(0), count.min(MAX_DELIVERIES));
        pending.push(Pending { id, time, count, owner: None });
    }

    let mut buffer = Vec::new();
    for _ in 0..input.number()? {
        let name = input.string(&mut buffer)?;
        ensure(group.consumer_named(name).is_none(), "a consumer occurs twice")?;
        let (owner, seen) = (group.enrol(name), input.time()?);
        let active = if revision >= Revision::ActiveTimes { input.time()? } else { seen };
        if let Some(activity) = group.activity_mut(owner) {
            *activity =
                Activity { seen: seen.try_into().unwrap_or(0), active: active.try_into().ok() };
        }
        for _ in 0..input.number()? {
            claim(&mut pending, input, owner)?;
        }
    }
    if revision >= Revision::Releases {
        for _ in 0..input.number()? {
            let &Pending { id, count, .. } = claim(&mut pending, input, NOBODY)?;
            group.assign(NOBODY, Delivery { id, stamp: group.pending().release_stamp(), count });
        }
    }

    for Pending { id, time, count, owner } in pending {
        let owner = owner.ok_or(Flaw::Damaged("a pending entry has no owner"))?;
        if owner != NOBODY {
            group.assign(owner, Delivery { id, stamp: group.pending().stamp_at(time), count });
        }
    }
    Ok(())
}

/// Reads an id, and gives that entry to `owner`.
fn claim<'a>(
    pending: &'a mut [Pending],
    input: &mut Input<'_>,
    owner: ConsumerId,
) -> Result<&'a Pending> {
    let index = pending.binary_search_by_key(&packed_id(input.array()?), |entry| entry.id);
    let entry = &mut pending[index.map_err(|_| Flaw::Damaged("an owned entry is not pending"))?];
    ensure(entry.owner.replace(owner).is_none(), "a pending entry has two owners")?;
    Ok(entry)
}

fn read_tokens(stream: &mut Stream, input: &mut Input<'_>) -> Result<()> {
    let mut limit = || Ok::<_, Flaw>(input.number()?.try_into().unwrap_or(u32::MAX));
    let retention = Retention { seconds: limit()?, tokens_per_producer: limit()? };
    apply(stream, StreamChange::Retention(retention))?;
    let (mut producer, mut token) = (Vec::new(), Vec::new());
    for _ in 0..input.number()? {
        let producer = input.string(&mut producer)?;
        for _ in 0..input.number()? {
            let (token, id) = (input.string(&mut token)?, id(input)?);
            apply(stream, StreamChange::Token { producer, token, id, now: 0 })?;
        }
    }
    let (_added, _duplicates) = (input.number()?, input.number()?);
    Ok(())
}

/// Goes the way of the log's records, which checks that ids only grow.
fn apply(stream: &mut Stream, change: StreamChange<'_>) -> Result<()> {
    ensure(stream.apply(&change).is_ok(), "the ids of a stream are out of order")
}

fn id(input: &mut Input<'_>) -> Result<StreamId> {
    Ok(StreamId::new(input.number()?, input.number()?))
}

fn packed_id(bytes: [u8; 16]) -> StreamId {
    let both = u128::from_be_bytes(bytes);
    StreamId::new((both >> 64) as u64, both as u64)
}
