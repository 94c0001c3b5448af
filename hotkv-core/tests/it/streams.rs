//! Streams and consumer groups.

use std::time::Duration;

use hotkv_core::stream::{
    Batch, Deletion, GroupEntry, GroupRead, GroupReadOptions, GroupStart, IdempotenceLimits, Nack,
    NewId, ReadFrom, References, StreamId, Trim,
};
use hotkv_core::{Db, Error, ManualClock, Timeout, Wait};

use crate::support::{PATIENCE, assert_waiting, ended, waiting};

type GroupWait = Wait<Option<Vec<Batch<GroupEntry>>>>;

const LEASE: Duration = Duration::from_secs(5);

/// A database with the empty stream `jobs` and its group `workers`, and the clock that it runs on.
fn with_group() -> (Db, ManualClock) {
    let clock = ManualClock::new();
    let db = Db::builder().clock(clock.clone()).in_memory();
    db.xgroup_create("jobs", "workers", GroupStart::End).unwrap();
    (db, clock)
}

fn add(db: &Db) -> StreamId {
    db.xadd("jobs", [("task", "resize")]).unwrap()
}

fn take_one(db: &Db, consumer: &str) -> GroupWait {
    db.xreadgroup("workers", consumer, ["jobs"], Some(1), Timeout::Never)
}

fn claim(db: &Db, consumer: &str) -> GroupWait {
    let options = GroupReadOptions { claim: Some(LEASE), ..Default::default() };
    db.xreadgroup_with("workers", consumer, [("jobs", GroupRead::New)], options, Timeout::Never)
}

#[track_caller]
fn delivered(wait: GroupWait) -> Vec<StreamId> {
    ended(wait).unwrap().unwrap()[0].entries.iter().map(|entry| entry.id).collect()
}

#[test]
fn ids_grow_even_when_the_clock_goes_back() {
    let (db, clock) = with_group();
    let first = add(&db);
    clock.set_system_time(std::time::UNIX_EPOCH);
    assert_eq!(Some(add(&db)), first.successor());
    assert!(db.xadd_with("jobs", [("f", "v")], NewId::Exactly(first)).is_err());
    assert_eq!(db.xlen("jobs"), Ok(2));
}

#[test]
fn ranges_run_both_ways_and_skip_what_was_removed() {
    let (db, _) = with_group();
    let ids = [(); 6].map(|()| add(&db));
    assert_eq!(db.xtrim("jobs", Trim::max_len(5)), Ok(1));
    assert_eq!(db.xdel("jobs", [ids[0], ids[3]]), Ok(1));
    let forwards = db.xrange("jobs", ..ids[5], None).unwrap();
    assert_eq!(Vec::from_iter(forwards.iter().map(|entry| entry.id)), [ids[1], ids[2], ids[4]]);
    let backwards = db.xrevrange("jobs", .., Some(1)).unwrap();
    assert_eq!((backwards[0].id, backwards[0].fields.get("task")), (ids[5], Some(&b"resize"[..])));
}

#[test]
fn every_reader_gets_an_entry_but_only_the_first_consumer_in_line() {
    let (db, _) = with_group();
    let readers = [(); 2].map(|()| waiting(db.xread([("jobs", ReadFrom::End)], None, PATIENCE)));
    let [alice, mut bob] = ["alice", "bob"].map(|name| waiting(take_one(&db, name)));
    let id = add(&db);
    for reader in readers {
        assert_eq!(ended(reader).unwrap().unwrap()[0].entries[0].id, id);
    }
    assert_eq!(delivered(alice), [id]);
    assert_waiting(&mut bob);
    let next = add(&db);
    assert_eq!(delivered(bob), [next]);
}

#[test]
fn a_cancelled_read_leaves_its_entry_pending() {
    let (db, _) = with_group();
    let wait = waiting(take_one(&db, "alice"));
    let id = add(&db);
    drop(wait);
    let history = [("jobs", GroupRead::PendingAfter(StreamId::MIN))];
    let again = db.xreadgroup_with("workers", "alice", history, Default::default(), Timeout::Now);
    assert_eq!(delivered(again), [id]);
    assert_eq!(db.xack("jobs", "workers", [id, id]), Ok(1));
    assert_eq!(db.xpending("jobs", "workers").unwrap().count, 0);
}

#[test]
fn a_waited_key_counts_once_however_many_wait() {
    let (db, _) = with_group();
    let counts = || db.stats().map(|stats| (stats.waited_keys, stats.group_waited_keys)).unwrap();
    let reader = waiting(db.xread([("jobs", ReadFrom::End)], None, PATIENCE));
    let [alice, bob] = [take_one(&db, "alice"), claim(&db, "bob")].map(waiting);
    drop(alice);
    assert_eq!(counts(), (1, 1));
    drop(bob);
    assert_eq!(counts(), (1, 0));
    drop(reader);
    assert_eq!(counts(), (0, 0));
}

