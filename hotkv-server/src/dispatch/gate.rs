//! The checks that every command passes before it runs or is queued, in Redis's order.

use super::{Command, Context, Failure, Flag, Outcome};
use crate::memory;
use crate::replication::admission;
use crate::resp::Args;

/// Says why `request`, which names `command`, may not run now, or postpones it.
#[inline]
pub(super) fn admit(cx: &mut Context, command: &'static Command, request: &Args) -> Outcome {
    if !command.accepts(request.len()) {
        return Err(Failure::arity(command));
    }
    if cx.session.needs_password() && !command.has(Flag::NoAuth) {
        return Err(Failure::coded("NOAUTH", "Authentication required."));
    }
    if command.has(Flag::NoMulti) && cx.session.transaction.is_some() {
        return Err(Failure::new("Command not allowed inside a transaction"));
    }
    #[cfg(feature = "cluster")]
    if cx.session.routing.is_on() {
        crate::cluster::admit(cx, command, request)?;
        if cx.session.is_postponed {
            return Ok(());
        }
    }
    // Redis also refuses to queue anything, which would stop the workers that pop in a transaction.
    if cx.session.config.maxmemory > 0 && cx.runs_any(command, |it| it.has(Flag::DenyOom)) {
        memory::check_room(cx)?;
    }
    admission::admit(cx, command)?;
    if cx.is_only_listening() && !command.has(Flag::WhileSubscribed) {
        return Err(Failure::new(format!(
            "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are \
             allowed in this context",
            command.name
        )));
    }
    #[cfg(feature = "scripting")]
    if !command.has(Flag::AllowBusy) {
        cx.server.scripting.busy.check()?;
    }
    Ok(())
}
