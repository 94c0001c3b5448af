//! `kill -9` under load. `HOTKV_KILL_ROUNDS` sets the rounds for each sync mode.
//!
//! Producers add numbered jobs to a list and to a stream. Workers take them with BLMOVE or through
//! a group, and retire each in a transaction that also notes it as done. After every kill, each
//! acknowledged job must be in exactly one place, and no further back than its worker was told.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tempfile::tempdir;

use super::serve;
use crate::support::{Client, Value, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Queued,
    Taken,
    Done,
}

/// What the server has acknowledged.
#[derive(Default)]
struct Ledger {
    next_job: AtomicU64,
    acknowledged: Mutex<HashMap<String, Progress>>,
}

impl Ledger {
    fn note(&self, job: &str, progress: Progress) {
        let mut acknowledged = self.acknowledged.lock().unwrap();
        let known = acknowledged.entry(job.to_owned()).or_insert(progress);
        *known = progress.max(*known);
    }

    fn new_job(&self, queue: &str) -> String {
        format!("{queue}-{}", self.next_job.fetch_add(1, Relaxed))
    }

    fn count(&self, progress: Progress) -> usize {
        self.acknowledged.lock().unwrap().values().filter(|it| **it == progress).count()
    }
}

/// Sends commands in one write. Returns the last reply, or `None` once the server is gone.
fn call(client: &mut Client, lines: &[&str]) -> Option<Value> {
    let encode = |line: &&str| Client::encode(&line.split(' ').collect::<Vec<_>>());
    client.try_write(&lines.iter().flat_map(encode).collect::<Vec<_>>()).ok()?;
    let mut replies: Vec<_> =
        lines.iter().map(|_| client.try_read().ok()).collect::<Option<_>>()?;
    assert!(!replies.iter().any(|reply| matches!(reply, Value::Error(_))), "{lines:?} failed");
    replies.pop()
}

fn produce(client: &mut Client, ledger: &Ledger) -> Option<()> {
    let jobs = [ledger.new_job("list"), ledger.new_job("stream")];
    call(client, &[&format!("RPUSH list {}", jobs[0]), &format!("XADD stream * job {}", jobs[1])])?;
    jobs.iter().for_each(|job| ledger.note(job, Progress::Queued));
    Some(())
}

fn work_on_list(client: &mut Client, ledger: &Ledger) -> Option<()> {
    let job = call(client, &["BLMOVE list taken LEFT RIGHT 0"])?.text();
    ledger.note(&job, Progress::Taken);
    retire(client, ledger, &job, &[&format!("LREM taken -1 {job}")])
}

fn work_on_stream(client: &mut Client, ledger: &Ledger) -> Option<()> {
    let reply = call(client, &["XREADGROUP GROUP group worker COUNT 1 BLOCK 0 STREAMS stream >"])?;
    let (id, job) = entry(&reply.items()[0].items()[1].items()[0]);
    ledger.note(&job, Progress::Taken);
    retire(
        client,
        ledger,
        &job,
        &[&format!("XACK stream group {id}"), &format!("XDEL stream {id}")],
    )
}

fn retire(client: &mut Client, ledger: &Ledger, job: &str, removal: &[&str]) -> Option<()> {
    let note = format!("RPUSH done {job}");
    call(client, &[&["MULTI"], removal, &[&note, "EXEC"]].concat())?;
    ledger.note(job, Progress::Done);
    Some(())
}

fn compact(client: &mut Client, _: &Ledger) -> Option<()> {
    thread::sleep(Duration::from_millis(fastrand::u64(..60)));
    client.try_write(&Client::encode(&["BGREWRITEAOF"])).ok()?;
    client.try_read().ok().map(drop)
}

fn entry(entry: &Value) -> (String, String) {
    (entry.items()[0].text(), entry.items()[1].items()[1].text())
}

/// Compares the server with the ledger, and then has both forget the jobs that are done.
fn audit(client: &mut Client, ledger: &Ledger) {
    let mut found = HashMap::new();
    let mut add = |job: String, progress| {
        assert_eq!(found.insert(job.clone(), progress), None, "job {job} is there twice");
    };
    let lists = [("list", Progress::Queued), ("taken", Progress::Taken), ("done", Progress::Done)];
    for (list, progress) in lists {
        let jobs = client.run(&format!("LRANGE {list} 0 -1"));
        jobs.items().iter().for_each(|job| add(job.text(), progress));
    }
    let pending = client.run("XPENDING stream group - + 1000000");
    let mut pending: HashSet<_> = pending.items().iter().map(|it| it.items()[0].text()).collect();
    for (id, job) in client.run("XRANGE stream - +").items().iter().map(entry) {
        add(job, if pending.remove(&id) { Progress::Taken } else { Progress::Queued });
    }
    assert!(pending.is_empty(), "{pending:?} are pending but not in the stream");

    let mut acknowledged = ledger.acknowledged.lock().unwrap();
    let setbacks: Vec<_> = acknowledged
        .iter()
        .filter(|&(job, promised)| found.get(job) < Some(promised))
        .map(|(job, promised)| format!("{job} was {promised:?}, and is now {:?}", found.get(job)))
        .collect();
    assert!(setbacks.is_empty(), "{setbacks:#?}");
    client.run("DEL done");
    found.retain(|_, progress| *progress != Progress::Done);
    *acknowledged = found;
}

fn survives_kills(mode: &str) {
    let rounds = std::env::var("HOTKV_KILL_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap());
    let (dir, ledger) = (tempdir().unwrap(), Ledger::default());
    let start = || serve(dir.path(), &["--appendfsync", mode]);
    start().client().run("XGROUP CREATE stream group 0 MKSTREAM");
    for _ in 0..rounds {
        let server = start();
        audit(&mut server.client(), &ledger);
        thread::scope(|scope| {
            let roles = [produce, work_on_list, work_on_stream].repeat(2);
            for role in roles.into_iter().chain([compact as _]) {
                let (mut client, ledger) = (server.client(), &ledger);
                scope.spawn(move || while role(&mut client, ledger).is_some() {});
            }
            eventually("a job is done", || ledger.count(Progress::Done) > 0);
            thread::sleep(Duration::from_micros(fastrand::u64(..100_000)));
            let log = server.log();
            drop(server);
            assert!(!log.contains("panicked"), "{log}");
        });
    }
    audit(&mut start().client(), &ledger);
}

#[test]
fn always() {
    survives_kills("always");
}

#[test]
fn everysec() {
    survives_kills("everysec");
}

#[test]
fn no() {
    survives_kills("no");
}
