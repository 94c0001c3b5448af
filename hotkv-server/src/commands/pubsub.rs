//! Publishing and subscribing.

use hotkv_core::glob;

use super::prelude::*;
use crate::clients::Kind;
use crate::dispatch::Flag;
use crate::pubsub::Topic::{Channel, Pattern, ShardChannel};
use crate::pubsub::{self, Message, Registry, Topic};

const LISTENING: &[Flag] = &[PubSub, NoScript, Stale, WhileSubscribed];

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "pubsub", commands: &[
    Command::new("psubscribe", -2, LISTENING, Keys::NONE, |cx, args| subscribe(cx, args, Pattern), "Listens to every channel that matches a pattern."),
    Command::new("publish", 3, &[PubSub, Stale], Keys::NONE, |cx, args| publish(cx, args, false), "Sends a message to a channel's subscribers."),
    Command::container("pubsub", "Describes the subscriptions.", &[
        Command::new("pubsub|channels", -2, &[PubSub, Stale], Keys::NONE, |cx, args| names(cx, args, Channel), "Lists the channels that have subscribers."),
        Command::new("pubsub|numpat", 2, &[PubSub, Stale], Keys::NONE, numpat, "Counts the patterns that have subscribers."),
        Command::new("pubsub|numsub", -2, &[PubSub, Stale], Keys::NONE, |cx, args| numsub(cx, args, Channel), "Counts the subscribers of channels."),
        Command::new("pubsub|shardchannels", -2, &[PubSub, Stale], Keys::NONE, |cx, args| names(cx, args, ShardChannel), "Lists the shard channels that have subscribers."),
        Command::new("pubsub|shardnumsub", -2, &[PubSub, Stale], Keys::NONE, |cx, args| numsub(cx, args, ShardChannel), "Counts the subscribers of shard channels."),
    ]),
    Command::new("punsubscribe", -1, LISTENING, Keys::NONE, |cx, args| unsubscribe(cx, args, Pattern), "Stops listening to some patterns, or all."),
    Command::new("spublish", 3, &[PubSub, Stale], Keys::ONE, |cx, args| publish(cx, args, true), "Sends a message to a shard channel's subscribers."),
    Command::new("ssubscribe", -2, LISTENING, Keys::ALL, |cx, args| subscribe(cx, args, ShardChannel), "Listens to shard channels."),
    Command::new("subscribe", -2, LISTENING, Keys::NONE, |cx, args| subscribe(cx, args, Channel), "Listens to channels."),
    Command::new("sunsubscribe", -1, LISTENING, Keys::ALL, |cx, args| unsubscribe(cx, args, ShardChannel), "Stops listening to some shard channels, or all."),
    Command::new("unsubscribe", -1, LISTENING, Keys::NONE, |cx, args| unsubscribe(cx, args, Channel), "Stops listening to some channels, or all."),
]};

fn publish(cx: &mut Context, mut args: Args, is_sharded: bool) -> Outcome {
    let [channel, payload] = args.fixed()?;
    let message = Message { channel, payload, is_sharded };
    // A transaction locks shards as it reaches them. Counting the keys reaches them all, so a
    // subscriber that acts on the message waits for the writes that come after it.
    if cx.store.is_transaction() {
        cx.store.dbsize()?;
    }
    let reached = pubsub::publish(cx.server, message, &mut cx.session.embargo);
    cx.reply(reached)
}

fn subscribe(cx: &mut Context, names: Args, topic: Topic) -> Outcome {
    if topic == ShardChannel && cx.store.is_transaction() {
        return Err(Failure::new("SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    let mut registry = cx.server.pubsub.lock();
    for name in names {
        registry.subscribe(&cx.session.client, topic, name);
        confirm(cx, &registry, topic, Some(name));
    }
    Ok(())
}

fn unsubscribe(cx: &mut Context, names: Args, topic: Topic) -> Outcome {
    let mut registry = cx.server.pubsub.lock();
    let all = names.is_empty().then(|| registry.names_of(&cx.session.client, topic));
    if all.as_ref().is_some_and(Vec::is_empty) {
        confirm(cx, &registry, topic, None);
    }
    for name in all.iter().flatten().map(|name| &**name).chain(names.map(|name| name as &[u8])) {
        registry.unsubscribe(&cx.session.client, topic, name);
        confirm(cx, &registry, topic, Some(name));
    }
    Ok(())
}

/// Ends all of the connection's subscriptions.
pub(super) fn unsubscribe_silently(cx: &mut Context) {
    cx.server.pubsub.lock().forget(&cx.session.client);
    note_counts(cx, Default::default());
}

/// Tells the client of one change to its subscriptions.
fn confirm(cx: &mut Context, registry: &Registry, topic: Topic, name: Option<&[u8]>) {
    let counts @ [channels, patterns, shard_channels] = registry.counts_of(&cx.session.client);
    note_counts(cx, counts);
    let write = |out: &mut Reply| {
        out.push(3);
        out.put(cx.command.name);
        out.put(name);
        out.put(if topic == ShardChannel { shard_channels } else { channels + patterns });
    };
    // The outbox keeps it in order with messages, but inside EXEC it is part of the reply.
    if cx.store.is_transaction() { write(cx.out) } else { cx.session.client.push(write) }
}

fn note_counts(cx: &mut Context, counts: [usize; 3]) {
    cx.session.client.status().subscriptions = counts;
    if matches!(cx.session.kind, Kind::Normal | Kind::Subscriber) {
        cx.session.kind = if counts == [0; 3] { Kind::Normal } else { Kind::Subscriber };
    }
}

fn names(cx: &mut Context, mut args: Args, topic: Topic) -> Outcome {
    let pattern = args.next().unwrap_or(b"*");
    args.finish().map_err(|_| Failure::bad_subcommand(cx.command))?;
    let registry = cx.server.pubsub.lock();
    cx.reply(Vec::from_iter(registry.names(topic).filter(|name| glob::matches(pattern, name))))
}

fn numpat(cx: &mut Context, _: Args) -> Outcome {
    let count = cx.server.pubsub.lock().names(Pattern).len();
    cx.reply(count)
}

fn numsub(cx: &mut Context, names: Args, topic: Topic) -> Outcome {
    let registry = cx.server.pubsub.lock();
    cx.out.array(names.len() * 2);
    for name in names {
        cx.out.bulk(name);
        cx.out.put(registry.subscribers(topic, name).count());
    }
    Ok(())
}
