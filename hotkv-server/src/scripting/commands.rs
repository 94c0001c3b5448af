//! EVAL, EVALSHA and SCRIPT.

use super::busy::Kind;
use super::run::{Invocation, Program};
use super::scripts::{Digest, Script};
use super::{Interpreter, isolated};
use crate::dispatch::Flag::*;
use crate::dispatch::{Command, Context, Failure, Family, Keys, Outcome};
use crate::resp::Args;

/// The keys of EVAL, FCALL and their like.
pub(super) const KEYS: Keys = Keys::NONE.and_counted_at(2);
const BAD_COUNT: &str = "value is not an integer or out of range";

#[rustfmt::skip]
pub(crate) const FAMILY: Family = Family { name: "scripting", commands: &[
    Command::new("eval", -3, &[NoScript, Stale], KEYS, eval, "Runs a Lua script."),
    Command::new("eval_ro", -3, &[ReadOnly, NoScript, Stale], KEYS, eval, "Runs a Lua script that may not write."),
    Command::new("evalsha", -3, &[NoScript, Stale], KEYS, evalsha, "Runs a cached script, named by its SHA-1."),
    Command::new("evalsha_ro", -3, &[ReadOnly, NoScript, Stale], KEYS, evalsha, "Runs a cached script that may not write."),
    Command::container("script", "Manages cached scripts.", &[
        Command::new("script|exists", -3, &[NoScript], Keys::NONE, exists, "Tells which of these scripts are cached."),
        Command::new("script|flush", -2, &[NoScript], Keys::NONE, flush, "Empties the cache of scripts."),
        Command::new("script|kill", 2, &[NoScript, AllowBusy], Keys::NONE, kill, "Ends a slow script that has not written."),
        Command::new("script|load", 3, &[NoScript, Stale], Keys::NONE, load, "Caches a script and returns its SHA-1."),
    ]),
]};

fn eval(cx: &mut Context, args: Args) -> Outcome {
    let invocation = Invocation::parse(args, BAD_COUNT)?;
    let digest = Digest::of(invocation.target);
    isolated(cx, |cx, Interpreter { vm, scripts, .. }| {
        let script = scripts.evaluate(vm, digest, invocation.target)?;
        program(script, digest.as_bytes()).run(cx, vm, &invocation)
    })
}

fn evalsha(cx: &mut Context, args: Args) -> Outcome {
    let unknown = || Failure::coded("NOSCRIPT", "No matching script. Please use EVAL.");
    let digest = args.get(0).filter(|text| text.len() == Digest::LENGTH).ok_or_else(unknown)?;
    let invocation = Invocation::parse(args, BAD_COUNT)?;
    isolated(cx, |cx, Interpreter { vm, scripts, .. }| {
        program(scripts.get(digest).ok_or_else(unknown)?, digest).run(cx, vm, &invocation)
    })
}

fn program(script: Script, digest: &[u8]) -> Program<'_> {
    let Script { code, flags, is_one_line, .. } = script;
    let (entry, counts) = (super::vm::Entry::Script(code), Default::default());
    Program { entry, name: digest, flags, is_one_line, counts }
}

fn exists(cx: &mut Context, digests: Args) -> Outcome {
    isolated(cx, |cx, Interpreter { scripts, .. }| {
        cx.out.list(digests.map(|digest| scripts.get(digest).is_some()));
        Ok(())
    })
}

fn flush(cx: &mut Context, mut args: Args) -> Outcome {
    if !(args.is_empty() || args.len() == 1 && (args.keyword("sync") || args.keyword("async"))) {
        return Err(Failure::new("SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    isolated(cx, |cx, Interpreter { vm, scripts, .. }| {
        scripts.flush(vm);
        cx.reply(())
    })
}

fn kill(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.server.scripting.busy.kill(Kind::Script)?)
}

fn load(cx: &mut Context, mut args: Args) -> Outcome {
    let source = args.bytes()?;
    let digest = Digest::of(source);
    isolated(cx, |cx, Interpreter { vm, scripts, .. }| {
        scripts.load(vm, digest, source)?;
        cx.reply(digest.as_bytes())
    })
}
