//! hotkv's own commands and Redis 8's stream additions, on a replica that takes over.

use super::*;
use crate::support::Backlog;

#[test]
fn a_replica_carries_on_whether_it_followed_along_or_took_a_full_copy() {
    let primary = primary();
    let mut client = primary.client();
    let follower = replica_of(primary.port(), &["--in-memory"]);
    let backlog = Backlog::build(&mut client);
    let copy = replica_of(primary.port(), &["--in-memory"]);
    write_through(&mut client, "SET marker 1", 2);

    for mut replica in [follower.client(), copy.client()] {
        assert_eq!(dump(&mut replica), dump(&mut client));
        for wait in Backlog::WAITS {
            assert!(replica.run(wait).text().starts_with("READONLY"), "{wait}");
        }
        assert_eq!(replica.run("REPLICAOF NO ONE"), "+OK");
        backlog.resume(&mut replica);
    }
}

#[test]
fn a_failover_ends_the_waits_and_hands_over_the_work() {
    let old = primary();
    let new = replica_of(old.port(), &["--in-memory"]);
    let mut admin = old.client();
    let backlog = Backlog::build(&mut admin);
    let mut workers = Backlog::WAITS.map(|_| old.client());
    workers.iter_mut().zip(Backlog::WAITS).for_each(|(worker, wait)| worker.send(wait));
    admin.await_blocked(workers.len());

    write_through(&mut admin, "SET marker 1", 1);
    assert_eq!(admin.run("FAILOVER"), "+OK");
    for (worker, wait) in workers.iter_mut().zip(Backlog::WAITS) {
        assert!(worker.read().text().starts_with("UNBLOCKED"), "{wait}");
    }
    await_link(&mut admin, "up");
    backlog.resume(&mut new.client());
}
