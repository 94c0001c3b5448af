//! `hotkv-server local-cluster`: a cluster of processes on this machine, for development.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::{Arg, Command, value_parser};
use hotkv_core::slot;

use super::signals::Signals;
use crate::Error;

pub(super) const NAME: &str = "local-cluster";

/// A node that has just restarted may not know yet that it has been given its slots.
const FORMED_FILE: &str = "formed";
const LOG_FILE: &str = "log";
const NODE_TIMEOUT_MS: &str = "3000";
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// `arguments` start with [`NAME`]. Exits for `--help` and an unknown flag.
pub(super) fn run(arguments: impl Iterator<Item = OsString>) -> Result<ExitCode, Error> {
    let mut matches = command().get_matches_from(arguments);
    let folder: PathBuf = matches.remove_one("dir").expect("it has a default");
    let [port, shards, replicas]: [u16; 3] =
        ["port", "shards", "replicas"].map(|name| matches.remove_one(name).expect("it has one"));
    let too_high =
        || Error::BadSetting { name: "port", reason: "the last would pass 65535".into() };
    let ports = port..=port.checked_add(shards * (1 + replicas) - 1).ok_or_else(too_high)?;

    let mut signals = Signals::catch().map_err(Error::doing("catch", "signals"))?;
    let start = || {
        let nodes = ports.clone().map(|port| Node::start(&folder, port));
        let mut nodes = nodes.collect::<io::Result<Vec<_>>>()?;
        if !folder.join(FORMED_FILE).exists() {
            form(&mut nodes, shards.into())?;
            fs::write(folder.join(FORMED_FILE), "")?;
        }
        for node in &mut nodes {
            node.await_reply("CLUSTER INFO", |info| info.contains("cluster_state:ok"))?;
        }
        let map = nodes[0].call("CLUSTER NODES")?;
        writeln!(io::stdout(), "{map}\nReady. Try: redis-cli -c -p {port}    Ctrl-C stops it.")?;
        Ok(nodes)
    };
    let _nodes = start().map_err(Error::doing("start a cluster in", folder.display()))?;
    signals.next_before(std::future::pending::<()>());
    Ok(ExitCode::SUCCESS)
}

fn command() -> Command {
    let number = |name, default, range: std::ops::RangeInclusive<i64>, help| {
        let parser = value_parser!(u16).range(range);
        Arg::new(name)
            .long(name)
            .value_name("N")
            .value_parser(parser)
            .default_value(default)
            .help(help)
    };
    let folder = Arg::new("dir")
        .long("dir")
        .value_parser(value_parser!(PathBuf))
        .default_value(NAME)
        .help("Where each node has a folder for its data and its log");
    Command::new(NAME)
        .bin_name("hotkv-server local-cluster")
        .about("Runs a cluster on 127.0.0.1 until Ctrl-C. Run again, it resumes the same one.")
        .arg(number("port", "7000", 1..=65535, "The first node's port; the others follow"))
        .arg(number("shards", "3", 1..=50, "How many primaries"))
        .arg(number("replicas", "1", 0..=5, "How many replicas each has"))
        .arg(folder)
}

fn form(nodes: &mut [Node], shards: usize) -> io::Result<()> {
    let first_slot = |shard| shard * usize::from(slot::COUNT) / shards;
    let meet = format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port);
    for index in 0..nodes.len() {
        nodes[index].call(&meet)?;
        let role = match index < shards {
            true => format!("ADDSLOTSRANGE {} {}", first_slot(index), first_slot(index + 1) - 1),
            false => format!("REPLICATE {}", nodes[index % shards].call("CLUSTER MYID")?),
        };
        nodes[index].call(&format!("CLUSTER {role}"))?;
    }
    Ok(())
}

/// Killed when dropped. Whatever it has confirmed is on its disk.
struct Node {
    process: Child,
    port: u16,
    log: PathBuf,
}

impl Node {
    fn start(home: &Path, port: u16) -> io::Result<Self> {
        let folder = home.join(port.to_string());
        fs::create_dir_all(&folder)?;
        let process = process::Command::new(std::env::current_exe()?)
            .args(["--cluster-enabled", "yes", "--cluster-node-timeout", NODE_TIMEOUT_MS])
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--logfile", LOG_FILE])
            .current_dir(&folder)
            .spawn()?;
        // Another server may have the port, and must not be told to join anything.
        let own_id = format!("process_id:{}\r\n", process.id());
        let mut node = Self { process, port, log: folder.join(LOG_FILE) };
        node.await_reply("INFO server", |info| info.contains(&own_id)).map(|()| node)
    }

    fn await_reply(&mut self, line: &str, is_wanted: impl Fn(&str) -> bool) -> io::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !self.call(line).is_ok_and(|reply| is_wanted(&reply)) {
            if self.process.try_wait()?.is_some() || Instant::now() > deadline {
                let (port, log) = (self.port, self.log.display());
                return Err(io::Error::other(format!("node {port} does not come up; see {log}")));
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// Sends an inline command whose reply is a status or a string.
    fn call(&self, line: &str) -> io::Result<String> {
        let mut socket = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?);
        socket.get_ref().set_read_timeout(Some(PATIENCE))?;
        socket.get_mut().write_all(format!("{line}\r\n").as_bytes())?;
        let mut head = String::new();
        socket.read_line(&mut head)?;
        match head.trim_end().split_at_checked(1) {
            Some(("+", status)) => Ok(status.into()),
            Some(("$", length)) => io::read_to_string(io::Read::take(
                socket,
                length.parse().map_err(io::Error::other)?,
            )),
            _ => {
                Err(io::Error::other(format!("{line} on node {}: {}", self.port, head.trim_end())))
            }
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
