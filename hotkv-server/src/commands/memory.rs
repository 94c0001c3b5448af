//! What the data costs in memory.

use super::prelude::*;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::container("memory", "Describes the use of memory.", &[
        Command::new("memory|usage", -3, &[ReadOnly], Keys::SUBCOMMAND, usage, "Returns the bytes that a key and its value take."),
    ]),
]};

fn usage(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    // Every value knows its size, so nothing is sampled.
    while args.keyword("samples") {
        u64::try_from(args.integer()?).map_err(|_| Failure::syntax())?;
    }
    args.finish()?;
    cx.reply(cx.store.memory_usage(key)?)
}
