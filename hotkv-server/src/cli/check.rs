//! `hotkv-server check`: reporting on a data folder, and repairing it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command, value_parser};
use hotkv_core::Db;

use super::storage::DATA_FOLDER;
use crate::Error;

pub(super) const NAME: &str = "check";

/// `arguments` start with [`NAME`]. Exits for `--help` and an unknown flag.
pub(super) fn run(arguments: impl Iterator<Item = OsString>) -> Result<ExitCode, Error> {
    let mut matches = command().get_matches_from(arguments);
    let given: PathBuf = matches.remove_one("folder").expect("the argument is required");
    let folder = Some(given.join(DATA_FOLDER)).filter(|inner| inner.is_dir()).unwrap_or(given);
    tracing_subscriber::fmt().with_target(false).with_writer(io::stderr).init();

    let repair = matches.get_flag("repair");
    let report = if repair { Db::repair(folder) } else { Db::check(folder) }?;
    let is_usable = repair || report.is_intact();
    let advice = if is_usable { "" } else { " Add --repair to make it." };
    writeln!(io::stdout(), "{report}{advice}").map_err(Error::doing("print", "the report"))?;
    Ok(if is_usable { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn command() -> Command {
    let folder = Arg::new("folder")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .required(true)
        .help("A data folder or a backup, or the server's --dir");
    let repair = Arg::new("repair")
        .long("repair")
        .action(ArgAction::SetTrue)
        .help("Salvage a damaged folder. The original files are kept in a subfolder.");
    Command::new(NAME)
        .bin_name("hotkv-server check")
        .about("Reads a data folder that no server has open. Exits with 0 if it can be used.")
        .args([folder, repair])
}
