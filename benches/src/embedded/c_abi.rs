//! Times the workloads of `c_abi.c` in the same way as those in Rust.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::workloads::time;
use crate::options::{Options, in_checkout};

pub fn measure(workload: &str, options: &Options) -> Result<f64> {
    let mut program = Command::new(in_checkout("target/benches/c-abi/workloads"))
        .arg(workload)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run the C program")?;
    let (mut orders, mut reports) =
        program.stdin.take().zip(program.stdout.take()).context("no pipes")?;
    let mut run = move |jobs| {
        writeln!(orders, "{jobs}")?;
        reports.read_exact(&mut [0]).context("the C program failed")
    };
    // The first answer comes after it has filled its queue.
    let nanos = run(0).and_then(|()| time(options, run));
    ensure!(program.wait()?.success(), "the C program failed");
    nanos
}
