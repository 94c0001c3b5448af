//! CONFIG: the settings of a running server.

use std::sync::Arc;

use hotkv_core::glob;

use super::prelude::*;
use crate::Config;
use crate::config::{SETTINGS, Scope, Setting};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::container("config", "Manages settings.", &[
        Command::new("config|get", -3, &[Admin, NoScript, Stale], Keys::NONE, get, "Returns the settings whose names match the patterns."),
        Command::new("config|resetstat", 2, &[Admin, NoScript, Stale], Keys::NONE, resetstat, "Zeroes the counters of INFO."),
        Command::new("config|rewrite", 2, &[Admin, NoScript, Stale], Keys::NONE, rewrite, "Saves the settings to the file that the server was started with."),
        Command::new("config|set", -4, &[Admin, NoScript, Stale], Keys::NONE, set, "Changes settings: all of those given, or none."),
    ]),
]};

fn get(cx: &mut Context, patterns: Args) -> Outcome {
    let is_wanted = |name: &str| {
        patterns.clone().any(|pattern| glob::matches_ignore_case(pattern, name.as_bytes()))
    };
    let every_name = SETTINGS.iter().flat_map(|row| row.names.iter().map(move |&name| (name, row)));
    let found: Vec<_> = every_name.filter(|(name, _)| is_wanted(name)).collect();
    let config = cx.server.current_config();
    cx.out.map(found.len());
    for (name, setting) in found {
        cx.out.field(name, (setting.get)(&config));
    }
    Ok(())
}

fn set(cx: &mut Context, args: Args) -> Outcome {
    let mut changes: Vec<(&Setting, _, &[u8])> = Vec::new();
    for (name, value) in args.pairs().ok_or_else(Failure::syntax)? {
        let name = Failure::excerpt(name);
        let setting = Setting::named(&name).ok_or_else(|| {
            Failure::new(format!("Unknown option or number of arguments for CONFIG SET - '{name}'"))
        })?;
        if setting.scope == Scope::Startup {
            return Err(refusal(&name, "can't set immutable config"));
        }
        if changes.iter().any(|(earlier, ..)| earlier.name() == setting.name()) {
            return Err(refusal(&name, "duplicate parameter"));
        }
        changes.push((setting, name, value));
    }

    let changed = |current: &Config| {
        let mut config = current.clone();
        for (setting, name, value) in &changes {
            let value =
                str::from_utf8(value).map_err(|_| refusal(name, "argument must be UTF-8"))?;
            (setting.set)(&mut config, value).map_err(|reason| refusal(name, &reason))?;
        }
        config.apply_to_log(current, &cx.server.db);
        Ok(Arc::new(config))
    };
    let mut outcome: Outcome = Ok(());
    cx.server.config.send_if_modified(|config| {
        outcome = changed(config).map(|changed| *config = changed);
        outcome.is_ok()
    });
    cx.session.config = cx.server.current_config();
    cx.reply(outcome?)
}

fn refusal(name: &str, reason: &str) -> Failure {
    Failure::new(format!("CONFIG SET failed (possibly related to argument '{name}') - {reason}"))
}

fn resetstat(cx: &mut Context, _: Args) -> Outcome {
    cx.session.tally.report(&cx.server.stats);
    cx.server.stats.reset();
    cx.reply(())
}

fn rewrite(cx: &mut Context, _: Args) -> Outcome {
    let config = cx.server.current_config();
    let Some(file) = &config.file else {
        return Err(Failure::new("The server is running without a config file"));
    };
    // Sentinel sends this inside a transaction, where the reply cannot be put off.
    let written = tokio::task::block_in_place(|| config.rewrite(file));
    cx.reply(written.map_err(|error| Failure::new(format!("Rewriting config file: {error}")))?)
}
