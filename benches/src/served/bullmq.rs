//! BullMQ, unmodified, from adding a job to completing it.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::process::{Server, Storage};
use crate::contender::Contender::{self, Hotkv, Redis72, Redis88};
use crate::options::{Options, in_checkout};
use crate::row::{Metric, REDIS, Row, Section, Target};
use crate::stats::micros;

const NO_WORSE: &[Target] = &[Target::Times(1.0, REDIS)];

pub const SECTION: Section = Section {
    name: "frameworks",
    title: "Job frameworks",
    rows: &[Row {
        name: "bullmq",
        workload: "BullMQ adds and completes 10,000 jobs, 50 at a time",
        contenders: &[Hotkv, Redis72, Redis88],
        metrics: &[
            Metric::rate("jobs a second", NO_WORSE),
            Metric::cost("µs of server CPU a job", NO_WORSE),
        ],
        measure,
        needs: &["bullmq"],
    }],
};

fn measure(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let server = Server::start(contender, Storage::Memory, options)?;
    let jobs = options.count(10_000);
    let cpu_before = server.cpu_time()?;
    let output = Command::new("node")
        .arg(in_checkout("benches/bullmq.js"))
        .args([server.address.port().to_string(), jobs.to_string()])
        .env("NODE_PATH", in_checkout("target/tools/bullmq/node_modules"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run node")?;
    let cpu = server.cpu_time()? - cpu_before;
    ensure!(output.status.success(), "node ended with {}", output.status);
    let seconds: f64 = str::from_utf8(&output.stdout)?.trim().parse()?;
    Ok(vec![jobs as f64 / seconds, micros(cpu) / jobs as f64])
}
