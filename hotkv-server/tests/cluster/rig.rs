//! A cluster of processes, made with the commands that `redis-cli --cluster` sends.

use std::sync::Arc;

use hotkv_core::slot;
use tempfile::TempDir;

use crate::network::Network;
use crate::support::{Client, Process, Value, eventually};

/// For tests in which nothing may time out, and for those that wait until something does.
pub const LONG_TIMEOUT: [&str; 2] = ["--cluster-node-timeout", "15000"];
pub const SHORT_TIMEOUT: [&str; 2] = ["--cluster-node-timeout", "1500"];

pub struct Rig {
    pub network: Arc<Network>,
    arguments: Vec<String>,
    processes: Vec<Option<Process>>,
    folders: Vec<TempDir>,
    /// What the processes that are gone have printed.
    old_logs: String,
}

impl Rig {
    /// Nodes that have not met.
    pub fn apart(count: usize, arguments: &[&str]) -> Self {
        let mut rig = Self {
            network: Arc::default(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            processes: Vec::new(),
            folders: Vec::new(),
            old_logs: String::new(),
        };
        (0..count).for_each(|_| _ = rig.add_node());
        rig
    }

    /// The first `shards` nodes share the slots evenly, and the others are their replicas in turn.
    pub fn cluster(shards: usize, replicas: usize, arguments: &[&str]) -> Self {
        let rig = Self::apart(shards + replicas, arguments);
        let first_of = |shard| shard * usize::from(slot::COUNT) / shards;
        for shard in 0..shards {
            let (first, last) = (first_of(shard), first_of(shard + 1) - 1);
            rig.ok(shard, &format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
        }
        (1..rig.len()).for_each(|node| assert_eq!(rig.meet(node, 0), "+OK"));
        for replica in shards..rig.len() {
            rig.ok(replica, &format!("CLUSTER REPLICATE {}", rig.id(replica % shards)));
        }
        let seats = [5, 3, 1].into_iter().find(|&seats| seats <= rig.len());
        eventually("the voters are chosen", || Some(rig.voters(0).len()) == seats);
        rig.await_health();
        rig
    }

    pub fn len(&self) -> usize {
        self.processes.len()
    }

    pub fn add_node(&mut self) -> usize {
        self.network.add_node();
        self.folders.push(TempDir::new().unwrap());
        self.processes.push(None);
        self.start(self.len() - 1);
        self.len() - 1
    }

    pub fn start(&mut self, node: usize) {
        let port = self.network.announced_port(node).to_string();
        let folder = self.folders[node].path().to_str().unwrap();
        let own = ["--cluster-enabled", "yes", "--cluster-announce-port", &port, "--dir", folder];
        let arguments = own.into_iter().chain(self.arguments.iter().map(String::as_str));
        let process = Process::hotkv(&arguments.collect::<Vec<_>>());
        self.network.plug(node, process.port());
        self.processes[node] = Some(process);
        self.network.name(node, self.id(node));
    }

    /// With SIGKILL.
    pub fn kill(&mut self, node: usize) {
        self.network.plug(node, 0);
        let log = self.processes[node].take().map(|process| process.log()).unwrap();
        self.old_logs += &format!("--- node {node}, killed\n{log}");
    }

    pub fn wipe(&mut self, node: usize) {
        self.folders[node] = TempDir::new().unwrap();
    }

    pub fn process(&self, node: usize) -> &Process {
        self.processes[node].as_ref().unwrap()
    }

    pub fn client(&self, node: usize) -> Client {
        let mut client = self.process(node).client();
        if let Some(at) = self.arguments.iter().position(|word| word == "--requirepass") {
            assert_eq!(client.call(&["AUTH", &self.arguments[at + 1]]), "+OK");
        }
        client
    }

    #[track_caller]
    pub fn run(&self, node: usize, line: &str) -> Value {
        self.client(node).run(line)
    }

    #[track_caller]
    pub fn ok(&self, node: usize, line: &str) {
        assert_eq!(self.run(node, line), "+OK", "{line}");
    }

    pub fn meet(&self, node: usize, other: usize) -> Value {
        self.run(node, &format!("CLUSTER MEET 127.0.0.1 {}", self.network.announced_port(other)))
    }

    pub fn id(&self, node: usize) -> String {
        self.run(node, "CLUSTER MYID").text()
    }

    /// A field of CLUSTER INFO, without its prefix.
    pub fn fact(&self, node: usize, name: &str) -> String {
        fact_in(&self.run(node, "CLUSTER INFO").text(), name)
    }

    pub fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&node| self.processes[node].is_some())
    }

