//! The error reply of a command.

use std::borrow::Cow;

use super::Command;
use crate::resp::Reply;
use crate::stats::Stats;

/// What a handler, or a step of one, comes to.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// An error reply. It is boxed so that success is returned in a register.
#[derive(Debug)]
pub(crate) struct Failure(Box<Line>);

#[derive(Debug)]
struct Line {
    code: Cow<'static, str>,
    message: Cow<'static, str>,
}

impl Failure {
    /// An error with the general code, `ERR`.
    #[cold]
    pub(crate) fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self::coded("ERR", message)
    }

    #[cold]
    pub(crate) fn coded(
        code: impl Into<Cow<'static, str>>,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self(Box::new(Line { code: code.into(), message: message.into() }))
    }

    pub(crate) fn syntax() -> Self {
        Self::new("syntax error")
    }

    pub(crate) fn not_an_integer() -> Self {
        Self::new("value is not an integer or out of range")
    }

    pub(crate) fn arity(command: &Command) -> Self {
        Self::new(format!("wrong number of arguments for '{}' command", command.name))
    }

    /// For a subcommand whose arguments suit its arity and yet none of its forms.
    pub(crate) fn bad_subcommand(command: &Command) -> Self {
        let (container, name) = command.name.split_once('|').unwrap_or_default();
        let container = container.to_ascii_uppercase();
        Self::new(format!(
            "unknown subcommand or wrong number of arguments for '{name}'. Try {container} HELP."
        ))
    }

    /// A client's text as an error may quote it: no more than its first 128 bytes.
    pub(crate) fn excerpt(text: &[u8]) -> Cow<'_, str> {
        String::from_utf8_lossy(&text[..text.len().min(128)])
    }

    pub(crate) fn code(&self) -> &str {
        &self.0.code
    }

    #[cfg(all(feature = "cli", feature = "scripting"))]
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// The reply to an EXEC that was refused for this reason.
    pub(super) fn discarding_transaction(self) -> Self {
        // Cluster clients go by these codes to send the transaction again.
        if matches!(self.code(), "MOVED" | "CLUSTERDOWN" | "CROSSSLOT" | "TRYAGAIN") {
            return self;
        }
        let Line { code, message } = *self.0;
        let reason = if code == "ERR" { message.into_owned() } else { format!("{code} {message}") };
        Self::coded("EXECABORT", format!("Transaction discarded because of: {reason}"))
    }

    /// Writes and counts the error.
    #[cold]
    pub(crate) fn report(&self, out: &mut Reply, stats: &Stats) {
        out.error(&self.0.code, &self.0.message);
        stats.local().count_error(&self.0.code);
    }

    /// Writes and counts the error as a failed call of `command`.
    #[cold]
    pub(crate) fn report_for(&self, command: &Command, out: &mut Reply, stats: &Stats) {
        self.report(out, stats);
        stats.local().of(command).failed += 1;
    }
}

impl From<hotkv_core::Error> for Failure {
    #[cold]
    fn from(error: hotkv_core::Error) -> Self {
        Self::coded(error.code(), error.to_string())
    }
}
