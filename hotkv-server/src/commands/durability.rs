//! WAIT and WAITAOF: how far this connection's writes have got.

use super::prelude::*;
use crate::dispatch::parse_milliseconds;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "generic", commands: &[
    Command::new("wait", 3, &[], Keys::NONE, wait, "Waits until replicas have this connection's writes."),
    Command::new("waitaof", 4, &[NoScript], Keys::NONE, waitaof, "Waits until this connection's writes are on disk, here and on replicas."),
]};

fn wait(cx: &mut Context, mut args: Args) -> Outcome {
    let replicas = usize::try_from(args.integer()?).unwrap_or(0);
    let wait = cx.store.wait_replicas(replicas, parse_milliseconds(args.bytes()?)?);
    cx.wait(wait, Reply::put)?;
    if !cx.out.bytes.is_empty() {
        cx.session.expect_brief_wait();
    }
    Ok(())
}

fn waitaof(cx: &mut Context, mut args: Args) -> Outcome {
    let local = args.integer_in(0..=1)? == 1;
    let replicas = args.natural()?;
    let timeout = parse_milliseconds(args.bytes()?)?;
    if local && !cx.store.is_durable() {
        let message = "WAITAOF cannot be used when numlocal is set but appendonly is disabled.";
        return Err(Failure::new(message));
    }
    let wait = cx.store.wait_aof(local, replicas, timeout);
    cx.wait(wait, |out, synced| out.put((usize::from(synced.local), synced.replicas)))
}