#[test]
fn destroying_a_group_ends_its_waits() {
    let (db, _) = with_group();
    let wait = waiting(take_one(&db, "alice"));
    assert_eq!(db.xgroup_destroy("jobs", "workers"), Ok(true));
    assert!(matches!(ended(wait), Err(Error::NoGroup(_))));
}

#[test]
fn each_of_many_groups_serves_its_readers_in_turn() {
    let db = Db::in_memory();
    let groups: Vec<_> = (0..200).map(|group| format!("group:{group}")).collect();
    groups.iter().for_each(|group| db.xgroup_create("jobs", group, GroupStart::End).unwrap());
    let [cancelled, first, second] = ["alice", "bob", "carol"].map(|consumer| {
        let read = |group| waiting(db.xreadgroup(group, consumer, ["jobs"], None, Timeout::Never));
        groups.iter().map(read).collect::<Vec<_>>()
    });
    drop(cancelled);
    for readers in [first, second] {
        let id = add(&db);
        readers.into_iter().for_each(|reader| assert_eq!(delivered(reader), [id]));
    }
}

#[test]
fn a_claiming_read_wakes_when_the_lease_ends_and_not_before() {
    let (db, clock) = with_group();
    let id = add(&db);
    assert_eq!(delivered(take_one(&db, "alice")), [id]);
    let mut bob = waiting(claim(&db, "bob"));
    clock.advance(LEASE - Duration::from_millis(1));
    assert_waiting(&mut bob);
    clock.advance(Duration::from_millis(1));
    let job = &bob.wait().unwrap().unwrap()[0].entries[0];
    let prior = job.prior.unwrap();
    assert_eq!((job.id, prior.idle, prior.deliveries), (id, LEASE, 1));
}

#[test]
fn a_released_entry_goes_to_a_claiming_read_at_once() {
    let (db, _) = with_group();
    let id = add(&db);
    delivered(take_one(&db, "alice"));
    let bob = waiting(claim(&db, "bob"));
    assert_eq!(db.xnack("jobs", "workers", [id], Nack::Fail), Ok(1));
    assert_eq!(delivered(bob), [id]);
}

#[test]
fn autoclaim_takes_idle_entries_and_reports_deleted_ones() {
    let (db, clock) = with_group();
    let [deleted, idle] = [(); 2].map(|()| (add(&db), delivered(take_one(&db, "alice"))).0);
    db.xdel("jobs", [deleted]).unwrap();
    clock.advance(LEASE);
    add(&db);
    delivered(take_one(&db, "alice"));
    let claimed = db.xautoclaim_justid("jobs", "workers", "bob", LEASE, StreamId::MIN, 9).unwrap();
    assert_eq!((claimed.entries, claimed.deleted, claimed.next), (vec![idle], vec![deleted], None));
}

#[test]
fn an_entry_outlives_acknowledgements_until_the_last_group_is_done() {
    let (db, _) = with_group();
    db.xgroup_create("jobs", "audit", GroupStart::End).unwrap();
    let id = add(&db);
    for (group, outcome) in [("workers", Deletion::StillNeeded), ("audit", Deletion::Deleted)] {
        assert_eq!(db.xtrim("jobs", Trim::max_len(0).references(References::Respect)), Ok(0));
        delivered(db.xreadgroup(group, "alice", ["jobs"], None, Timeout::Now));
        assert_eq!(db.xackdel("jobs", group, [id], References::Respect), Ok(vec![outcome]));
    }
    assert_eq!(db.xlen("jobs"), Ok(0));
}

#[test]
fn a_retried_addition_is_ignored_until_its_token_expires() {
    let (db, clock) = with_group();
    db.xcfgset("jobs", IdempotenceLimits { seconds: Some(10), ..Default::default() }).unwrap();
    let once = NewId::Idempotent { producer: b"web", token: Some(b"request-7") };
    let send = || db.xadd_with("jobs", [("task", "resize")], once).unwrap();
    let first = send();
    clock.advance(Duration::from_secs(9));
    assert_eq!(send(), first);
    clock.advance(Duration::from_secs(2));
    assert!(send() > first);
}

#[test]
fn an_entry_of_any_size_reads_back_and_a_large_one_is_not_copied() {
    let db = Db::in_memory();
    for length in (3560..3600).chain([0, 1 << 20]) {
        let job = vec![length as u8; length];
        let id = db.xadd("jobs", [("job", &job[..]), ("try", b"1")]).unwrap();
        db.xadd("jobs", [("next", "")]).unwrap();
        let [first, second] = [(); 2].map(|()| db.xrange("jobs", id..=id, None).unwrap().remove(0));
        db.xdel("jobs", [id]).unwrap();
        assert!(first.fields.iter().eq([(&b"job"[..], &job[..]), (b"try", b"1")]));
        assert_eq!(first.fields, second.fields);
        let shared = first.fields.share(first.fields.get("job").unwrap());
        assert!(shared == job && first.fields.share(b"other") == "other");
        assert!(length < 4096 || shared.as_ptr() == second.fields.get("job").unwrap().as_ptr());
    }
}
