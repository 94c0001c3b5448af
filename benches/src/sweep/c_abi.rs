//! Has `c_abi.c` run the steps, so that they cross into the shared library as a C program's do.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::embedded::Library;
use super::step::Words;
use crate::options::in_checkout;
use crate::served::client::{put_array, put_header};

pub struct CAbi {
    program: Child,
    reports: BufReader<ChildStdout>,
}

impl Library for CAbi {
    fn open(folder: Option<&Path>) -> Result<Self> {
        let mut program = Command::new(in_checkout("target/benches/c-abi/sweep"))
            .args(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run the C program")?;
        let reports = BufReader::new(program.stdout.take().context("no pipe")?);
        Ok(Self { program, reports })
    }

    /// C has no strings, so its keys hold lists.
    fn adapt_fill(step: &str) -> String {
        step.strip_prefix("SET ").map_or(step.to_owned(), |rest| format!("RPUSH {rest}"))
    }

    fn run(&mut self, step: &[Vec<&str>], commands: &[Words]) -> Result<Option<Duration>> {
        let templates: Vec<_> = step.iter().map(|command| command.join(" ")).collect();
        let mut batch = Vec::new();
        put_array(&mut batch, &Vec::from_iter(templates.iter().map(String::as_bytes)));
        put_header(&mut batch, b'*', commands.len());
        for words in commands {
            put_array(&mut batch, &Vec::from_iter(words.iter().map(Vec::as_slice)));
        }
        self.program.stdin.as_mut().context("no pipe")?.write_all(&batch)?;
        let mut report = String::new();
        self.reports.read_line(&mut report)?;
        Ok(match report.trim_end() {
            "-" => None,
            nanos => Some(Duration::from_nanos(nanos.parse().context("the C program failed")?)),
        })
    }
}

impl Drop for CAbi {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.program.wait();
    }
}
