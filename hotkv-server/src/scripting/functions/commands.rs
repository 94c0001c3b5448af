//! FCALL and FUNCTION.

use hotkv_core::glob;

use super::{Counts, Libraries, Library, Policy};
use crate::dispatch::Flag::*;
use crate::dispatch::{Command, Context, Failure, Family, Keys, Outcome};
use crate::resp::{Args, Reply};
use crate::scripting::busy::Kind;
use crate::scripting::commands::KEYS;
use crate::scripting::run::{Invocation, Program};
use crate::scripting::vm::Vm;
use crate::scripting::{Interpreter, isolated};

const ENGINE: &str = "LUA";

#[rustfmt::skip]
pub(crate) const FAMILY: Family = Family { name: "scripting", commands: &[
    Command::new("fcall", -3, &[NoScript, Stale], KEYS, fcall, "Calls a function."),
    Command::new("fcall_ro", -3, &[ReadOnly, NoScript, Stale], KEYS, fcall, "Calls a function that does not write."),
    Command::container("function", "Manages libraries of functions.", &[
        Command::new("function|delete", 3, &[Write, NoScript], Keys::NONE, delete, "Deletes a library."),
        Command::new("function|dump", 2, &[NoScript], Keys::NONE, dump, "Returns all the libraries as a payload for RESTORE."),
        Command::new("function|flush", -2, &[Write, NoScript], Keys::NONE, flush, "Deletes all the libraries."),
        Command::new("function|kill", 2, &[NoScript, AllowBusy], Keys::NONE, kill, "Ends a slow function that has not written."),
        Command::new("function|list", -2, &[NoScript], Keys::NONE, list, "Describes the libraries."),
        Command::new("function|load", -3, &[Write, DenyOom, NoScript], Keys::NONE, load, "Adds or replaces a library."),
        Command::new("function|restore", -3, &[Write, DenyOom, NoScript], Keys::NONE, restore, "Adds the libraries in a payload from DUMP."),
        Command::new("function|stats", 2, &[NoScript, AllowBusy], Keys::NONE, stats, "Describes the slow function that is running, if any."),
    ]),
]};

/// Runs `work` on the libraries as the store has them.
fn with_libraries(
    cx: &mut Context,
    work: impl FnOnce(&mut Context, &mut Vm, &mut Libraries) -> Outcome,
) -> Outcome {
    isolated(cx, |cx, Interpreter { vm, libraries, .. }| {
        libraries.refresh(vm, &cx.store)?;
        work(cx, vm, libraries)
    })
}

fn fcall(cx: &mut Context, args: Args) -> Outcome {
    with_libraries(cx, |cx, vm, libraries| {
        let found = args.get(0).and_then(|name| libraries.find(name));
        let (function, entry) = found.ok_or_else(|| Failure::new("Function not found"))?;
        let (name, flags, counts) =
            (function.name.as_bytes(), Some(function.flags), libraries.counts());
        let program = Program { entry, name, flags, is_one_line: false, counts };
        program.run(cx, vm, &Invocation::parse(args, "Bad number of keys provided")?)
    })
}

fn load(cx: &mut Context, mut args: Args) -> Outcome {
    let source = args.next_back().ok_or_else(Failure::syntax)?;
    let replace = !args.is_empty();
    if let Some(unknown) = args.find(|option| !option.eq_ignore_ascii_case(b"replace")) {
        return Err(Failure::new(format!("Unknown option given: {}", Failure::excerpt(unknown))));
    }
    with_libraries(cx, |cx, vm, libraries| {
        cx.reply(libraries.load(vm, &cx.store, source, replace)?)
    })
}

fn delete(cx: &mut Context, mut args: Args) -> Outcome {
    with_libraries(cx, |cx, vm, libraries| {
        cx.reply(libraries.delete(vm, &cx.store, args.bytes()?)?)
    })
}

