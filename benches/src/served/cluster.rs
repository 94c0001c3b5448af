//! The rows in cluster mode, with every node in memory.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::process::{Server, Storage};
use super::throughput::{thousands_a_second, warmed_up};
use super::{WITHOUT_KEVY, traffic, wait_until};
use crate::contender::Contender::{self, Hotkv};
use crate::jobs::JOB;
use crate::options::Options;
use crate::row::{Metric, Row, Section, Target};

const SLOTS: usize = 16384;
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// A key on each of three shards.
const KEYS: [&[u8]; 3] = [b"b", b"c", b"a"];

/// The target is 0.3 s past the short timeout.
const OUTAGE: &[Metric] = &[Metric::cost("from the kill to a write, ms", &[Target::Under(2300.0)])];
const TRAFFIC: &[Metric] = &[
    Metric::cost("messages a second, all nodes", &[]),
    Metric::cost("bytes a second, all nodes", &[]),
    Metric::cost("messages a second, busiest node", &[]),
];

pub const SECTION: Section = Section {
    name: "cluster",
    title: "Cluster",
    rows: &[
        Row {
            name: "failover",
            workload: "a primary of six nodes is killed; node timeout 2 s",
            contenders: WITHOUT_KEVY,
            metrics: OUTAGE,
            measure: |contender, options| failover(contender, options, 1),
            needs: &[],
        },
        Row {
            name: "failover-leader",
            workload: "the same, and it led Raft",
            contenders: &[Hotkv],
            metrics: OUTAGE,
            measure: |contender, options| failover(contender, options, 0),
            needs: &[],
        },
        Row {
            name: "cluster-list",
            workload: "`list` on a node with every slot",
            contenders: WITHOUT_KEVY,
            metrics: &[
                Metric::rate(
                    "thousand commands a CPU second",
                    &[Target::TimesOwn(0.9, "standalone")],
                ),
                Metric::rate("the same, standalone", &[]),
            ],
            measure: throughput,
            needs: &[],
        },
        Row {
            name: "control-6",
            workload: "what 6 idle nodes send each other; node timeout 15 s",
            contenders: &[Hotkv],
            metrics: TRAFFIC,
            measure: |contender, options| control_traffic(contender, options, 3),
            needs: &[],
        },
        Row {
            name: "control-30",
            workload: "the same for 30 nodes",
            contenders: &[Hotkv],
            metrics: TRAFFIC,
            measure: |contender, options| control_traffic(contender, options, 15),
            needs: &[],
        },
    ],
};

fn run(node: &Server, line: &str) -> Result<()> {
    node.connect()?.call(&line.split(' ').map(str::as_bytes).collect::<Vec<_>>()).map(drop)
}

fn fact(node: &Server, name: &str) -> Result<String> {
    let info = node.connect()?.text(&[b"CLUSTER", b"INFO"])?;
    let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(value.with_context(|| format!("CLUSTER INFO has no {name}"))?.into())
}

fn id(node: &Server) -> Result<String> {
    node.connect()?.text(&[b"CLUSTER", b"MYID"])
}

/// The first `shards` nodes are primaries, and the others their replicas in turn. Redis's nodes
/// also need a port for their bus.
fn form(
    contender: Contender,
    options: &Options,
    (shards, replicas): (usize, usize),
    timeout: Duration,
) -> Result<Vec<Server>> {
    let mut nodes: Vec<Server> = Vec::new();
    let mut first_bus = 0;
    for index in 0..shards + replicas {
        let bus = Server::free_address()?.port();
        let mut flags =
            format!("--cluster-enabled yes --cluster-node-timeout {}", timeout.as_millis());
        if contender != Hotkv {
            flags += &format!(" --cluster-port {bus}");
        }
        let node = Server::start_with(contender, Storage::Memory, options, &flags)?;
        if index < shards {
            let (first, end) = (index * SLOTS / shards, (index + 1) * SLOTS / shards);
            run(&node, &format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1))?;
        }
        run(&node, &format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1))?;
        match nodes.first().map(|first| first.address.port()) {
            Some(port) => run(&node, &format!("CLUSTER MEET 127.0.0.1 {port} {first_bus}"))?,
            None => first_bus = bus,
        }
        nodes.push(node);
    }
    for (replica, primary) in nodes[shards..].iter().zip(nodes[..shards].iter().cycle()) {
        let replicate = format!("CLUSTER REPLICATE {}", id(primary)?);
        wait_until("the replica knows its primary", || Ok(run(replica, &replicate).is_ok()))?;
        wait_until("the replica has its copy", || {
            Ok(replica
                .connect()?
                .info("replication", "master_link_status")
                .is_ok_and(|it| it == "up"))
        })?;
    }
    for node in &nodes {
        wait_until("the node knows every replica", || {
            let known = node.connect()?.text(&[b"CLUSTER", b"NODES"])?.matches("slave").count();
            Ok(known == replicas && fact(node, "cluster_state")? == "ok")
        })?;
    }
    Ok(nodes)
}

