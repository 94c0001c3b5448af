//! A primary and its replicas in one process, with the test carrying the bytes between them.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use hotkv_core::replication::{Feed, Intake, Limits, Progress, Update};
use hotkv_core::{Bytes, Db, Error, ManualClock, SyncMode, Timeout};

use crate::support::{assert_waiting, ended, eventually, list, waiting};

struct Link {
    feed: Feed,
    intake: Intake,
    was_copied: bool,
}

impl Link {
    fn new(primary: &Db, replica: &Db) -> Self {
        let mut intake = replica.demote(&Error::Demoted).unwrap();
        let (snapshot, feed) = primary.feed(&replica.standing().unwrap()).unwrap();
        let was_copied = snapshot.is_some();
        if let Some(snapshot) = snapshot {
            let mut load = intake.load(feed.start().clone());
            snapshot.records(|records| load.apply(records)).unwrap();
            load.install().unwrap();
        } else {
            intake.resume(&feed.start().history).unwrap();
        }
        Self { feed, intake, was_copied }
    }

    /// Carries all that there is to the replica, and its progress back. Returns the messages.
    fn carry(&mut self) -> Vec<Bytes> {
        let (mut context, mut messages) = (Context::from_waker(Waker::noop()), Vec::new());
        while let Poll::Ready(update) = self.feed.poll_next(&mut context) {
            match update.unwrap() {
                Update::Records(records) => self.intake.apply(&records).unwrap(),
                Update::Message(message) => messages.push(message),
                Update::Sync => self.intake.sync(),
            }
        }
        if let Poll::Ready(progress) = self.intake.poll_progress(&mut context) {
            self.feed.confirm(progress.unwrap()).unwrap();
        }
        messages
    }
}

fn linked() -> (Db, Db, Link) {
    let (primary, replica) = (Db::in_memory(), Db::in_memory());
    let link = Link::new(&primary, &replica);
    (primary, replica, link)
}

#[test]
fn stats_give_the_lag_of_the_slowest_replica() {
    let (primary, _replica, mut quick) = linked();
    let other = Db::in_memory();
    let mut slow = Link::new(&primary, &other);
    let figures = || primary.stats().map(|stats| (stats.replicas, stats.replication_lag)).unwrap();
    let before = primary.offset();
    primary.rpush("jobs", ["a"]).unwrap();
    quick.carry();
    assert_eq!(figures(), (2, primary.offset() - before));
    slow.carry();
    assert_eq!(figures(), (2, 0));
    drop(slow);
    assert_eq!(figures(), (1, 0));
}

#[test]
fn a_replica_gets_the_data_then_the_changes_and_refuses_its_own() {
    let (primary, replica) = (Db::in_memory(), Db::in_memory());
    primary.rpush("jobs", ["a"]).unwrap();
    primary.set_metadata("functions", Some(b"code")).unwrap();
    replica.rpush("old", ["x"]).unwrap();
    assert_eq!(primary.offset(), 0, "nothing is recorded without a replica");

    let mut link = Link::new(&primary, &replica);
    let worker = waiting(primary.blpop(["served"], Timeout::Never));
    primary.rpush("served", ["taken", "left"]).unwrap();
    link.carry();
    assert_eq!(list(&replica, "jobs"), ["a"]);
    assert_eq!(list(&replica, "served"), ["left"]);
    assert_eq!(replica.metadata("functions").unwrap().unwrap(), "code");
    assert_eq!(replica.dbsize(), Ok(2));
    assert_eq!(replica.standing(), primary.standing());
    assert_eq!(replica.rpush("jobs", ["b"]), Err(Error::ReadOnly));
    assert_eq!(replica.blpop(["none"], Timeout::Never).wait(), Err(Error::ReadOnly));
    drop(worker);
}

#[test]
fn the_old_data_stays_until_the_copy_is_installed() {
    let folder = tempfile::tempdir().unwrap();
    let (primary, replica) = (Db::in_memory(), Db::open(&folder).unwrap());
    primary.rpush("jobs", ["new"]).unwrap();
    replica.rpush("jobs", ["old"]).unwrap();
    let mut intake = replica.demote(&Error::Demoted).unwrap();
    let (snapshot, feed) = primary.feed(&replica.standing().unwrap()).unwrap();
    let mut load = intake.load(feed.start().clone());
    snapshot.unwrap().records(|records| load.apply(records)).unwrap();
    assert_eq!(list(&replica, "jobs"), ["old"]);

    replica.promote().unwrap();
    assert!(matches!(load.install(), Err(Error::Replication(_))));
    assert!(matches!(intake.progress(), Err(Error::Replication(_))));
    replica.rpush("jobs", ["later"]).unwrap();
    replica.close().unwrap();
    assert_eq!(list(&Db::open(&folder).unwrap(), "jobs"), ["old", "later"]);
}

