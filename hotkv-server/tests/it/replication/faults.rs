//! Random work on a primary and two replicas, while links are cut and servers killed.
//!
//! `HOTKV_FAULT_RUNS` sets the number of seeds, and `HOTKV_FAULT_SEED` the first.

use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;

use super::proxy::Proxy;
use super::*;

const FAULTS: usize = 12;
const WORKERS: u64 = 3;

/// `#` stands for a small random number, and `~` for a space inside an argument.
const WORK: &[&str] = &[
    "RPUSH list# a# b#",
    "LPUSH list# c#",
    "BLPOP list# list# 0.002",
    "BLMOVE list# list# LEFT RIGHT 0.002",
    "BLMOVEANY 0.002 2 list# list# list# LEFT RIGHT",
    "LREM list# 1 a#",
    "ZADD zset# # m## # m##",
    "BZPOPMIN zset# 0.002",
    "BZPOPDUE 0.002 2 zset# zset# COUNT 2",
    "BZPOPDUE 0.002 1 zset# LEASE 1#",
    "ZUNIONSTORE zset# 2 zset# zset#",
    "XADD stream# MAXLEN 2# * f #",
    "XGROUP CREATE stream# g# 0 MKSTREAM",
    "XREADGROUP GROUP g# c# COUNT 2 BLOCK 2 STREAMS stream# >",
    "XREADGROUP GROUP g# c# STREAMS stream# 0",
    "XREADGROUP GROUP g# c# COUNT 2 BLOCK 2 CLAIM # STREAMS stream# >",
    "XADD stream# ACKED MAXLEN 1# IDMP p# ## * f #",
    "XTRIM stream# MAXLEN 1# DELREF",
    "XAUTOCLAIM stream# g# c# 0 0 COUNT 2",
    "XGROUP DELCONSUMER stream# g# c#",
    "HINCRBYFLOAT hash# f# 0.#",
    "SADD set# # x# y#",
    "SPOP set#",
    "SET text# v# PX 1#",
    "APPEND text# #",
    "INCR count#",
    "PEXPIRE list# #0",
    "EXPIRE zset# 1000#",
    "RENAME hash# hash#",
    "COPY stream# stream# DB 1 REPLACE",
    "MOVE set# 1",
    "DEL count#",
    "MULTI;RPUSH list# t;LPOP list#;INCR count#;EXEC",
    "EVAL return~redis.call('RPUSH',KEYS[1],redis.call('TIME')[2]) 1 list#",
    "FUNCTION LOAD REPLACE $!lua~name=l\nredis.register_function('f',function()~return~#~end)",
];

#[test]
fn replicas_end_identical_and_keep_what_they_confirmed() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first: u64 = setting("HOTKV_FAULT_SEED", 0);
    for seed in first..first + setting("HOTKV_FAULT_RUNS", 2) {
        println!("seed {seed}");
        run(seed);
    }
}

/// The marks that WAIT has reported on one replica, and on both.
type Confirmed = Mutex<[BTreeSet<String>; 2]>;

/// Stops the workers however the run ends.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn run(seed: u64) {
    let mut group = Group::start(seed);
    let (confirmed, is_over) = (Confirmed::default(), AtomicBool::new(false));
    let front = group.front.port;
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for worker in 0..WORKERS {
            let (mut rng, confirmed, is_over) =
                (Rng::with_seed(seed << 8 | worker), &confirmed, &is_over);
            scope.spawn(move || {
                while work(&mut Client::connect(front), &mut rng, confirmed, is_over).is_err() {
                    thread::sleep(Duration::from_millis(5));
                }
            });
        }
        for fault in 1..=FAULTS {
            thread::sleep(Duration::from_millis(group.rng.u64(..80)));
            group.strike(&confirmed);
            // The other faults come before the last has healed.
            if fault % 3 == 0 {
                let before = confirmed.lock().unwrap()[1].len();
                eventually("a write is confirmed", || confirmed.lock().unwrap()[1].len() > before);
            }
        }
    });

    let mut primary = group.client(group.primary);
    write_through(&mut primary, "SET end 1", 2);
    assert!(marks(&mut primary).is_superset(&confirmed.lock().unwrap()[1]));
    primary.run("PEXPIRE end 100");
    eventually("the short expiries are over", || primary.run("EXISTS end") == ":0");
    write_through(&mut primary, "SET end 2", 2);
    for replica in group.replicas() {
        assert_eq!(dump(&mut group.client(replica)), dump(&mut primary));
    }
}

/// Works until the run is over, or the connection breaks.
fn work(
    client: &mut Client,
    rng: &mut Rng,
    confirmed: &Confirmed,
    is_over: &AtomicBool,
) -> io::Result<()> {
    while !is_over.load(Relaxed) {
        let mark = format!("{:x}", rng.u64(..));
        let mut lines: Vec<_> = (0..8).map(|_| WORK[rng.usize(..WORK.len())].to_owned()).collect();
        lines.push(format!("SADD marks {mark};WAIT {} 20", rng.u8(1..=2)));
        let lines: Vec<_> = lines.iter().flat_map(|line| line.split(';')).collect();
        for line in &lines {
            client.try_write(&Client::encode(&fill_in(line, rng)))?;
        }
        let replies = lines.iter().map(|_| client.try_read()).collect::<io::Result<Vec<_>>>()?;
        if let [.., Value::Integer(1), Value::Integer(count @ 1..)] = replies[..] {
            confirmed.lock().unwrap()[count as usize - 1].insert(mark);
        }
    }
    Ok(())
}

