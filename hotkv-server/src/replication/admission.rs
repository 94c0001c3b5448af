//! The commands that a server's role, or the state of its links, refuses or holds.

use std::sync::atomic::Ordering::Relaxed;

use crate::dispatch::{Command, Context, Failure, Flag, Outcome};

/// Says why `command` may not run now.
#[inline]
pub(crate) fn admit(cx: &Context, command: &Command) -> Outcome {
    let is_restricted = cx.store.is_replica() || cx.session.config.min_replicas > 0;
    if is_restricted { admit_restricted(cx, command) } else { Ok(()) }
}

fn admit_restricted(cx: &Context, command: &Command) -> Outcome {
    if cx.runs_any(command, |command| command.has(Flag::Write)) {
        check_writable(cx)?;
    }
    if cx.runs_any(command, |command| !command.has(Flag::Stale)) {
        check_fresh(cx)?;
    }
    Ok(())
}

pub(crate) fn check_writable(cx: &Context) -> Outcome {
    if cx.store.is_replica() {
        return Err(hotkv_core::Error::ReadOnly.into());
    }
    if cx.server.replication.good_replicas.load(Relaxed) < cx.session.config.min_replicas {
        return Err(Failure::coded("NOREPLICAS", "Not enough good replicas to write."));
    }
    Ok(())
}

pub(crate) fn check_fresh(cx: &Context) -> Outcome {
    if !cx.session.config.serves_stale_data && cx.server.replication.is_stale(&cx.store) {
        let message = "Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
        return Err(Failure::coded("MASTERDOWN", message));
    }
    Ok(())
}

/// Has a command that may write wait for the end of a failover. Returns whether it does.
#[inline]
pub(crate) fn hold(cx: &mut Context, command: &'static Command) -> bool {
    let failover = &cx.server.replication.failover;
    let is_held = failover.is_running()
        && !cx.session.needs_password()
        && cx.runs_any(command, Command::may_write);
    if is_held {
        cx.postpone(command, failover.ended());
    }
    is_held
}