#[test]
fn a_replica_resumes_after_a_broken_link_and_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (primary, replica) = (Db::in_memory(), Db::open(&folder).unwrap());
    primary.rpush("jobs", ["a"]).unwrap();
    assert!(Link::new(&primary, &replica).was_copied);
    primary.rpush("jobs", ["b"]).unwrap();
    let mut link = Link::new(&primary, &replica);
    link.carry();
    assert!(!link.was_copied);
    drop((link, replica));

    // Opened as a primary, it forks, but it has not diverged until it writes.
    primary.rpush("jobs", ["c"]).unwrap();
    let replica = Db::open(&folder).unwrap();
    let mut link = Link::new(&primary, &replica);
    link.carry();
    assert!(!link.was_copied);
    assert_eq!(list(&replica, "jobs"), ["a", "b", "c"]);
    drop((link, replica));

    let replica = Db::open(&folder).unwrap();
    replica.rpush("jobs", ["x"]).unwrap();
    primary.rpush("jobs", ["d"]).unwrap();
    assert_eq!(replica.offset(), primary.offset());
    assert!(Link::new(&primary, &replica).was_copied);
    assert_eq!(list(&replica, "jobs"), ["a", "b", "c", "d"]);
}

#[test]
fn after_a_promotion_only_those_who_did_not_get_further_resume() {
    let (primary, heir, mut to_heir) = linked();
    let behind = Db::in_memory();
    drop(Link::new(&primary, &behind));
    primary.rpush("jobs", ["a"]).unwrap();
    to_heir.carry();
    primary.rpush("jobs", ["lost"]).unwrap();
    heir.promote().unwrap();
    heir.rpush("jobs", ["b", "and more"]).unwrap();

    for (follower, must_copy) in [(&behind, false), (&primary, true)] {
        let mut link = Link::new(&heir, follower);
        link.carry();
        assert_eq!(link.was_copied, must_copy);
        assert_eq!(list(follower, "jobs"), ["a", "b", "and more"]);
    }
}

#[test]
fn writes_made_without_a_backlog_are_not_skipped() {
    let (primary, replica, link) = linked();
    primary.release_backlog().unwrap();
    assert!(link.feed.offset().is_ok(), "a feed keeps the backlog");
    drop(link);
    primary.release_backlog().unwrap();
    let offset = primary.offset();
    primary.rpush("jobs", ["unrecorded"]).unwrap();
    assert_eq!(primary.offset(), offset);
    assert!(Link::new(&primary, &replica).was_copied);
    assert_eq!(list(&replica, "jobs"), ["unrecorded"]);
}

#[test]
fn a_slow_replica_is_given_up_and_copies_again() {
    let (primary, replica, slow) = linked();
    let other = Db::in_memory();
    let mut fast = Link::new(&primary, &other);
    primary.set_feed_limits(Limits { backlog: 100_000, lag: 500_000 });
    for length in (0..60).map(|step| step * step * 30) {
        primary.rpush("jobs", [vec![b'x'; length]]).unwrap();
        fast.carry();
        assert_eq!(slow.feed.lag().is_ok(), primary.offset() <= 500_000);
    }
    assert!(slow.feed.lag().is_err());
    assert!(Link::new(&primary, &replica).was_copied);
    assert_eq!(list(&other, "jobs"), list(&replica, "jobs"));
}

#[test]
fn a_record_that_does_not_fit_leads_to_a_new_copy() {
    let (primary, replica, mut link) = linked();
    primary.rpush("jobs", ["a"]).unwrap();
    let Poll::Ready(Ok(Update::Records(records))) =
        link.feed.poll_next(&mut Context::from_waker(Waker::noop()))
    else {
        panic!("the push is not in the feed");
    };
    assert!(link.intake.apply(&[&records[..], &[0xff]].concat()).is_err());
    assert!(Link::new(&primary, &replica).was_copied);
}

