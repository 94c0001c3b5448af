//! Times steps on a server, by the CPU time that it spends on them.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Shape;
use super::commands::Family;
use super::step::{Items, MOST_BYTES, MOST_STEPS, parse};
use crate::contender::Contender::{self, Hotkv};
use crate::options::Options;
use crate::served::client::Client;
use crate::served::process::Server;

pub struct Subject {
    pub contender: Contender,
    server: Server,
    client: Client,
    /// Stays on RESP2, whatever `client` speaks.
    checker: Client,
    items: Items,
    requests: Vec<u8>,
}

impl Subject {
    pub fn filled(
        contender: Contender,
        shape: &Shape,
        family: &Family,
        options: &Options,
    ) -> Result<Self> {
        let server = Server::start(contender, shape.storage, options)?;
        let mut client = server.connect()?;
        let mut items = Items::new(shape.count(family), shape.value_bytes);
        let mut requests = Vec::new();
        for &(step, most) in family.fill {
            let (step, count) = (parse(step), items.count.min(most));
            for index in 0..count {
                items.put_step(&mut requests, &step, index);
                if requests.len() >= MOST_BYTES / 4 || index + 1 == count {
                    client.exchange(&mut requests)?;
                }
            }
        }
        client.queue_template("HELLO #", shape.protocol);
        client.exchange(&mut requests)?;
        Ok(Self { contender, checker: server.connect()?, server, client, items, requests })
    }

    /// Runs a step once. Returns false if this is a peer that lacks one of its commands.
    pub fn supports(&mut self, step: &str) -> Result<bool> {
        for command in parse(step) {
            if self.contender != Hotkv && !self.checker.knows(command[0])? {
                return Ok(false);
            }
        }
        let errors = self.checker.info("stats", "total_error_replies")?;
        self.run(&parse(step), 1)?;
        if self.checker.info("stats", "total_error_replies")? != errors {
            bail!("{} refused {step}", self.contender.title());
        }
        Ok(true)
    }

    /// Nanoseconds of CPU for each step, over at least `least` of it.
    pub fn time(&mut self, step: &str, least: Duration) -> Result<f64> {
        let step = parse(step);
        let start = self.server.cpu_time()?;
        let (mut steps, mut depth) = (0, 1);
        while self.server.cpu_time()? - start < least {
            let bytes = self.run(&step, depth)?;
            steps += depth;
            depth = (depth * MOST_BYTES / bytes).clamp(1, MOST_STEPS.min(depth * 4));
        }
        // The kernel adds up a thread's time when it goes to sleep.
        thread::sleep(Duration::from_micros(200));
        Ok((self.server.cpu_time()? - start).as_secs_f64() * 1e9 / steps as f64)
    }

    pub fn check_count(&mut self, family: &Family) -> Result<()> {
        let command: Vec<_> = family.count.split(' ').map(str::as_bytes).collect();
        self.checker.expect_count(&command, self.items.count)
    }

    /// Returns the bytes that went both ways.
    fn run(&mut self, step: &[Vec<&str>], times: usize) -> Result<usize> {
        for _ in 0..times {
            let index = self.items.pick();
            self.items.put_step(&mut self.requests, step, index);
        }
        Ok(self.requests.len() + self.client.exchange(&mut self.requests)?)
    }
}