/// It does not refresh first, so it works even if a stored library no longer loads.
fn flush(cx: &mut Context, mut args: Args) -> Outcome {
    check_at_most(cx, &args, 1)?;
    if !(args.is_empty() || args.keyword("sync") || args.keyword("async")) {
        return Err(Failure::new("FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    isolated(cx, |cx, Interpreter { vm, libraries, .. }| cx.reply(libraries.flush(vm, &cx.store)?))
}

fn dump(cx: &mut Context, _: Args) -> Outcome {
    with_libraries(cx, |cx, _, libraries| cx.reply(&libraries.dump()[..]))
}

fn restore(cx: &mut Context, mut args: Args) -> Outcome {
    check_at_most(cx, &args, 2)?;
    let payload = args.bytes()?;
    let policy = match args.option().as_deref() {
        None | Some(b"append") => Policy::Append,
        Some(b"replace") => Policy::Replace,
        Some(b"flush") => Policy::Flush,
        Some(_) => {
            return Err(Failure::new(
                "Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    with_libraries(cx, |cx, vm, libraries| {
        cx.reply(libraries.restore(vm, &cx.store, payload, policy)?)
    })
}

fn check_at_most(cx: &Context, args: &Args, count: usize) -> Outcome {
    if args.len() <= count { Ok(()) } else { Err(Failure::bad_subcommand(cx.command)) }
}

fn list(cx: &mut Context, mut args: Args) -> Outcome {
    let (mut with_code, mut pattern) = (false, None);
    while let Some(argument) = args.get(0) {
        if !with_code && args.keyword("withcode") {
            with_code = true;
        } else if pattern.is_none() && args.keyword("libraryname") {
            pattern = Some(
                args.next().ok_or_else(|| Failure::new("library name argument was not given"))?,
            );
        } else {
            return Err(Failure::new(format!("Unknown argument {}", Failure::excerpt(argument))));
        }
    }
    let is_wanted = |name: &str| {
        pattern.is_none_or(|pattern| glob::matches_ignore_case(pattern, name.as_bytes()))
    };
    with_libraries(cx, |cx, _, libraries| {
        let wanted: Vec<_> =
            libraries.installed.values().filter(|library| is_wanted(&library.name)).collect();
        cx.out.array(wanted.len());
        wanted.into_iter().for_each(|library| describe(cx.out, library, with_code));
        Ok(())
    })
}

fn describe(out: &mut Reply, library: &Library, with_code: bool) {
    out.map(3 + usize::from(with_code));
    out.field("library_name", &library.name);
    out.field("engine", ENGINE);
    out.put("functions");
    out.array(library.functions.len());
    for function in &library.functions {
        out.map(3);
        out.field("name", &function.name);
        out.field("description", function.description.as_deref());
        out.put("flags");
        out.set(function.flags.names().count());
        function.flags.names().for_each(|name| out.status(name));
    }
    if with_code {
        out.field("library_code", &library.source[..]);
    }
}

fn kill(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.server.scripting.busy.kill(Kind::Function)?)
}

fn stats(cx: &mut Context, _: Args) -> Outcome {
    let out = &mut *cx.out;
    out.map(2);
    out.put("running_script");
    if let Some(run) = &*cx.server.scripting.busy.run() {
        if run.kind == Kind::Script {
            return Err(run.kind.busy_error());
        }
        out.map(3);
        out.field("name", &run.name);
        out.put("command");
        out.list(run.request.args());
        out.field("duration_ms", run.started.elapsed().as_millis() as u64);
        write_engines(out, run.counts);
        return Ok(());
    }
    out.null();
    with_libraries(cx, |cx, _, libraries| {
        write_engines(cx.out, libraries.counts());
        Ok(())
    })
}

fn write_engines(out: &mut Reply, counts: Counts) {
    out.put("engines");
    out.map(1);
    out.put(ENGINE);
    out.map(2);
    out.field("libraries_count", counts.libraries);
    out.field("functions_count", counts.functions);
}
