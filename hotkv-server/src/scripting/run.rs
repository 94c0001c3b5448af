//! One run of a script or a function: what it may do, and the commands that it calls.

use std::time::{Duration, Instant};

use super::busy::{Kind, SlowRun, hand_over_worker};
use super::functions::Counts;
use super::header::{Flag as Declared, Flags};
use super::session::{Host, ScriptError};
use super::vm::{Entry, Vm};
use crate::dispatch::{self, Command, Context, Failure, Flag, Outcome, TABLE};
use crate::memory;
use crate::replication::admission;
use crate::resp::{Args, ArgsBuf, Reply};

const KILLED: &str = "Script killed by user with SCRIPT KILL...";
const HAND_OVER_INTERVAL: Duration = Duration::from_millis(20);

/// The arguments of EVAL, FCALL and their like.
pub(super) struct Invocation<'a> {
    /// The script's source or digest, or the function's name.
    pub target: &'a [u8],
    /// The keys, then the other arguments.
    input: [Args<'a>; 2],
    all: Args<'a>,
}

impl<'a> Invocation<'a> {
    /// `bad_count` is the error for a number of keys that is no number.
    pub fn parse(all: Args<'a>, bad_count: &'static str) -> Outcome<Self> {
        let mut args = all.clone();
        let target = args.bytes()?;
        let count = args.any_integer_or(bad_count)?;
        let count =
            usize::try_from(count).map_err(|_| Failure::new("Number of keys can't be negative"))?;
        let keys = args.split_off(count);
        let keys = keys
            .ok_or_else(|| Failure::new("Number of keys can't be greater than number of args"))?;
        Ok(Self { target, input: [keys, args], all })
    }
}

/// Compiled code, and what errors and FUNCTION STATS say about it.
pub(super) struct Program<'a> {
    pub entry: Entry,
    pub name: &'a [u8],
    /// `None` for a script without a shebang, whose commands are judged one by one.
    pub flags: Option<Flags>,
    pub is_one_line: bool,
    pub counts: Counts,
}

impl Program<'_> {
    fn kind(&self) -> Kind {
        match self.entry {
            Entry::Script(_) => Kind::Script,
            Entry::Function(..) => Kind::Function,
        }
    }

    fn declares(&self, flag: Declared) -> bool {
        self.flags.is_some_and(|flags| flags.has(flag))
    }

    /// Runs it and replies. `cx` must be inside a transaction.
    pub fn run(&self, cx: &mut Context, vm: &mut Vm, invocation: &Invocation) -> Outcome {
        let command = cx.command;
        let is_read_only_command = command.has(Flag::ReadOnly);
        if is_read_only_command && self.flags.is_some() && !self.declares(Declared::NoWrites) {
            return Err(Failure::new(
                "Can not execute a script with write flag using *_ro command.",
            ));
        }
        if self.declares(Declared::NoCluster) && cx.session.config.cluster_enabled {
            return Err(Failure::new("Can not run script on cluster, 'no-cluster' flag is set."));
        }
        if self.flags.is_some() && !self.declares(Declared::NoWrites) {
            admission::check_writable(cx)?;
        }
        if !self.declares(Declared::AllowStale) {
            admission::check_fresh(cx)?;
        }
        let may_pass_limit = self.declares(Declared::AllowOom) || self.declares(Declared::NoWrites);
        if self.flags.is_some() && !may_pass_limit {
            memory::check_room(cx)?;
        }
        let mut out = std::mem::take(cx.out);
        let mut run = Run {
            program: self,
            command,
            arguments: &invocation.all,
            is_read_only: is_read_only_command || self.declares(Declared::NoWrites),
            has_written: false,
            started: None,
            next_hand_over: None,
            cx,
        };
        let outcome = vm.run(&mut run, self.entry, invocation.input.clone(), &mut out);
        drop(run);
        *cx.out = out;
        let errors = outcome.unwrap_or_else(|error| {
            cx.out.simple(b'-', &self.locate(&error));
            vec![error]
        });
        if !errors.is_empty() {
            let mut stats = cx.server.stats.local();
            stats.of(command).failed += 1;
            errors
                .iter()
                .filter(|error| !error.counted)
                .for_each(|error| stats.count_error(error.code()));
        }
        Ok(())
    }

    /// The error's message, followed by where it happened. A tail call leaves no trace of its line.
    fn locate(&self, error: &ScriptError) -> Vec<u8> {
        let source = match self.kind() {
            Kind::Script => "@user_script",
            Kind::Function => "@user_function",
        };
        let line = error
            .line
            .or(self.is_one_line.then_some(1))
            .map_or(String::new(), |line| format!(":{line}"));
        let place = format!(" script: {}, on {source}{line}.", self.name.escape_ascii());
        [&error.message, place.as_bytes()].concat()
    }
}

