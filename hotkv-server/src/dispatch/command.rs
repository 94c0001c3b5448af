//! One row of the command table.

use super::{Context, Failure, Keys, Outcome};
use crate::resp::Args;

/// Runs a command. The arguments are those after its name, and their number suits its arity.
pub(crate) type Handler = fn(&mut Context, Args) -> Outcome;

/// Something that dispatch, scripts or clients need to know about a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    /// It may change data.
    Write,
    /// It reads data and changes none.
    ReadOnly,
    /// It may take more memory, so it is refused when there is none.
    DenyOom,
    /// It is about the server as a whole.
    Admin,
    /// It is about channels, not keys.
    PubSub,
    /// A subscriber may send it even in RESP2, where replies and messages look alike.
    WhileSubscribed,
    /// Scripts may not call it.
    NoScript,
    /// It may wait.
    Blocking,
    /// It needs no data, so it runs on a replica that has lost its primary.
    Stale,
    /// It runs before the client has given the password.
    NoAuth,
    /// It is refused inside a transaction.
    NoMulti,
    /// It runs while a script has the engine.
    AllowBusy,
    /// Inside a transaction it runs at once instead of being queued.
    Immediate,
    /// It is hotkv's own: Redis has no such command.
    Own,
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flags(u32);

impl Flags {
    /// The flags that COMMAND reports, under Redis's names and in its order.
    const NAMES: &[(Flag, &str)] = &[
        (Flag::Write, "write"),
        (Flag::ReadOnly, "readonly"),
        (Flag::DenyOom, "denyoom"),
        (Flag::Admin, "admin"),
        (Flag::PubSub, "pubsub"),
        (Flag::NoScript, "noscript"),
        (Flag::Blocking, "blocking"),
        (Flag::Stale, "stale"),
        (Flag::NoAuth, "no_auth"),
        (Flag::NoMulti, "no_multi"),
        (Flag::AllowBusy, "allow_busy"),
    ];

    const fn of(flags: &[Flag]) -> Self {
        match flags {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    #[inline]
    pub(crate) fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u32 != 0
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.iter().filter(move |(flag, _)| self.has(*flag)).map(|&(_, name)| name)
    }
}

/// Everything that the server knows about one command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Command {
    /// In lower case. A subcommand's is `container|subcommand`.
    pub(crate) name: &'static str,
    /// The number of words in a request, the name included. `-n` means at least `n`.
    pub(crate) arity: i32,
    pub(crate) flags: Flags,
    pub(crate) keys: Keys,
    pub(super) handler: Handler,
    /// One sentence, for HELP, COMMAND DOCS and the manual.
    pub(crate) summary: &'static str,
    pub(crate) subcommands: &'static [Command],
    /// Its index in the statistics. The table fills in this field and those below.
    pub(crate) id: u16,
    pub(crate) family: &'static str,
    pub(super) is_subcommand: bool,
}

impl Command {
    pub(crate) const fn new(
        name: &'static str,
        arity: i32,
        flags: &[Flag],
        keys: Keys,
        handler: Handler,
        summary: &'static str,
    ) -> Self {
        let flags = Flags::of(flags);
        let (id, family, is_subcommand) = (0, "", false);
        Self {
            name,
            arity,
            flags,
            keys,
            handler,
            summary,
            subcommands: &[],
            id,
            family,
            is_subcommand,
        }
    }

    /// A command that only groups subcommands. The table adds its HELP.
    pub(crate) const fn container(
        name: &'static str,
        summary: &'static str,
        subcommands: &'static [Self],
    ) -> Self {
        let alone: Handler = |cx, _| Err(Failure::arity(cx.command));
        Self::new(name, -2, &[], Keys::NONE, alone, summary).with_subcommands(subcommands)
    }

    /// Gives subcommands to a command that also runs by itself.
    pub(crate) const fn with_subcommands(self, subcommands: &'static [Self]) -> Self {
        Self { subcommands, ..self }
    }

    #[inline]
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.flags.has(flag)
    }

    /// Scripts have no write flag, as it depends on what they call.
    #[inline]
    pub(crate) fn may_write(&self) -> bool {
        self.has(Flag::Write) || matches!(self.name, "eval" | "evalsha" | "fcall")
    }

    /// Whether a request of this many words suits the arity.
    #[inline]
    pub(crate) fn accepts(&self, words: usize) -> bool {
        let wanted = self.arity.unsigned_abs() as usize;
        words == wanted || (words > wanted && self.arity < 0)
    }

    /// How many words of a request are the command's name.
    #[inline]
    pub(crate) fn name_words(&self) -> usize {
        1 + usize::from(self.is_subcommand)
    }

    /// The name without that of its container.
    pub(crate) fn own_name(&self) -> &'static str {
        self.name.split_once('|').map_or(self.name, |(_, own)| own)
    }
}

/// The commands of one source file.
pub(crate) struct Family {
    /// Redis's name for the group, such as `list` or `sorted-set`. Files may share one.
    pub(crate) name: &'static str,
    pub(crate) commands: &'static [Command],
}