fn fill_in(line: &str, rng: &mut Rng) -> Vec<String> {
    let mut fill = |letter| match letter {
        '#' => rng.digit(4),
        '~' => ' ',
        other => other,
    };
    line.split(' ')
        .map(|word| String::from_iter(word.chars().map(&mut fill)).replace("$!", "#!"))
        .collect()
}

fn marks(server: &mut Client) -> BTreeSet<String> {
    server.run("SMEMBERS marks").items().iter().map(Value::text).collect()
}

/// Three servers, on disk for even seeds and in memory for odd ones.
struct Group {
    rng: Rng,
    folders: Option<[TempDir; 3]>,
    servers: [Option<Process>; 3],
    primary: usize,
    /// Leads to the primary, for the workers.
    front: Proxy,
    /// Each server's way to the primary.
    links: [Proxy; 3],
}

impl Group {
    fn start(seed: u64) -> Self {
        let mut group = Self {
            rng: Rng::with_seed(seed),
            folders: seed.is_multiple_of(2).then(|| [(); 3].map(|()| TempDir::new().unwrap())),
            servers: Default::default(),
            primary: 0,
            front: Proxy::default(),
            links: Default::default(),
        };
        (0..3).for_each(|index| group.launch(index));
        group.replicas().into_iter().for_each(|index| await_link(&mut group.client(index), "up"));
        group
    }

    fn client(&self, index: usize) -> Client {
        self.servers[index].as_ref().unwrap().client()
    }

    fn replicas(&self) -> [usize; 2] {
        [1, 2].map(|step| (self.primary + step) % 3)
    }

    fn primary_port(&self) -> Option<u16> {
        self.servers[self.primary].as_ref().map(Process::port)
    }

    fn route(&self, to: Option<u16>) {
        self.links.iter().chain([&self.front]).for_each(|proxy| proxy.switch_to(to));
    }

    fn launch(&mut self, index: usize) {
        let mode = ["always", "everysec"][self.rng.usize(..2)];
        let backlog = ["1", "1mb"][self.rng.usize(..2)];
        let mut arguments = vec!["--appendfsync", mode, "--repl-backlog-size", backlog];
        match &self.folders {
            Some(folders) => arguments.extend(["--dir", folders[index].path().to_str().unwrap()]),
            None => arguments.push("--in-memory"),
        }
        if index == self.primary {
            self.servers[index] = Some(Process::hotkv(&arguments));
            self.route(self.primary_port());
        } else {
            self.servers[index] = Some(start_replica_of(self.links[index].port, &arguments));
        }
    }

    fn kill_primary(&mut self) {
        self.servers[self.primary].as_ref().unwrap().signal("KILL");
        self.route(None);
        self.servers[self.primary] = None;
    }

    fn strike(&mut self, confirmed: &Confirmed) {
        let replica = self.replicas()[self.rng.usize(..2)];
        match self.rng.u8(..6) {
            0 | 1 => {
                self.links[replica].switch_to(None);
                thread::sleep(Duration::from_millis(self.rng.u64(..40)));
                self.links[replica].switch_to(self.primary_port());
            }
            2 => {
                self.servers[replica] = None;
                self.launch(replica);
                self.refill(replica);
            }
            3 if self.folders.is_some() => {
                self.client(self.rng.clone().usize(..3)).run("BGREWRITEAOF");
                self.kill_primary();
                self.launch(self.primary);
            }
            _ => self.promote(replica, confirmed),
        }
    }

    /// A server in memory has lost what it confirmed, and must get it back before the next fault.
    fn refill(&self, replica: usize) {
        if self.folders.is_none() {
            await_link(&mut self.client(replica), "up");
        }
    }

    fn promote(&mut self, heir: usize, confirmed: &Confirmed) {
        let [on_one, on_both] = confirmed.lock().unwrap().clone();
        self.kill_primary();
        let held = self.replicas().map(|replica| marks(&mut self.client(replica)));
        assert!(held.iter().all(|marks| marks.is_superset(&on_both)));
        assert!(on_one.iter().all(|mark| held.iter().any(|marks| marks.contains(mark))));

        assert_eq!(self.client(heir).run("REPLICAOF NO ONE"), "+OK");
        let old = std::mem::replace(&mut self.primary, heir);
        self.launch(old);
        // What only the other replica had is lost by this choice of heir.
        let kept = marks(&mut self.client(heir));
        confirmed.lock().unwrap()[0].retain(|mark| kept.contains(mark));
        self.route(self.primary_port());
        self.refill(old);
    }
}
