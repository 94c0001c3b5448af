//! MULTI, EXEC and WATCH.

use super::prelude::*;
use crate::connection::Queue;
use crate::dispatch;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "transactions", commands: &[
    Command::new("discard", 1, &[NoScript, Stale, AllowBusy, Immediate], Keys::NONE, discard, "Drops the queued commands."),
    Command::new("exec", 1, &[NoScript, Stale, Immediate], Keys::NONE, exec, "Runs the queued commands as one isolated step."),
    Command::new("multi", 1, &[NoScript, Stale, AllowBusy, Immediate], Keys::NONE, multi, "Starts to queue commands."),
    Command::new("unwatch", 1, &[NoScript, Stale, AllowBusy], Keys::NONE, unwatch, "Forgets the watched keys."),
    Command::new("watch", -2, &[NoScript, Stale, AllowBusy, Immediate], Keys::ALL, watch, "Makes the next EXEC do nothing if one of these keys changes first."),
]};

fn multi(cx: &mut Context, _: Args) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(Failure::new("MULTI calls can not be nested"));
    }
    cx.session.transaction = Some(Queue::default());
    cx.reply(())
}

fn discard(cx: &mut Context, _: Args) -> Outcome {
    if cx.session.transaction.is_none() {
        return Err(Failure::new("DISCARD without MULTI"));
    }
    cx.session.discard_transaction();
    cx.reply(())
}

fn exec(cx: &mut Context, _: Args) -> Outcome {
    let queue = cx.session.transaction.take().ok_or_else(|| Failure::new("EXEC without MULTI"))?;
    let watch = cx.session.watch.take();
    if queue.is_spoiled() {
        let message = "Transaction discarded because of previous errors.";
        return Err(Failure::coded("EXECABORT", message));
    }
    let Context { out, session, server, command, .. } = cx;
    let database = cx.store.atomically_any(|tx| {
        let mut cx = Context { store: tx.as_any(), out, session, server, command };
        if watch.as_ref().map_or(Ok(true), |watch| tx.is_intact(watch))? {
            cx.out.array(queue.requests().len());
            queue
                .requests()
                .for_each(|(command, request)| dispatch::call(&mut cx, command, request));
        } else {
            cx.out.null_array();
        }
        Outcome::Ok(cx.store.database())
    })??;
    // A SELECT in the transaction outlasts it.
    Ok(cx.store.select(database)?)
}

fn watch(cx: &mut Context, keys: Args) -> Outcome {
    if cx.session.transaction.is_some() {
        return Err(Failure::new("WATCH inside MULTI is not allowed"));
    }
    let watch = cx.session.watch.get_or_insert_with(|| cx.store.watch());
    for key in keys {
        watch.add(cx.store.database(), key)?;
    }
    cx.reply(())
}

fn unwatch(cx: &mut Context, _: Args) -> Outcome {
    cx.session.watch = None;
    cx.reply(())
}