struct Run<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    program: &'a Program<'a>,
    command: &'static Command,
    arguments: &'a Args<'a>,
    is_read_only: bool,
    has_written: bool,
    /// Read at the first check-in, which most scripts never reach.
    started: Option<Instant>,
    /// Set once the run counts as slow.
    next_hand_over: Option<Instant>,
}

impl Run<'_, '_> {
    fn admit(&mut self, command: &Command, request: &Args) -> Outcome {
        if !command.accepts(request.len()) {
            return Err(Failure::new("Wrong number of args calling Redis command from script"));
        }
        if command.has(Flag::NoScript) {
            return Err(Failure::new("This Redis command is not allowed from script"));
        }
        if self.is_read_only
            && (command.has(Flag::Write) || matches!(command.name, "publish" | "spublish"))
        {
            return Err(Failure::new("Write commands are not allowed from read-only scripts."));
        }
        #[cfg(feature = "cluster")]
        if self.cx.session.routing.is_on() {
            crate::cluster::admit_in_script(&mut self.cx.session.routing, command, request)?;
        }
        if command.has(Flag::Write) && !self.has_written {
            // Only the first write: a script that was stopped halfway could lose a job.
            if command.has(Flag::DenyOom) && self.program.flags.is_none() {
                memory::check_room(self.cx)?;
            }
            admission::check_writable(self.cx)?;
            self.begin_writing()?;
        }
        if self.program.declares(Declared::AllowStale) && !command.has(Flag::Stale) {
            admission::check_fresh(self.cx)?;
        }
        Ok(())
    }

    /// Either the first write or a kill comes first, and rules out the other.
    fn begin_writing(&mut self) -> Outcome {
        if self.next_hand_over.is_some()
            && let Some(run) = &mut *self.cx.server.scripting.busy.run()
        {
            if run.is_killed {
                return Err(Failure::new(KILLED));
            }
            run.has_written = true;
        }
        self.has_written = true;
        Ok(())
    }

    /// Ending the run would log what it has written so far, which is half a step. So the program
    /// exits with none of it in the log. A library may not, and ends the run as an error would.
    #[cold]
    fn give_way_to_shutdown(&self) -> &'static str {
        if self.has_written && self.cx.session.config.owns_process {
            tracing::warn!(
                "exiting in the middle of script {}; none of its writes are kept",
                self.program.name.escape_ascii()
            );
            std::process::exit(0);
        }
        "Script ended because the server is shutting down"
    }

    #[cold]
    fn become_slow(&self, started: Instant) {
        let (name, counts) = (self.program.name.escape_ascii().to_string(), self.program.counts);
        tracing::warn!(
            "script {name} is still running after {:?}, so other clients get BUSY",
            started.elapsed()
        );
        let (kind, mut request) = (self.program.kind(), ArgsBuf::default());
        if kind == Kind::Function {
            request.push(self.command.name.as_bytes());
            self.arguments.clone().for_each(|argument| request.push(argument));
        }
        let has_written = self.has_written;
        let run = SlowRun { kind, name, request, started, counts, has_written, is_killed: false };
        self.cx.server.scripting.busy.set(Some(run));
    }
}

impl Host for Run<'_, '_> {
    fn call(&mut self, request: Args, reply: &mut Reply) {
        let Ok(command) = TABLE.find(&request) else {
            return Failure::new("Unknown Redis command called from script")
                .report(reply, &self.cx.server.stats);
        };
        if let Err(failure) = self.admit(command, &request) {
            self.cx.server.stats.local().of(command).rejected += 1;
            return failure.report(reply, &self.cx.server.stats);
        }
        let Context { store, session, server, .. } = self.cx;
        let mut cx = Context { store: store.clone(), out: reply, session, server, command };
        dispatch::call_for_script(&mut cx, command, request);
        if cx.store.database() != store.database() {
            store.select(cx.store.database()).expect("SELECT has checked the number");
        }
    }

    fn check_in(&mut self) -> Option<&'static str> {
        let now = Instant::now();
        let started = *self.started.get_or_insert(now);
        if self.next_hand_over.is_none() {
            let threshold = self.cx.session.config.busy_reply_threshold;
            if threshold == 0 || (now - started).as_millis() < threshold as u128 {
                return None;
            }
            self.become_slow(started);
        }
        if self.next_hand_over.is_none_or(|due| now >= due) {
            self.next_hand_over = Some(now + HAND_OVER_INTERVAL);
            hand_over_worker();
            if *self.cx.server.stop.borrow() {
                return Some(self.give_way_to_shutdown());
            }
        }
        self.cx
            .server
            .scripting
            .busy
            .run()
            .as_ref()
            .is_some_and(|run| run.is_killed)
            .then_some(KILLED)
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        if self.next_hand_over.is_some() {
            self.cx.server.scripting.busy.set(None);
        }
    }
}
