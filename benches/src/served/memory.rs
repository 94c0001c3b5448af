//! How much a server's resident memory grows for each item it stores.

use anyhow::{Result, ensure};
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::process::{Server, Storage};
use super::{EVERY_SERVER, traffic};
use crate::contender::Contender::{self, Kevy, Redis72, Redis88, Valkey};
use crate::jobs::JOB;
use crate::options::Options;
use crate::row::{Metric, Peers, Row, Section, Target};

const ITEMS: usize = 400_000;
const LEANEST: Peers = Peers { title: "the leanest", members: &[Redis72, Redis88, Valkey, Kevy] };
const NO_MORE: &[Metric] = &[Metric::cost("bytes", &[Target::Times(1.0, LEANEST)])];
const TWO_THIRDS: &[Metric] = &[Metric::cost("bytes", &[Target::Times(1.5, LEANEST)])];

/// Stores or marks this many items.
type Fill = fn(&Server, usize) -> Result<()>;

pub const SECTION: Section = Section {
    name: "memory",
    title: "Resident bytes for each of 400,000 items",
    rows: &[
        Row {
            name: "list-bytes",
            workload: "list element",
            contenders: EVERY_SERVER,
            metrics: NO_MORE,
            measure: |server, options| growth(server, None, list_elements, options),
            needs: &[],
        },
        Row {
            name: "stream-bytes",
            workload: "stream entry with one field",
            contenders: EVERY_SERVER,
            metrics: NO_MORE,
            measure: |server, options| growth(server, None, stream_entries, options),
            needs: &[],
        },
        Row {
            name: "key-bytes",
            workload: "key holding a list of one 8-byte element",
            contenders: EVERY_SERVER,
            metrics: NO_MORE,
            measure: |server, options| growth(server, None, small_lists, options),
            needs: &[],
        },
        Row {
            name: "zset-bytes",
            workload: "sorted-set member",
            contenders: EVERY_SERVER,
            metrics: TWO_THIRDS,
            measure: |server, options| growth(server, None, members, options),
            needs: &[],
        },
        Row {
            name: "pending-bytes",
            workload: "pending entry of a consumer group",
            contenders: EVERY_SERVER,
            metrics: TWO_THIRDS,
            measure: |server, options| growth(server, Some(stream_entries), pending, options),
            needs: &[],
        },
    ],
};

fn growth(
    contender: Contender,
    prepare: Option<Fill>,
    fill: Fill,
    options: &Options,
) -> Result<Vec<f64>> {
    let server = Server::start(contender, Storage::Memory, options)?;
    let items = options.count(ITEMS);
    if let Some(prepare) = prepare {
        prepare(&server, items)?;
    }
    let before = server.resident_bytes()?;
    fill(&server, items)?;
    Ok(vec![(server.resident_bytes()? - before) / items as f64])
}

fn list_elements(server: &Server, items: usize) -> Result<()> {
    let mut client = server.connect()?;
    client.pipeline(items, |client, _| client.queue(&[b"RPUSH", b"jobs", JOB]))?;
    client.expect_count(&[b"LLEN", b"jobs"], items)
}

fn stream_entries(server: &Server, items: usize) -> Result<()> {
    let mut client = server.connect()?;
    client.pipeline(items, |client, _| client.queue(&[b"XADD", b"jobs", b"*", b"job", JOB]))?;
    client.expect_count(&[b"XLEN", b"jobs"], items)
}

fn small_lists(server: &Server, items: usize) -> Result<()> {
    let mut client = server.connect()?;
    client.pipeline(items, |client, number| {
        client.queue(&[b"RPUSH", format!("reply:{number}").as_bytes(), b"finished"]);
    })?;
    client.expect_count(&[b"DBSIZE"], items)
}

fn members(server: &Server, items: usize) -> Result<()> {
    traffic::fill_sorted_set(server, items).map(drop)
}

fn pending(server: &Server, items: usize) -> Result<()> {
    let mut client = server.connect()?;
    client.call(&[b"XGROUP", b"CREATE", b"jobs", b"workers", b"0"])?;
    let read = "XREADGROUP GROUP workers worker COUNT 100 STREAMS jobs >";
    let read: Vec<_> = read.split(' ').map(str::as_bytes).collect();
    for _ in 0..items.div_ceil(100) {
        client.call(&read)?;
    }
    let summary = client.call(&[b"XPENDING", b"jobs", b"workers"])?;
    let all = Frame::Integer(items.try_into()?);
    let holds_all = matches!(&summary, Frame::Array(parts) if parts.first() == Some(&all));
    ensure!(holds_all, "XPENDING gave {summary:?}");
    Ok(())
}
