//! Steps that, taken in order, write every kind of record. Each writes at most one record, and
//! they can be taken in any other order too.

use std::any::Any;
use std::collections::VecDeque;
use std::time::Duration;

use self::Step::{Cancel, Join, Pass, Write};
use crate::End::{Left, Right};
use crate::stream::{GroupStart, IdempotenceLimits, Nack, NewId, References, StreamId, Trim};
use crate::{AnyStore, ManualClock, Outcome, Result, Side, Timeout, Unsynced, Wait};

pub(crate) const METADATA: &str = "functions";
pub(crate) const ONCE: NewId = NewId::Idempotent { producer: b"shop", token: Some(b"order-17") };
const NEVER: Timeout = Timeout::Never;
const MINUTE: Duration = Duration::from_secs(60);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Write(fn(&AnyStore<'_>) -> Result<()>),
    /// Starts a wait, and never collects its result.
    Join(fn(&Unsynced) -> Box<dyn Any>),
    /// Drops the oldest wait, which puts back what it was served.
    Cancel,
    /// Lets time pass, which ends the lease.
    Pass(Duration),
}

pub(crate) const STEPS: &[Step] = &[
    Write(|db| db.rpush("jobs", ["a", "b", "c", "b", "d"]).map(drop)),
    Write(|db| db.lpush("jobs", ["urgent", &"long ".repeat(20)]).map(drop)),
    Write(|db| db.lset("jobs", 2, "changed")),
    Write(|db| db.linsert("jobs", Side::Before, "c", "inserted").map(drop)),
    Write(|db| db.lrem("jobs", -1, "b").map(drop)),
    Write(|db| db.blpop(["jobs"], Timeout::Now).wait().map(drop)),
    Write(|db| db.lmove("jobs", "jobs:taken", Left, Right).map(drop)),
    // One push, with the chain of moves and the pop that it serves.
    Join(|db| joined(db.blmove("inbox", "middle", Left, Right, NEVER))),
    Join(|db| joined(db.blmove("middle", "outbox", Left, Right, NEVER))),
    Join(|db| joined(db.blpop(["inbox"], NEVER))),
    Write(|db| db.rpush("inbox", ["moved", "popped"]).map(drop)),
    Cancel,
    Cancel,
    Cancel,
    Join(|db| joined(db.bzpopmin(["ranked"], NEVER))),
    Write(|db| db.zadd("ranked", [(1.5, "a"), (-2.0, "b"), (f64::INFINITY, "c")]).map(drop)),
    Cancel,
    Write(|db| db.zincrby("ranked", 0.25, "a").map(drop)),
    Write(|db| db.zpopmin("ranked", 1).map(drop)),
    Write(|db| db.hset("job:1", [("state", "new"), ("owner", "none")]).map(drop)),
    Write(|db| db.hdel("job:1", ["owner"]).map(drop)),
    Write(|db| db.sadd("workers", ["1", "2", "three"]).map(drop)),
    Write(|db| db.smove("workers", "retired", "2").map(drop)),
    Write(|db| db.sunionstore("everyone", ["workers", "retired"]).map(drop)),
    Write(|db| db.setex("lease", MINUTE, "held")),
    Write(|db| db.setrange("bytes", 3, b"\0\xff\r\n").map(drop)),
    Write(|db| db.expire("jobs", YEAR).map(drop)),
    Write(|db| db.xgroup_create("events", "crew", GroupStart::End)),
    Write(|db| db.xgroup_create("events", "gone", StreamId::MIN)),
    Write(|db| db.xcfgset("events", IdempotenceLimits { seconds: Some(900), ..<_>::default() })),
    Join(|db| joined(db.xreadgroup("crew", "ann", ["events"], None, NEVER))),
    Write(|db| db.xadd_with("events", [("order", "17")], ONCE).map(drop)),
    Cancel,
    Write(|db| transaction(db, |tx| (0..6).try_for_each(|n| add_event(tx, n)))),
    Write(|db| db.xreadgroup("crew", "bob", ["events"], Some(5), Timeout::Now).wait().map(drop)),
    Write(|db| db.xautoclaim("events", "crew", "cy", Duration::ZERO, StreamId::MIN, 4).map(drop)),
    Write(|db| db.xack("events", "crew", event(db, 2)?).map(drop)),
    Write(|db| db.xnack("events", "crew", event(db, 4)?, Nack::Fail).map(drop)),
    Write(|db| db.xgroup_destroy("events", "gone").map(drop)),
    Write(|db| db.xtrim("events", Trim::max_len(6).references(References::Respect)).map(drop)),
    Write(|db| db.xtrim("events", Trim::max_len(5)).map(drop)),
    Write(|db| db.xdel("events", event(db, 0)?).map(drop)),
    Write(|db| db.xgroup_createconsumer("events", "crew", "idle").map(drop)),
    Write(|db| db.xgroup_delconsumer("events", "crew", "ann").map(drop)),
    Pass(Duration::from_secs(61)),
    Write(|db| {
        transaction(db, |tx| {
            let job = tx.lpop("jobs:taken")?.unwrap_or_default();
            tx.hset("job:1", [("state", job)])?;
            tx.incr("done").map(drop)
        })
    }),
    Write(|db| db.move_key("retired", 1).map(drop)),
    Write(|db| db.swapdb(0, 1)),
    Write(|db| db.flushdb()),
    Write(|db| db.swapdb(1, 0)),
    Write(|db| db.copy("events", "copied", Some(1), true).map(drop)),
    Write(|db| db.rename("outbox", "renamed")),
    Write(|db| db.del(["everyone", "inbox"]).map(drop)),
    Write(|db| db.set_metadata(METADATA, Some(b"library"))),
];

/// What outlasts a step.
pub(crate) struct Worker {
    pub(crate) clock: ManualClock,
    pub(crate) waits: VecDeque<Box<dyn Any>>,
}

impl Worker {
    pub(crate) fn new() -> Self {
        Self { clock: super::clock(), waits: VecDeque::new() }
    }

    /// Writes go through `writer`, and waits through `unsynced`.
    pub(crate) fn take(
        &mut self,
        step: Step,
        writer: &AnyStore,
        unsynced: &Unsynced,
    ) -> Result<()> {
        match step {
            Write(write) => write(writer)?,
            Join(join) => self.waits.push_back(join(unsynced)),
            Cancel => drop(self.waits.pop_front()),
            Pass(time) => {
                self.clock.advance(time);
                // Looking deletes it now, and not whenever the sweeper gets there.
                unsynced.atomically_any(|tx| {
                    (0..2).try_for_each(|n| tx.select(n).and_then(|()| tx.get("lease").map(drop)))
                })??;
            }
        }
        Ok(())
    }
}

fn joined<T: Outcome + 'static>(mut wait: Wait<T>) -> Box<dyn Any> {
    let _ = wait.try_take();
    Box::new(wait)
}

fn transaction(db: &AnyStore<'_>, body: impl FnOnce(&AnyStore<'_>) -> Result<()>) -> Result<()> {
    db.atomically_any(|tx| body(&tx.as_any()))?
}

fn add_event(db: &AnyStore<'_>, number: u8) -> Result<()> {
    db.xadd("events", [("number", number.to_string())]).map(drop)
}

fn event(db: &AnyStore<'_>, index: usize) -> Result<Option<StreamId>> {
    Ok(db.xrange("events", .., None)?.get(index).map(|entry| entry.id))
}
