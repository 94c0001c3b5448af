//! The `hotkv-server` program: everything that a library must leave to the process's owner.

mod check;
mod flags;
mod import;
#[cfg(feature = "cluster")]
mod local_cluster;
mod signals;
mod storage;

use std::fs::File;
use std::io;
use std::process::ExitCode;

use tracing::{info, warn};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

pub use crate::memory::Counting;
use crate::memory::release;
use crate::{Config, Error, Server, VERSION};

/// Files that the server needs apart from its clients' sockets.
const RESERVED_FILES: u64 = 32;

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1).as_ref().and_then(|word| word.to_str()) {
        Some(check::NAME) => check::run(std::env::args_os().skip(1)),
        #[cfg(feature = "cluster")]
        Some(local_cluster::NAME) => local_cluster::run(std::env::args_os().skip(1)),
        _ => flags::parse(std::env::args_os()).and_then(serve).map(|()| ExitCode::SUCCESS),
    };
    match outcome {
        Ok(code) => code,
        Err(error) => {
            eprintln!("hotkv-server: {error}");
            ExitCode::FAILURE
        }
    }
}

fn serve(mut config: Config) -> Result<(), Error> {
    start_logging(&config)?;
    info!(pid = std::process::id(), "hotkv {VERSION} is starting");
    config.owns_process = true;
    if !config.ignored.is_empty() {
        let names = Vec::from_iter(config.ignored.iter().map(String::as_str));
        warn!("these settings have no meaning in hotkv, and are ignored: {}", names.join(", "));
    }
    fit_clients_to_file_limit(&mut config);
    release::start().map_err(Error::doing("start", "the thread that releases memory"))?;
    let db = storage::open(&config)?;
    let mut signals = signals::Signals::catch().map_err(Error::doing("catch", "signals"))?;
    let server = Server::start(db.clone(), config)?;
    info!("Ready to accept connections");

    if let Some(signal) = signals.next_before(server.stopped()) {
        info!("received {signal}");
    }
    info!("shutting down");
    server.shutdown();
    db.close()?;
    info!("stopped");
    Ok(())
}

fn start_logging(config: &Config) -> Result<(), Error> {
    let writer = match &config.logfile {
        None => BoxMakeWriter::new(io::stdout),
        Some(path) => {
            let path = config.dir.join(path);
            let file = File::options().create(true).append(true).open(&path);
            BoxMakeWriter::new(file.map_err(Error::doing("open", path.display()))?)
        }
    };
    // Raft reports every lost message as an error. The cluster says what matters.
    let raft =
        if config.loglevel == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let levels = Targets::new().with_default(config.loglevel).with_target("openraft", raft);
    let logger = tracing_subscriber::fmt()
        .with_max_level(config.loglevel)
        .with_target(false)
        // Whoever was reading the log may have gone, and that is no reason to complain or stop.
        .log_internal_errors(false)
        .with_writer(writer);
    if config.logs_json {
        logger.json().flatten_event(true).finish().with(levels).init()
    } else {
        logger.finish().with(levels).init()
    }
    Ok(())
}

/// Raises the limit on open files as far as it goes, which leaves room for CONFIG SET, and lowers
/// `maxclients` if even that is too little.
fn fit_clients_to_file_limit(config: &mut Config) {
    let limit = match rlimit::increase_nofile_limit(u64::MAX) {
        Ok(limit) => limit,
        Err(error) => return warn!("cannot raise the limit on open files: {error}"),
    };
    let room = usize::try_from(limit.saturating_sub(RESERVED_FILES).max(1)).unwrap_or(usize::MAX);
    if room < config.maxclients {
        warn!(
            "maxclients is lowered to {room}, because only {limit} files may be open (ulimit -n)"
        );
        config.maxclients = room;
    }
}
