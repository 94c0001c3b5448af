//! Blocked clients: many of them, and the ways in which they go away.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use crate::support::{Client, Embedded, Process, Value, eventually};

#[cfg(target_os = "linux")]
#[test]
fn requests_that_pile_up_during_a_stall_keep_their_order() {
    let server = Process::hotkv(&["--in-memory", "--io-threads", "1"]);
    let mut workers = [(); 3].map(|()| server.client());
    workers.iter_mut().for_each(|worker| _ = worker.run("PING"));
    let mut producer = server.client();
    producer.run("PING");
    server.signal("STOP");
    workers.iter_mut().for_each(|worker| worker.send("BLPOP jobs 0"));
    server.signal("CONT");
    producer.await_blocked(3);
    producer.run("RPUSH jobs a b c");
    assert_eq!(workers.map(|mut worker| worker.read().items()[1].text()), ["a", "b", "c"]);
}

#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_are_served_in_order_and_cost_nothing_while_idle() {
    // The other tests of this process need files too.
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap() as usize;
    let count = (files / 2).clamp(100, 10_000);
    let server = Process::hotkv(&["--in-memory", "--maxclients", "10010"]);
    let mut producer = server.client();
    let mut workers: Vec<_> = (0..count).map(|_| server.client()).collect();
    for worker in &mut workers {
        // The two arrive together, and the reply to the first leaves once the second has blocked.
        worker.write("PING\r\nBLPOP jobs 3600\r\n");
        assert_eq!(worker.read(), "+PONG");
    }
    producer.await_blocked(count);

    thread::sleep(Duration::from_millis(100));
    let before = server.cpu_time();
    thread::sleep(Duration::from_secs(1));
    let spent = server.cpu_time() - before;
    assert!(spent <= Duration::from_millis(10), "{spent:?} in an idle second");

    let jobs = (0..count).map(|job| job.to_string());
    producer.call(&["RPUSH".into(), "jobs".into()].into_iter().chain(jobs).collect::<Vec<_>>());
    for (job, worker) in workers.iter_mut().enumerate() {
        assert_eq!(worker.read().items()[1].text(), job.to_string());
    }
    producer.await_blocked(0);
}

#[test]
fn a_hang_up_is_noticed_behind_unread_commands() {
    let server = Embedded::start();
    let (mut worker, mut observer) = (server.client(), server.client());
    worker.send("BLPOP jobs 0");
    observer.await_blocked(1);
    worker.write("RPUSH ghost x\r\n".repeat(100_000));
    drop(worker);
    observer.await_blocked(0);
    assert_eq!(observer.run("RPUSH jobs a"), ":1");
    assert_eq!(observer.run("LLEN jobs"), ":1");
    assert_eq!(observer.run("LLEN ghost"), ":0");
}

#[test]
fn a_kill_right_after_the_push_loses_no_job() {
    let server = Embedded::with(&[("io-threads", "2")]);
    let mut producer = server.client();
    for round in 0..200 {
        let mut worker = server.client();
        let id = worker.run("CLIENT ID").integer();
        worker.write("PING\r\nBLPOP jobs 0\r\n");
        worker.read();
        producer.write(format!("RPUSH jobs {round}\r\nCLIENT KILL ID {id}\r\n"));
        assert_eq!([producer.read(), producer.read()], [":1", ":1"]);

        let was_delivered = worker.read_until_closed().contains("jobs");
        let was_kept = producer.run("LPOP jobs") != Value::NullBulk;
        assert!(was_delivered != was_kept, "delivered: {was_delivered}, kept: {was_kept}");
    }
}

#[test]
fn shutting_down_under_load_loses_and_doubles_no_job() {
    const JOBS: usize = 5_000;
    let Embedded { server, db } = Embedded::with(&[("io-threads", "2")]);
    let port = server.local_addr().unwrap().port();
    let work = |mut client: Client| {
        let take = || {
            client.try_write(b"BLPOP jobs 0\r\n").ok()?;
            client.try_read().ok().map(|reply| reply.items()[1].text())
        };
        std::iter::from_fn(take).collect::<Vec<_>>()
    };
    let clients: Vec<_> = (0..8).map(|_| Client::connect(port)).collect();
    let workers: Vec<_> =
        clients.into_iter().map(|client| thread::spawn(move || work(client))).collect();
    for job in 0..JOBS {
        db.rpush("jobs", [job.to_string()]).unwrap();
        if job == JOBS / 2 {
            eventually("the workers have caught up", || db.llen("jobs").unwrap() == 0);
            server.stop();
        }
    }
    server.shutdown();

    let mut seen: Vec<_> = workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect();
    let left = db.lrange("jobs", 0, -1).unwrap();
    seen.extend(left.iter().map(|job| String::from_utf8_lossy(job).into_owned()));
    assert_eq!((seen.len(), BTreeSet::from_iter(&seen).len()), (JOBS, JOBS));
}
