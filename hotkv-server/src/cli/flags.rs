//! The command line: an optional file, and then a flag for each setting, spelled as for Redis.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};

use crate::config::{SETTINGS, Scope, Setting};
use crate::{Config, Error, VERSION};

const FILE: &str = "file";
const IMPORT: &str = "import";

const EXAMPLES: &str = "\
Examples:
  hotkv-server --port 7000 --requirepass secret
  hotkv-server --in-memory
  hotkv-server --import dump.rdb
  hotkv-server /etc/hotkv.conf --loglevel verbose";

/// The settings that `arguments` give. Exits for `--help`, `--version` and an unknown flag.
pub(super) fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Config, Error> {
    let matches = command().get_matches_from(join_lists(arguments));
    let mut config = match matches.get_one::<PathBuf>(FILE) {
        Some(path) => Config::from_file(path)?,
        None => Config::default(),
    };
    for setting in SETTINGS {
        for value in matches.get_many::<String>(setting.name()).into_iter().flatten() {
            config.set(setting.name(), value)?;
        }
    }
    config.import = matches.get_one(IMPORT).cloned();
    Ok(config)
}

fn command() -> Command {
    let file = Arg::new(FILE)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("A file of settings in the style of redis.conf. Flags override it.");
    let import =
        Arg::new(IMPORT).long(IMPORT).value_name("path").value_parser(value_parser!(PathBuf)).help(
            "Start with the data in a file saved by Redis or Valkey. There must be no other yet.",
        );
    let defaults = Config::default();
    Command::new("hotkv-server")
        .version(VERSION)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage(
            "hotkv-server [FILE] [--SETTING VALUE]...\n       hotkv-server check [--repair] DIR\n       \
             hotkv-server local-cluster [OPTIONS]",
        )
        .after_help(EXAMPLES)
        .next_line_help(true)
        .args([file, import])
        .args(SETTINGS.iter().map(|setting| flag(setting, &defaults)))
}

fn flag(setting: &Setting, defaults: &Config) -> Arg {
    let help = match (setting.get)(defaults) {
        default if default.is_empty() => setting.help.to_owned(),
        default => format!("{} [default: {default}]", setting.help),
    };
    let flag = Arg::new(setting.name())
        .long(setting.name())
        .aliases(&setting.names[1..])
        .action(ArgAction::Append)
        .value_name(setting.placeholder)
        .help(help)
        .hide(setting.scope == Scope::Inert);
    match setting.placeholder {
        "yes|no" => flag.num_args(0..=1).default_missing_value("yes"),
        _ => flag.allow_hyphen_values(true),
    }
}

/// Redis lets a list run up to the next `--`, as in `--bind 127.0.0.1 -::1 --save`. clap would
/// take the dash for a flag, so each list becomes one `--name=words` first.
fn join_lists(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.peekable();
    let mut joined = Vec::new();
    while let Some(mut argument) = arguments.next() {
        let name = argument.to_str().and_then(|text| text.strip_prefix("--"));
        if name.and_then(Setting::named).is_some_and(|setting| setting.is_list) {
            let is_value = |next: &OsString| !next.as_encoded_bytes().starts_with(b"--");
            let values: Vec<_> = std::iter::from_fn(|| arguments.next_if(is_value)).collect();
            argument.push("=");
            argument.push(values.join(" ".as_ref()));
        }
        joined.push(argument);
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(arguments: &[&str]) -> Config {
        parse(["hotkv-server"].iter().chain(arguments).map(OsString::from)).unwrap()
    }

    #[test]
    fn flags_are_spelled_as_for_redis() {
        let config = parsed(&[
            "--bind",
            "127.0.0.1",
            "-::1",
            "--save",
            "",
            "--appendonly",
            "no",
            "--port",
            "1",
            "--list-max-ziplist-size",
            "-1",
            "--requirepass",
            "--odd one",
            "--port=2",
        ]);
        let get = |name| config.get(name).unwrap();
        assert_eq!(get("bind"), "127.0.0.1 -::1");
        assert_eq!((get("save"), get("appendonly")), ("".into(), "no".into()));
        assert_eq!(get("list-max-listpack-size"), "-1");
        assert_eq!(get("requirepass"), "--odd one");
        assert_eq!(get("port"), "2");
    }

    #[test]
    fn a_flag_alone_means_yes_or_an_empty_list() {
        let config = parsed(&["--in-memory", "--save", "--port", "1"]);
        assert!(config.in_memory && config.save.is_empty());
    }
}