#[test]
fn waits_count_the_replicas_that_have_the_handles_own_writes() {
    let (primary, _first, mut first) = linked();
    let replica = Db::in_memory();
    let mut second = Link::new(&primary, &replica);
    let (writer, idle) = (primary.unsynced(), primary.unsynced());
    assert_eq!(ended(idle.wait_replicas(0, Timeout::Never)), Ok(0), "none has confirmed its copy");
    second.carry();
    writer.rpush("jobs", ["a"]).unwrap();
    assert_eq!(ended(idle.wait_replicas(1, Timeout::Never)), Ok(1));

    let one = waiting(writer.wait_replicas(1, Timeout::Never));
    let mut both = waiting(primary.wait_replicas(2, Timeout::Never));
    first.carry();
    assert_eq!(ended(one), Ok(1));
    assert_waiting(&mut both);
    assert_eq!(writer.wait_replicas(2, Duration::from_millis(5)).wait(), Ok(1));
    second.carry();
    drop(first);
    assert_eq!(ended(both), Ok(2));
    assert_eq!(ended(replica.wait_replicas(1, Timeout::Never)), Ok(0));
    let boast = Progress { applied: primary.offset() + 1, synced: None };
    assert!(second.feed.confirm(boast).is_err());
}

#[test]
fn a_wait_urges_only_the_feeds_that_lack_its_writes() {
    let (primary, _replica, mut link) = linked();
    let is_urged =
        |link: &Link| link.feed.poll_urged(&mut Context::from_waker(Waker::noop())).is_ready();
    link.carry();
    assert_eq!(ended(primary.wait_replicas(1, Timeout::Never)), Ok(1));
    primary.rpush("jobs", ["a"]).unwrap();
    assert!(!is_urged(&link));
    let _wait = waiting(primary.wait_replicas(1, Timeout::Never));
    assert_eq!([is_urged(&link), is_urged(&link)], [true, false]);
}

#[test]
fn waiting_for_disks_has_the_replicas_sync_and_counts_none_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let (primary, _in_memory, mut volatile) = linked();
    let replica = Db::builder().sync_mode(SyncMode::Never).open(&folder).unwrap();
    let mut durable = Link::new(&primary, &replica);
    primary.rpush("jobs", ["a"]).unwrap();
    volatile.carry();
    durable.carry();
    let mut wait = waiting(primary.wait_aof(false, 1, Timeout::Never));
    let mut synced = None;
    eventually(|| {
        volatile.carry();
        durable.carry();
        synced = wait.try_take();
        synced.is_some()
    });
    assert_eq!(synced.unwrap().unwrap().replicas, 1);
    assert_eq!(replica.log_status().unwrap().unsynced_bytes, 0);
}

#[test]
fn demotion_and_closing_end_the_waits_and_put_pops_back() {
    let (primary, replica, mut link) = linked();
    let uncollected = waiting(primary.blpop(["jobs"], Timeout::Never));
    let blocked = waiting(primary.blpop(["other"], Timeout::Never));
    primary.rpush("jobs", ["a"]).unwrap();
    let confirming = waiting(primary.wait_replicas(1, Timeout::Never));
    drop(primary.demote(&Error::Demoted).unwrap());
    assert_eq!(ended(uncollected), Err(Error::Demoted));
    assert_eq!(ended(blocked), Err(Error::Demoted));
    assert_eq!(ended(confirming), Err(Error::Demoted));
    link.carry();
    assert_eq!(list(&replica, "jobs"), ["a"]);

    let (primary, _replica, link) = linked();
    let confirming = waiting(primary.wait_replicas(1, Timeout::Never));
    primary.close().unwrap();
    assert_eq!(ended(confirming), Err(Error::Closed));
    assert_eq!(link.feed.offset(), Err(Error::Closed));
}

#[test]
fn a_replica_hides_expired_keys_and_deletes_them_once_promoted() {
    let clock = ManualClock::new();
    let (primary, replica) = (Db::in_memory(), Db::builder().clock(clock.clone()).in_memory());
    primary.rpush("jobs", ["a"]).unwrap();
    primary.expire("jobs", Duration::from_secs(600)).unwrap();
    let mut link = Link::new(&primary, &replica);
    clock.advance(Duration::from_secs(3600));
    primary.rpush("jobs", ["b"]).unwrap();
    link.carry();
    assert_eq!((replica.llen("jobs"), replica.dbsize()), (Ok(0), Ok(1)));
    replica.promote().unwrap();
    eventually(|| replica.dbsize() == Ok(0));
}

#[test]
fn a_message_follows_the_writes_of_its_transaction() {
    let (primary, _replica, mut link) = linked();
    let step = primary.atomically(["jobs"], |tx| {
        tx.relay(|| "pushed".into());
        assert!(link.feed.poll_next(&mut Context::from_waker(Waker::noop())).is_pending());
        tx.rpush("jobs", ["a"])
    });
    step.unwrap().unwrap();
    let first = link.feed.poll_next(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(first, Poll::Ready(Ok(Update::Records(_)))));
    assert_eq!(link.carry(), ["pushed"]);
}
