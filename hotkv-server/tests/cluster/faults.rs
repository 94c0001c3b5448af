//! Random faults under a working load. `HOTKV_FAULTS` sets their number and `HOTKV_SEED` the seed.

use std::collections::BTreeMap;
use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use hotkv_core::slot;

use crate::network::Network;
use crate::rig::{Rig, fact_in};
use crate::support::{Client, Value, eventually};

const NODES: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(1);
/// One tag for each shard. Queues move between shards, and probes do not.
const QUEUES: [&str; 3] = ["b", "c", "a"];
const PROBES: [&str; 3] = ["f", "g", "d"];
const PAUSE: Duration = Duration::from_millis(10);

/// A client that expects connections to break.
struct Caller<'a> {
    network: &'a Network,
    node: usize,
    stream: Option<BufReader<TcpStream>>,
}

impl Caller<'_> {
    fn pipeline<const N: usize>(&mut self, lines: [&str; N]) -> Option<[Value; N]> {
        thread::sleep(PAUSE);
        let dial = || self.network.dial(self.node).map(BufReader::new);
        let mut stream = self.stream.take().or_else(dial)?;
        stream.get_ref().set_read_timeout(Some(4 * TIMEOUT)).ok()?;
        let requests = lines.map(|line| Client::encode(&line.split(' ').collect::<Vec<_>>()));
        stream.get_mut().write_all(&requests.concat()).ok()?;
        let replies: Vec<_> = lines.iter().map_while(|_| Value::read(&mut stream).ok()).collect();
        let replies = replies.try_into().ok()?;
        self.stream = Some(stream);
        Some(replies)
    }

    /// Returns the replies if none is an error, and otherwise turns to another node.
    fn routed<const N: usize>(&mut self, lines: [&str; N]) -> Option<[Value; N]> {
        let replies = self.pipeline(lines);
        let error = replies.iter().flatten().find(|reply| matches!(reply, Value::Error(_)));
        self.node = match error.map(Value::text) {
            None if replies.is_some() => return replies,
            Some(moved) if moved.starts_with("MOVED") => {
                self.network.node_at(moved.rsplit_once(':')?.1.parse().ok()?)
            }
            _ => (self.node + 1) % NODES,
        };
        self.stream = None;
        None
    }
}

/// Returns the jobs that a replica confirmed. None is ever sent twice.
fn produce(mut caller: Caller, queue: &str, is_over: &AtomicBool) -> Vec<String> {
    let jobs = (0..).take_while(|_| !is_over.load(Relaxed)).map(|job| format!("{queue}{job}"));
    let is_confirmed = |job: &String| {
        let replies = caller.routed([&format!("RPUSH {{{queue}}}jobs {job}"), "WAIT 1 1000"]);
        replies.is_some_and(|[_, replicas]| replicas == ":1")
    };
    jobs.filter(is_confirmed).collect()
}

fn work(mut caller: Caller, queue: &str, is_over: &AtomicBool) {
    let take = format!("BLMOVE {{{queue}}}jobs {{{queue}}}taken LEFT RIGHT 0.5");
    let finish = format!("LMOVE {{{queue}}}taken {{{queue}}}done LEFT RIGHT");
    while !is_over.load(Relaxed) {
        caller.routed([&take]).and_then(|_| caller.routed([&finish]));
    }
}

/// A write that a node accepted.
#[derive(Debug)]
struct Accepted {
    shard: usize,
    node: usize,
    epoch: u64,
    sent: Instant,
    answered: Instant,
}

/// Offers one node writes for every shard, whatever anybody says about its role.
fn probe(mut caller: Caller, is_over: &AtomicBool) -> Vec<Accepted> {
    let shards = (0..PROBES.len()).cycle().take_while(|_| !is_over.load(Relaxed));
    let offer = |shard: usize| {
        let (write, sent) = (format!("INCR {}", PROBES[shard]), Instant::now());
        let [.., Value::Array(results)] =
            caller.pipeline(["MULTI", &write, "CLUSTER INFO", "EXEC"])?
        else {
            return None;
        };
        let epoch = fact_in(&results[1].text(), "my_epoch").parse().unwrap();
        Some(Accepted { shard, node: caller.node, epoch, sent, answered: Instant::now() })
    };
    shards.filter_map(offer).collect()
}

/// Once a primary has accepted a write, no earlier primary of its shard may.
fn check_one_primary(writes: &[Accepted]) -> usize {
    let mut first_of_epoch = BTreeMap::<_, &Accepted>::new();
    for write in writes {
        let first = first_of_epoch.entry((write.shard, write.epoch)).or_insert(write);
        *first = std::cmp::min_by_key(*first, write, |write| write.answered);
    }
    for write in writes {
        let later = first_of_epoch.range((write.shard, write.epoch)..(write.shard + 1, 0));
        for (_, other) in later.filter(|(_, other)| other.node != write.node) {
            assert!(write.sent < other.answered, "two primaries: {write:?} after {other:?}");
        }
    }
    first_of_epoch.len()
}

