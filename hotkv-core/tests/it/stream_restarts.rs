//! A stream that is reopened and compacted again and again behaves as one that never was.

use std::time::Duration;

use fastrand::Rng;
use hotkv_core::stream::{
    AddOptions, ClaimOptions, GroupRead, GroupReadOptions, IdempotenceLimits, Nack, NackOptions,
    NewId, References, StreamId, Trim,
};
use hotkv_core::{Db, ManualClock, SyncMode, Timeout};
use tempfile::tempdir;

const KEY: &str = "jobs";
const SEEDS: u64 = 6;
const RESTARTS: usize = 8;
const STEPS_BETWEEN_RESTARTS: usize = 80;

#[test]
fn streams_survive_restarts_and_compactions() {
    for seed in 0..SEEDS {
        let (folder, clock, mut rng) =
            (tempdir().unwrap(), ManualClock::new(), Rng::with_seed(seed));
        let builder = || Db::builder().clock(clock.clone());
        let twin = builder().in_memory();
        for _ in 0..RESTARTS {
            let db = builder().sync_mode(SyncMode::Never).open(&folder).unwrap();
            assert_eq!(contents(&db), contents(&twin), "seed {seed}");
            for _ in 0..STEPS_BETWEEN_RESTARTS {
                clock.advance(Duration::from_millis(pick(&mut rng, [0, 0, 1, 300])));
                assert_eq!(step(&db, &mut rng.clone()), step(&twin, &mut rng), "seed {seed}");
                if rng.u8(..100) == 0 {
                    db.compact().unwrap();
                }
            }
        }
        assert!(twin.xinfo_stream(KEY).unwrap().entries_added > 100);
    }
}

/// All that can be seen of the stream, except how it is cut into blocks.
fn contents(db: &Db) -> Option<hotkv_core::stream::StreamDetails> {
    let mut details = db.xinfo_stream_full(KEY, None).ok()?;
    details.info.blocks = 0;
    Some(details)
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// Runs one random operation, and gives its result as text.
fn step(db: &Db, rng: &mut Rng) -> String {
    let (group, consumer) = (pick(rng, ["g", "h"]), pick(rng, ["alice", "bob", "carol"]));
    let references = pick(rng, [References::Keep, References::Delete, References::Respect]);
    let idle = Duration::from_millis(pick(rng, [0, 500, 5000]));
    let entries = db.xrange(KEY, .., None).unwrap();
    let id = rng.choice(&entries).map_or(StreamId::MIN, |entry| entry.id);
    // As in Redis, trimming to a length around pending entries stops at the end of a block, and a
    // restart cuts the blocks anew.
    let trim = match references {
        References::Respect => Trim::min_id(id),
        _ => Trim::max_len(rng.usize(5..40)),
    };
    let trim = trim.references(references);
    let read = |what, claim, no_ack| {
        let options = GroupReadOptions { count: Some(3), claim, no_ack };
        db.xreadgroup_with(group, consumer, [(KEY, what)], options, Timeout::Now).wait()
    };
    let result: &dyn std::fmt::Debug = match rng.u8(..40) {
        0..=13 => {
            let token = [rng.u8(..6)];
            let once = NewId::Idempotent { producer: b"web", token: rng.bool().then_some(&token) };
            let id = pick(rng, [NewId::Generated, NewId::Generated, once]);
            let trim = pick(rng, [None, None, Some(trim)]);
            let options = AddOptions { id, trim, only_if_exists: false };
            &db.xadd_with(KEY, [(consumer, group.repeat(pick(rng, [1, 1, 900])))], options)
        }
        14 | 15 => &db.xgroup_create(KEY, group, id),
        16..=19 => &read(GroupRead::New, None, rng.u8(..5) == 0),
        20..=22 => &read(GroupRead::New, Some(idle), false),
        23 => &read(GroupRead::PendingAfter(StreamId::MIN), None, false),
        24 | 25 => &db.xack(KEY, group, [id]),
        26..=28 => {
            let mode = pick(rng, [Nack::Silent, Nack::Fail, Nack::Fatal]);
            &db.xnack(KEY, group, [id], NackOptions { mode, force: rng.bool() })
        }
        29 | 30 => {
            let options = ClaimOptions { force: rng.bool(), last_id: Some(id), ..idle.into() };
            &db.xclaim(KEY, group, consumer, [id], options)
        }
        31 => &db.xautoclaim(KEY, group, consumer, idle, StreamId::MIN, 3),
        32 => &db.xackdel(KEY, group, [id], references),
        33 => &db.xdelex(KEY, [id], references),
        34 => &db.xtrim(KEY, trim),
        35 => &db.xgroup_setid(KEY, group, id, rng.bool().then_some(3)),
        36 => &db.xgroup_createconsumer(KEY, group, consumer),
        37 => &db.xgroup_delconsumer(KEY, group, consumer),
        38 if rng.bool() => &db.xgroup_destroy(KEY, group),
        38 => &db.xsetid(KEY, id, Some(1000), None),
        _ => {
            let (seconds, tokens) = (pick(rng, [2, 100]), pick(rng, [2, 100]));
            let limits =
                IdempotenceLimits { seconds: Some(seconds), tokens_per_producer: Some(tokens) };
            &db.xcfgset(KEY, limits)
        }
    };
    format!("{result:?}")
}