    pub fn voters(&self, asked: usize) -> Vec<usize> {
        let voters = self.fact(asked, "raft_voters");
        self.running().filter(|&node| voters.contains(&self.id(node))).collect()
    }

    pub fn leader(&self) -> usize {
        let mut leader = None;
        eventually("there is a leader", || {
            leader = self.running().find(|&node| self.fact(node, "raft_leader") == self.id(node));
            leader.is_some()
        });
        leader.unwrap()
    }

    /// The nodes that `asked` lists for a key: its primary, then the replicas that have not failed.
    pub fn servers_of(&self, asked: usize, key: &str) -> Vec<usize> {
        let (ranges, slot) = (self.run(asked, "CLUSTER SLOTS"), i64::from(slot::of(key)));
        let mut ranges = ranges.items().iter().map(Value::items);
        let range = ranges.find(|range| (range[0].integer()..=range[1].integer()).contains(&slot));
        let node_of = |entry: &Value| self.network.node_at(entry.items()[1].integer() as u16);
        range.map_or(Vec::new(), |range| range[2..].iter().map(node_of).collect())
    }

    /// The reply that sends a client to `node` for `key`.
    pub fn moved(&self, key: &str, node: usize) -> Value {
        let port = self.network.announced_port(node);
        Value::Error(format!("MOVED {} 127.0.0.1:{port}", slot::of(key)))
    }

    /// As `redis-cli --cluster reshard` does it. Returns the first reply that is not OK, or OK.
    pub fn move_slot(&self, key: &str, from: usize, to: usize) -> Value {
        let (slot, port) = (slot::of(key), self.network.announced_port(to));
        let (source, target) = (self.id(from), self.id(to));
        let mut steps = vec![
            (to, format!("CLUSTER SETSLOT {slot} IMPORTING {source}")),
            (from, format!("CLUSTER SETSLOT {slot} MIGRATING {target}")),
        ];
        if let [key] = self.run(from, &format!("CLUSTER GETKEYSINSLOT {slot} 1")).items() {
            steps.push((from, format!("MIGRATE 127.0.0.1 {port}  0 60000 KEYS {}", key.text())));
        }
        steps
            .extend([to, from].map(|node| (node, format!("CLUSTER SETSLOT {slot} NODE {target}"))));
        let mut replies = steps.iter().map(|(node, line)| self.run(*node, line));
        replies.find(|reply| *reply != "+OK").unwrap_or(Value::Status("OK".into()))
    }

    /// Waits until the running nodes agree, all serve, and every replica is attached.
    #[track_caller]
    pub fn await_health(&self) {
        eventually("the cluster is healthy", || {
            let first = self.running().next().unwrap();
            self.running().all(|node| {
                let mut client = self.client(node);
                let (info, nodes) =
                    (client.run("CLUSTER INFO").text(), client.run("CLUSTER NODES"));
                let is_replica = nodes.text().contains("myself,slave");
                let link = if is_replica { "master_link_status:up" } else { "role:master" };
                fact_in(&info, "state") == "ok"
                    && fact_in(&info, "raft_applied") == self.fact(first, "raft_applied")
                    && nodes.text().matches(",fail").count() <= self.len() - self.running().count()
                    && client.run("INFO replication").text().contains(link)
            })
        });
    }
}

pub fn fact_in(info: &str, name: &str) -> String {
    let value = |line: &str| Some(line.strip_prefix(&format!("cluster_{name}:"))?.to_owned());
    info.lines().find_map(value).unwrap()
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = |node| format!("--- node {node}\n{}", self.process(node).log());
            eprintln!("{}{}", self.old_logs, self.running().map(log).collect::<String>());
        }
        self.network.close();
    }
}