fn inflict(rig: &mut Rig, dice: &mut fastrand::Rng) {
    let (queue, other) = (dice.choice(QUEUES).unwrap(), dice.choice(PROBES).unwrap());
    let (source, target) = (rig.servers_of(0, queue)[0], rig.servers_of(0, other)[0]);
    let is_moving = source != target && dice.bool();
    let victim = match dice.u8(..4) {
        0 => rig.leader(),
        1 => dice.usize(..NODES),
        2 => source,
        _ => target,
    };
    let (kind, length) = (dice.u8(..4), TIMEOUT.mul_f64(2.0 * dice.f64()));
    eprintln!(
        "fault {kind} on {victim} for {length:?}; {queue} moves: {is_moving} ({source}, {target})"
    );
    if is_moving {
        rig.client(source).send(&format!(
            "CLUSTER SETSLOT {} NODE {}",
            slot::of(queue),
            rig.id(target)
        ));
        thread::sleep(Duration::from_millis(dice.u64(..40)));
    }
    match kind {
        0 => rig.kill(victim),
        1 => rig.process(victim).signal("STOP"),
        2 => rig.network.isolate(&[victim]),
        _ => rig.client(victim).send("CLUSTER FAILOVER"),
    }
    thread::sleep(length);
    match kind {
        0 => rig.start(victim),
        1 => rig.process(victim).signal("CONT"),
        _ => rig.network.isolate(&[]),
    }
    rig.await_health();
}

/// Ends the clients' threads even if a fault panics.
struct Over<'a>(&'a AtomicBool);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn no_fault_loses_a_confirmed_job_or_makes_two_primaries() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (faults, seed) = (setting("HOTKV_FAULTS", 3), setting("HOTKV_SEED", 1));
    let (mut dice, timeout) = (fastrand::Rng::with_seed(seed), TIMEOUT.as_millis().to_string());
    // In memory, a killed node loses everything, and only its replica can save it.
    let in_memory = if seed % 2 == 0 { "yes" } else { "no" };
    let mut rig =
        Rig::cluster(3, 3, &["--cluster-node-timeout", &timeout, "--in-memory", in_memory]);
    let (network, is_over) = (&*rig.network.clone(), &AtomicBool::new(false));
    let caller = move |node| Caller { network, node, stream: None };

    let (confirmed, writes) = thread::scope(|scope| {
        let producers = QUEUES.map(|queue| scope.spawn(move || produce(caller(0), queue, is_over)));
        let _workers = QUEUES.map(|queue| scope.spawn(move || work(caller(0), queue, is_over)));
        let probes: [_; NODES] =
            std::array::from_fn(|node| scope.spawn(move || probe(caller(node), is_over)));
        let over = Over(is_over);
        (0..faults).for_each(|_| inflict(&mut rig, &mut dice));
        drop(over);
        let writes: Vec<_> = probes.into_iter().flat_map(|probe| probe.join().unwrap()).collect();
        (producers.map(|producer| producer.join().unwrap()), writes)
    });

    let terms = check_one_primary(&writes);
    for (queue, confirmed) in QUEUES.iter().zip(&confirmed) {
        let [jobs, taken, done] =
            ["jobs", "taken", "done"].map(|it| format!("LRANGE {{{queue}}}{it} 0 -1"));
        let (mut reader, mut lists) = (caller(0), None);
        eventually("the queue can be read", || {
            lists = reader.routed([&jobs, &taken, &done]);
            lists.is_some()
        });
        let mut copies = BTreeMap::new();
        let found = lists.iter().flatten().flat_map(Value::items);
        found.for_each(|job| *copies.entry(job.text()).or_insert(0) += 1);
        let lost: Vec<_> = confirmed.iter().filter(|job| !copies.contains_key(*job)).collect();
        assert!(lost.is_empty() && !confirmed.is_empty(), "seed {seed} has lost {lost:?}");
        assert!(copies.values().all(|&count| count == 1), "seed {seed} has doubled a job");
    }
    let jobs: usize = confirmed.iter().map(Vec::len).sum();
    eprintln!(
        "seed {seed}: {faults} faults, {jobs} confirmed jobs, {} probes in {terms} terms",
        writes.len()
    );
}

#[test]
#[should_panic(expected = "two primaries")]
fn the_check_notices_a_write_to_a_primary_that_has_been_replaced() {
    let start = Instant::now();
    let write = |node, epoch, step: u32| {
        let sent = start + step * PAUSE;
        Accepted { shard: 0, node, epoch, sent, answered: sent + PAUSE / 2 }
    };
    check_one_primary(&[write(0, 1, 0), write(1, 2, 1), write(0, 1, 2)]);
}