/// The first node founds a hotkv cluster, and leads it.
fn failover(contender: Contender, options: &Options, shard: usize) -> Result<Vec<f64>> {
    let mut nodes = form(contender, options, (3, 3), SHORT_TIMEOUT)?;
    let (push, mut successor) = ([b"RPUSH", KEYS[shard], JOB], nodes[3 + shard].connect()?);
    let mut client = nodes[shard].connect()?;
    client.queue(&push);
    client.expect_count(&[b"WAIT", b"1", b"0"], 1)?;
    // The kill falls anywhere between two heartbeats.
    thread::sleep(SHORT_TIMEOUT.mul_f64(fastrand::f64() / 2.0));
    if contender == Hotkv {
        let is_leader = fact(&nodes[shard], "cluster_raft_leader")? == id(&nodes[shard])?;
        anyhow::ensure!(is_leader == (shard == 0), "Raft has changed its leader");
    }

    let killed = Instant::now();
    drop(nodes.remove(shard));
    wait_until("the replica takes a write", || {
        let is_taken = successor.expect_count(&push, 2).is_ok();
        successor = nodes[2 + shard].connect()?;
        Ok(is_taken)
    })?;
    Ok(vec![killed.elapsed().as_secs_f64() * 1e3])
}

/// The two servers take short turns, so that a drift of the machine's speed hits both.
fn throughput(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    const TURNS: u32 = 10;
    let mut servers = form(contender, options, (1, 0), DEFAULT_TIMEOUT)?;
    servers.push(Server::start(contender, Storage::Memory, options)?);
    let mut sides = Vec::new();
    for server in &servers {
        sides.push((server, warmed_up(server, traffic::list, options)?, 0, Duration::ZERO));
    }
    for _ in 0..TURNS {
        for (server, load, commands, cpu) in &mut sides {
            let before = server.cpu_time()?;
            *commands += load.run(options.duration / TURNS)?.commands;
            *cpu += server.cpu_time()? - before;
        }
    }
    Ok(sides.iter().map(|&(_, _, commands, cpu)| thousands_a_second(commands, cpu)).collect())
}

/// Requests and answers, without the headers of TCP and without replication.
fn control_traffic(contender: Contender, options: &Options, shards: usize) -> Result<Vec<f64>> {
    let nodes = form(contender, options, (shards, shards), DEFAULT_TIMEOUT)?;
    let read = |name| -> Result<Vec<f64>> {
        nodes.iter().map(|node| Ok(fact(node, name)?.parse()?)).collect()
    };
    let counters = ["cluster_stats_messages_sent", "cluster_stats_bytes_sent"];
    thread::sleep(DEFAULT_TIMEOUT / 8);
    let before = counters.map(read);
    let window = DEFAULT_TIMEOUT / 2;
    thread::sleep(window);
    let mut rates = Vec::new();
    for (before, name) in before.into_iter().zip(counters) {
        let pairs = read(name)?.into_iter().zip(before?);
        rates
            .push(pairs.map(|(now, then)| (now - then) / window.as_secs_f64()).collect::<Vec<_>>());
    }
    let busiest = rates[0].iter().copied().fold(0.0, f64::max);
    Ok(vec![rates[0].iter().sum(), rates[1].iter().sum(), busiest])
}
