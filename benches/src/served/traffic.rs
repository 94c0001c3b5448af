//! The commands of each server workload, with the replies they must get.

use anyhow::Result;

use super::load::{ANY_BYTE, Batch, Load, Pipelines, Reply, WorkerPool};
use super::process::Server;
use crate::jobs::{JOB, RANKED_MEMBERS, RankedJobs};

/// Prepares a server for a workload and connects to it.
pub type Traffic = fn(&Server) -> Result<Box<dyn Load>>;

const CONNECTIONS: usize = 8;
const PIPELINE: usize = 64;
const MANY_CONNECTIONS: usize = 50;
const PRODUCER_PIPELINE: usize = 16;

pub const CLAIM_SCRIPT: &[u8] = b"
    local job = cjson.decode(redis.call('LPOP', KEYS[1]))
    redis.call('HSET', KEYS[2], job.id, job.task)
    redis.call('HINCRBY', KEYS[2], 'started', 1)
    return job.id";

pub fn list(server: &Server) -> Result<Box<dyn Load>> {
    same_batch_forever(server, |batch, queue, _| {
        for _ in 0..PIPELINE / 2 {
            push(batch, queue);
            pop(batch, queue, b"5");
        }
    })
}

pub fn moves(server: &Server) -> Result<Box<dyn Load>> {
    same_batch_forever(server, |batch, queue, active| {
        for _ in 0..PIPELINE / 3 {
            push(batch, queue);
            batch.add(&[b"BLMOVE", queue, active, b"LEFT", b"RIGHT", b"5"], Reply::Bulk(JOB));
            batch.add(&[b"LREM", active, b"1", JOB], Reply::Integer(1));
        }
    })
}

pub fn script(server: &Server) -> Result<Box<dyn Load>> {
    let sha = server.connect()?.text(&[b"SCRIPT", b"LOAD", CLAIM_SCRIPT])?;
    same_batch_forever(server, move |batch, queue, active| {
        for _ in 0..PIPELINE / 2 {
            push(batch, queue);
            let claim: &[&[u8]] = &[b"EVALSHA", sha.as_bytes(), b"2", queue, active];
            batch.add(claim, Reply::Bulk(b"job-0000881"));
        }
    })
}

/// Adds this many members to the sorted set `ranked`, and returns the supply of further ones.
pub fn fill_sorted_set(server: &Server, members: usize) -> Result<RankedJobs> {
    let mut supply = RankedJobs::new();
    let mut client = server.connect()?;
    client.pipeline(members, |client, _| {
        let (score, member) = supply.next_job();
        client.queue(&[b"ZADD", b"ranked", score.to_string().as_bytes(), &member]);
    })?;
    client.expect_count(&[b"ZCARD", b"ranked"], members)?;
    Ok(supply)
}

pub fn sorted_set(server: &Server) -> Result<Box<dyn Load>> {
    let mut supply = fill_sorted_set(server, RANKED_MEMBERS)?;
    pipelines(server, CONNECTIONS, move |_, batch| {
        batch.clear();
        let mut digits = itoa::Buffer::new();
        for _ in 0..PIPELINE / 2 {
            let (score, member) = supply.next_job();
            let score = digits.format(score).as_bytes();
            batch.add(&[b"ZADD", b"ranked", score, &member], Reply::Integer(1));
            let popped = Reply::Array(&[b"ranked", &[ANY_BYTE; 16], &[ANY_BYTE; 10]]);
            batch.add(&[b"BZPOPMIN", b"ranked", b"5"], popped);
        }
    })
}

/// The ids are the client's, so that an entry can be acknowledged in the batch that adds it.
pub fn stream(server: &Server) -> Result<Box<dyn Load>> {
    let streams = queue_names(CONNECTIONS);
    server.connect()?.pipeline(CONNECTIONS, |client, number| {
        client.queue(&[b"XGROUP", b"CREATE", &streams[number], b"workers", b"$", b"MKSTREAM"]);
    })?;
    let mut serial = 0_u64;
    let mut id = Vec::new();
    pipelines(server, CONNECTIONS, move |number, batch| {
        batch.clear();
        let stream = &streams[number][..];
        for _ in 0..PIPELINE / 3 {
            serial += 1;
            id.clear();
            id.extend_from_slice(b"1700000000000-");
            id.extend_from_slice(itoa::Buffer::new().format(serial).as_bytes());
            let add: &[&[u8]] = &[b"XADD", stream, b"MAXLEN", b"~", b"1000", &id, b"job", JOB];
            batch.add(add, Reply::Bulk(&id));
            #[rustfmt::skip]
            let read: &[&[u8]] = &[
                b"XREADGROUP", b"GROUP", b"workers", b"worker", b"COUNT", b"1", b"BLOCK", b"5000",
                b"STREAMS", stream, b">",
            ];
            batch.add(read, Reply::Entry { stream, id: &id, fields: &[b"job", JOB] });
            batch.add(&[b"XACK", stream, b"workers", &id], Reply::Integer(1));
        }
    })
}

pub fn workers(server: &Server) -> Result<Box<dyn Load>> {
    let mut wait = Batch::default();
    pop(&mut wait, b"jobs", b"0");
    let pushes = Batch::repeating(&[b"RPUSH", b"jobs", JOB], PRODUCER_PIPELINE);
    Ok(Box::new(WorkerPool::open(server.address, MANY_CONNECTIONS, wait, pushes)?))
}

pub fn unpipelined(server: &Server) -> Result<Box<dyn Load>> {
    let queues = queue_names(MANY_CONNECTIONS);
    let mut has_job = [false; MANY_CONNECTIONS];
    pipelines(server, MANY_CONNECTIONS, move |number, batch| {
        batch.clear();
        if has_job[number] {
            pop(batch, &queues[number], b"5");
        } else {
            push(batch, &queues[number]);
        }
        has_job[number] ^= true;
    })
}

fn push(batch: &mut Batch, queue: &[u8]) {
    batch.add(&[b"RPUSH", queue, JOB], Reply::Integer(1));
}

fn pop(batch: &mut Batch, queue: &[u8], timeout: &[u8]) {
    batch.add(&[b"BLPOP", queue, timeout], Reply::Array(&[queue, JOB]));
}

fn queue_names(count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|number| format!("jobs:{number}").into_bytes()).collect()
}

/// Builds each connection's batch once, from the names of its queue and of its jobs in progress.
fn same_batch_forever(
    server: &Server,
    build: impl Fn(&mut Batch, &[u8], &[u8]) + 'static,
) -> Result<Box<dyn Load>> {
    let queues = queue_names(CONNECTIONS);
    pipelines(server, CONNECTIONS, move |number, batch| {
        if batch.is_empty() {
            build(batch, &queues[number], format!("active:{number}").as_bytes());
        }
    })
}

fn pipelines(
    server: &Server,
    count: usize,
    next_batch: impl FnMut(usize, &mut Batch) + 'static,
) -> Result<Box<dyn Load>> {
    Ok(Box::new(Pipelines::open(server.address, count, next_batch)?))
}
