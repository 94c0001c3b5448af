//! Each in-process contender as a queue. Every pop checks what it received.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender};
use hotkv_core::Db;

use crate::jobs::JOB;

/// The longest wait for a job, after which the run fails.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Queue {
    Jobs,
    Results,
}

impl Queue {
    pub fn key(self) -> &'static [u8] {
        match self {
            Self::Jobs => b"jobs",
            Self::Results => b"results",
        }
    }
}

pub trait Lists {
    fn push(&self, queue: Queue) -> Result<()>;
    fn pop(&self, queue: Queue) -> Result<()>;
}

pub const RANKED: &[u8] = b"ranked";

pub trait SortedSets {
    fn add(&self, job: (u64, [u8; 16])) -> Result<()>;
    fn pop_lowest(&self) -> Result<()>;
}

pub fn check_member(member: Option<&[u8]>) -> Result<()> {
    ensure!(member.context("no member came")?.len() == 16, "the member came back changed");
    Ok(())
}

pub fn check_job(job: Option<&[u8]>) -> Result<()> {
    ensure!(job.context("no job came")? == JOB, "the job came back changed");
    Ok(())
}

impl Lists for Db {
    fn push(&self, queue: Queue) -> Result<()> {
        self.rpush(queue.key(), [JOB])?;
        Ok(())
    }

    fn pop(&self, queue: Queue) -> Result<()> {
        let popped = self.blpop([queue.key()], PATIENCE).wait()?;
        check_job(popped.as_ref().map(|popped| &*popped.value))
    }
}

impl SortedSets for Db {
    fn add(&self, (score, member): (u64, [u8; 16])) -> Result<()> {
        self.zadd(RANKED, [(score as f64, member)])?;
        Ok(())
    }

    fn pop_lowest(&self) -> Result<()> {
        let popped = self.bzpopmin([RANKED], PATIENCE).wait()?;
        check_member(popped.as_ref().map(|popped| &*popped.member))
    }
}

/// Bare channels, with no keys and no commands: the limit for any in-process queue.
pub struct Channels {
    senders: [Sender<Vec<u8>>; 2],
    receivers: [Receiver<Vec<u8>>; 2],
}

impl Channels {
    pub fn new() -> Self {
        let [jobs, results] = [(); 2].map(|()| crossbeam_channel::unbounded());
        Self { senders: [jobs.0, results.0], receivers: [jobs.1, results.1] }
    }
}

impl Lists for Channels {
    fn push(&self, queue: Queue) -> Result<()> {
        Ok(self.senders[queue as usize].send(JOB.to_vec())?)
    }

    fn pop(&self, queue: Queue) -> Result<()> {
        check_job(Some(&self.receivers[queue as usize].recv()?))
    }
}

#[cfg(feature = "kevy")]
pub mod kevy {
    use kevy_embedded::{Config, Store};

    use super::*;

    /// kevy can miss a wake-up, so its waits are short and tried again.
    const ONE_TRY: Duration = Duration::from_millis(1);

    pub fn open() -> Result<Store> {
        Ok(Store::open(Config::default())?)
    }

    impl SortedSets for Store {
        fn add(&self, (score, member): (u64, [u8; 16])) -> Result<()> {
            self.zadd(RANKED, &[(score as f64, &member)])?;
            Ok(())
        }

        fn pop_lowest(&self) -> Result<()> {
            let popped = self.bzpopmin(&[RANKED], Some(PATIENCE))?;
            check_member(popped.as_ref().map(|(_, member, _)| &member[..]))
        }
    }

    impl Lists for Store {
        fn push(&self, queue: Queue) -> Result<()> {
            self.rpush(queue.key(), &[JOB])?;
            Ok(())
        }

        fn pop(&self, queue: Queue) -> Result<()> {
            let tries = 0..PATIENCE.as_millis() / ONE_TRY.as_millis();
            let popped = tries
                .into_iter()
                .find_map(|_| self.blpop(&[queue.key()], Some(ONE_TRY)).transpose())
                .transpose()?;
            check_job(popped.as_ref().map(|(_, job)| &job[..]))
        }
    }
}

/// A table for each queue, with prepared statements, each of which is a transaction.
#[cfg(feature = "sqlite")]
pub mod sqlite {
    use std::path::Path;

    use rusqlite::Connection;

    use super::*;

    pub fn open(folder: &Path) -> Result<Connection> {
        let connection = Connection::open(folder.join("queues.db"))?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL;
             CREATE TABLE jobs (id INTEGER PRIMARY KEY, job BLOB);
             CREATE TABLE results (id INTEGER PRIMARY KEY, job BLOB);",
        )?;
        Ok(connection)
    }

    impl Lists for Connection {
        fn push(&self, queue: Queue) -> Result<()> {
            let insert = match queue {
                Queue::Jobs => "INSERT INTO jobs (job) VALUES (?)",
                Queue::Results => "INSERT INTO results (job) VALUES (?)",
            };
            self.prepare_cached(insert)?.execute([JOB])?;
            Ok(())
        }

        fn pop(&self, queue: Queue) -> Result<()> {
            let take = match queue {
                Queue::Jobs => {
                    "DELETE FROM jobs WHERE id = (SELECT min(id) FROM jobs) RETURNING job"
                }
                Queue::Results => {
                    "DELETE FROM results WHERE id = (SELECT min(id) FROM results) RETURNING job"
                }
            };
            let job: Vec<u8> = self.prepare_cached(take)?.query_one([], |row| row.get(0))?;
            check_job(Some(&job))
        }
    }
}
