//! A server process, and what it uses of the machine.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use tempfile::TempDir;

use super::client::Client;
use super::wait_until;
use crate::contender::Contender::{self, Hotkv, Kevy};
use crate::options::{Options, scratch_folder};

const OUTPUT_FILE: &str = "output.log";

#[derive(Clone, Copy)]
pub enum Storage {
    Memory,
    /// A log with this `appendfsync` setting.
    Log(&'static str),
}

/// Killed when dropped.
pub struct Server {
    pub address: SocketAddr,
    command: Command,
    child: Child,
    folder: TempDir,
}

impl Server {
    /// Returns once the server answers.
    pub fn start(contender: Contender, storage: Storage, options: &Options) -> Result<Self> {
        Self::start_with(contender, storage, options, "")
    }

    pub fn free_address() -> Result<SocketAddr> {
        Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
    }

    pub fn start_with(
        contender: Contender,
        storage: Storage,
        options: &Options,
        flags: &str,
    ) -> Result<Self> {
        let address = Self::free_address()?;
        let folder = scratch_folder()?;
        let output = File::create(folder.path().join(OUTPUT_FILE))?;
        let program = options.program(contender);
        let mut command = Command::new(&program);
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--dir"])
            .arg(folder.path())
            .args(settings(contender, storage))
            .args(flags.split_whitespace())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output);
        let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let mut server = Self { address, command, child, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    /// Shuts the server down cleanly and keeps its data.
    pub fn stop(&mut self) -> Result<()> {
        kill(self.pid(), Signal::SIGTERM)?;
        wait_until("the server exits", || Ok(self.child.try_wait()?.is_some()))
    }

    /// Starts a stopped server, and returns once it has loaded its data.
    pub fn start_again(&mut self) -> Result<()> {
        self.child = self.command.spawn()?;
        self.wait_until_ready()
    }

    pub fn connect(&self) -> Result<Client> {
        Client::connect(self.address)
    }

    /// User and system time, summed over all the threads that the process has had.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(self.pid())?.now()?.into())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let summary = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid()))?;
        let line = summary.lines().find_map(|line| line.strip_prefix("Rss:"));
        let kibibytes = line.context("no Rss in smaps_rollup")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<f64>()? * 1024.0)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        wait_until("the server answers", || {
            if let Some(status) = self.child.try_wait()? {
                let output = fs::read_to_string(self.folder.path().join(OUTPUT_FILE))?;
                bail!("the server ended with {status}:\n{output}");
            }
            // A server that is still loading refuses commands that read data.
            Ok(self.connect().and_then(|mut client| client.integer(&[b"DBSIZE"])).is_ok())
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn settings(contender: Contender, storage: Storage) -> Vec<&'static str> {
    // Redis would otherwise take snapshots, compress them, and pause before it feeds a replica.
    let redis = ["--save", "", "--rdbcompression", "no", "--repl-diskless-sync-delay", "0"];
    let log = |fsync| ["--appendfsync", fsync, "--auto-aof-rewrite-percentage", "0"];
    match (contender, storage) {
        (Hotkv, Storage::Memory) => vec!["--in-memory"],
        (Hotkv, Storage::Log(fsync)) => log(fsync).to_vec(),
        (Kevy, _) => vec!["--threads", "1", "--no-aof"],
        (_, Storage::Memory) => redis.to_vec(),
        (_, Storage::Log(fsync)) => [&redis[..], &["--appendonly", "yes"], &log(fsync)].concat(),
    }
}
