//! The server's clock, and stopping it.

use std::sync::Arc;

use super::prelude::*;
use crate::connection::Ending;
use crate::unix_time;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("shutdown", -1, &[Admin, NoScript, Stale, NoMulti, AllowBusy], Keys::NONE, shutdown, "Stops the server."),
    Command::new("time", 1, &[Stale], Keys::NONE, time, "Returns the Unix time in seconds and microseconds."),
]};

/// Success has no reply: the connection just closes.
fn shutdown(cx: &mut Context, mut args: Args) -> Outcome {
    if args.len() == 1 && args.keyword("abort") {
        return Err(Failure::new("No shutdown in progress."));
    }
    let (mut save, mut no_save, mut now, mut force) = (false, false, false, false);
    while let Some(option) = args.option() {
        match &*option {
            b"save" if !no_save => save = true,
            b"nosave" if !save => no_save = true,
            b"now" => now = true,
            b"force" => force = true,
            _ => return Err(Failure::syntax()),
        }
    }
    // The caller expects the data back after a restart.
    if save && !force && !cx.store.is_durable() {
        return Err(Failure::new(
            "This server keeps nothing on disk. Write a backup with SAVE, then send SHUTDOWN.",
        ));
    }
    #[cfg(feature = "scripting")]
    if !no_save {
        cx.server.scripting.busy.check()?;
    }
    tracing::info!(address = cx.session.client.endpoints.remote, "a client sent SHUTDOWN");
    if now {
        cx.server.config.send_modify(|config| Arc::make_mut(config).shutdown_timeout = None);
    }
    cx.server.stop.send_replace(true);
    cx.session.ending = Some(Ending::Close);
    Ok(())
}

fn time(cx: &mut Context, _: Args) -> Outcome {
    let now = unix_time();
    cx.reply((now.as_secs().to_string(), now.subsec_micros().to_string()))
}
