//! Streams are created with ids far in the future, so that `*` does not depend on the clock. Idle
//! times are either zero or far longer than a run. Values are tiny or larger than a block, because
//! only then do hotkv's blocks end where Redis's do.

use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator = Generator {
    name: "stream",
    key_type: Some("stream"),
    generate,
    normalize,
    read_back: |key| vec![command!["XINFO", "stream", key, "FULL", "COUNT", 0]],
};

const FUTURE: i64 = 9_000_000_000_000;
pub(super) const GROUPS: [&str; 2] = ["g", "a group with a rather long name"];

fn generate(dice: &mut Dice) -> Command {
    let (key, group) = (dice.key(), dice.pick(&GROUPS));
    match dice.int(0..=29) {
        0..=19 => shared(dice, key),
        20 => {
            let id = if dice.chance(50) { id(dice) } else { format!("{FUTURE}-*") };
            command!["XADD", key, "NOMKSTREAM", dice.maybe(trim), id, fields(dice)]
        }
        21 => {
            let (start, end) = (limit(dice, "-"), limit(dice, "+"));
            let count = dice.maybe(|dice| ("COUNT", dice.count()));
            match dice.chance(50) {
                true => command!["XRANGE", key, start, end, count],
                false => command!["XREVRANGE", key, end, start, count],
            }
        }
        22 => {
            let added = dice.maybe(|dice| ("ENTRIESADDED", dice.int(-1..=60)));
            let deleted = dice.maybe(|dice| ("MAXDELETEDID", id(dice)));
            command!["XSETID", key, id(dice), added, deleted].verbatim()
        }
        23 => {
            let read = dice.maybe(|dice| ("ENTRIESREAD", dice.int(-2..=9)));
            command!["XGROUP", dice.pick(&["create", "setid"]), key, group, start(dice), read]
        }
        24 => match dice.int(0..=2) {
            0 => command!["XGROUP", "createconsumer", key, group, consumer(dice)],
            1 => command!["XGROUP", "create", "stream:empty", group, start(dice), "MKSTREAM"],
            _ => command!["XLEN", key],
        },
        25 => {
            let keys = dice.many(1..=2, Dice::key);
            let ids = dice.many(keys.len()..=keys.len(), start);
            waiting(dice, command!["XREAD"], command!["STREAMS", keys, ids])
        }
        26 => command!["XINFO", "groups", key],
        27 => command!["XINFO", "consumers", key, group],
        28 => command!["XTRIM", key, trim(dice)],
        _ => {
            let full = dice.maybe(|dice| ("FULL", dice.maybe(|dice| ("COUNT", dice.count()))));
            command!["XINFO", "stream", key, full]
        }
    }
}

/// A command whose replies are the same in Redis 7.2 and 8.8.
pub(super) fn shared(dice: &mut Dice, key: String) -> Command {
    let group = dice.pick(&GROUPS);
    match dice.int(0..=39) {
        0..=2 => command!["XADD", key, format!("{FUTURE}-*"), fields(dice)].verbatim(),
        3..=16 => command!["XADD", key, "NOMKSTREAM", "*", fields(dice)].verbatim(),
        17..=19 => command!["XGROUP", "create", key, group, start(dice)],
        20..=26 => {
            let keys = [vec![key], dice.many(0..=1, Dice::key)].concat();
            let place = |dice: &mut Dice| if dice.chance(75) { ">".into() } else { id(dice) };
            let ids = dice.many(keys.len()..=keys.len(), place);
            let reader = command!["XREADGROUP", "GROUP", group, consumer(dice)];
            let no_ack = dice.chance(15).then_some("NOACK");
            waiting(dice, reader, command![no_ack, "STREAMS", keys, ids])
        }
        27 | 28 => command!["XACK", key, group, dice.many(1..=3, id)],
        29 | 30 => command!["XDEL", key, dice.many(1..=2, id)],
        31 => command!["XPENDING", key, group],
        32 | 33 => {
            let idle = dice.maybe(|dice| ("IDLE", min_idle(dice)));
            let range = (limit(dice, "-"), limit(dice, "+"));
            command!["XPENDING", key, group, idle, range, dice.count(), dice.maybe(consumer)]
        }
        34..=36 => {
            let (ids, options) = (dice.many(1..=4, id), dice.many(0..=3, claim_option));
            command!["XCLAIM", key, group, consumer(dice), min_idle(dice), ids, options]
        }
        37 | 38 => {
            let options = (dice.maybe(|dice| ("COUNT", dice.int(0..=3))), dice.maybe(|_| "JUSTID"));
            command![
                "XAUTOCLAIM",
                key,
                group,
                consumer(dice),
                min_idle(dice),
                limit(dice, "-"),
                options
            ]
        }
        _ if dice.chance(70) => command!["XGROUP", "delconsumer", key, group, consumer(dice)],
        _ => command!["XGROUP", "destroy", key, group],
    }
}

/// A read with or without a count and a timeout.
pub(super) fn waiting(dice: &mut Dice, head: Command, tail: Command) -> Command {
    let head = head.with(dice.maybe(|dice| ("COUNT", dice.count())));
    if dice.chance(1) { command![head, "BLOCK", 1, tail].verbatim() } else { head.with(tail) }
}

pub(super) fn id(dice: &mut Dice) -> String {
    match dice.int(0..=19) {
        0 => FUTURE.to_string(),
        1 => format!("{FUTURE}-{}", dice.int(0..=40)),
        _ => format!("{FUTURE}-{}", dice.int(0..=9)),
    }
}

fn start(dice: &mut Dice) -> String {
    if dice.chance(70) { dice.pick(&["0", "0", "$"]).into() } else { id(dice) }
}

fn limit(dice: &mut Dice, usual: &str) -> String {
    const GREATEST: &str = "(18446744073709551615-18446744073709551615";
    match dice.int(0..=19) {
        0 => dice.pick(&["-", "+", "(-", "(0-0", "(", "0", GREATEST]).into(),
        1..=3 => format!("({}", id(dice)),
        4..=8 => id(dice),
        _ => usual.into(),
    }
}

pub(super) fn fields(dice: &mut Dice) -> Vec<(&'static str, String)> {
    dice.many(1..=2, |dice| {
        let value =
            if dice.chance(8) { "x".repeat(5000) } else { dice.pick(&["", "a", "b"]).into() };
        (dice.pick(&["f", "f", "job"]), value)
    })
}

pub(super) fn trim(dice: &mut Dice) -> Command {
    let exactness = dice.maybe(|dice| dice.pick(&["~", "~", "="]));
    let limit = dice.chance(25).then(|| ("LIMIT", dice.int(-1..=9)));
    match dice.chance(50) {
        true => command!["MAXLEN", exactness, dice.int(-1..=15), limit],
        false => command!["MINID", exactness, id(dice), limit],
    }
}

pub(super) fn consumer(dice: &mut Dice) -> &'static str {
    dice.pick(&["alice", "bob", "a consumer with a rather long name"])
}

pub(super) fn min_idle(dice: &mut Dice) -> i64 {
    dice.pick(&[0, 0, 1_000_000])
}

fn claim_option(dice: &mut Dice) -> Command {
    match dice.int(0..=5) {
        0 => command!["IDLE", dice.pick(&[-5, 0, 5_000_000, i64::MAX])],
        1 => command!["TIME", dice.pick(&[-5, 1000, 2000, i64::MAX])],
        2 => command!["RETRYCOUNT", dice.pick(&[-1, 0, 7, 70_000])],
        3 => command!["LASTID", id(dice)],
        4 => command!["FORCE"],
        _ => command!["JUSTID"],
    }
}

pub(super) fn normalize(command: &Command, reply: &mut Reply) {
    match command.name().as_str() {
        "XPENDING" if command.words.len() > 3 => {
            reply.items().iter_mut().for_each(|entry| mask_time(&mut entry.items()[2]));
        }
        "XINFO" => normalize_info(reply),
        _ => {}
    }
}

/// -1 stands for "never", and must agree.
pub(super) fn mask_time(time: &mut Reply) {
    if time.integer() != Some(-1) {
        time.mask();
    }
}

fn normalize_info(reply: &mut Reply) {
    let items = reply.items();
    for at in 0..items.len() {
        let name = at.checked_sub(1).map(|name| items[name].text().to_vec()).unwrap_or_default();
        match &name[..] {
            b"radix-tree-keys" | b"radix-tree-nodes" => items[at].mask(),
            b"idle" | b"inactive" | b"seen-time" | b"active-time" => mask_time(&mut items[at]),
            b"pending" => {
                let times =
                    items[at].items().iter_mut().map(|it| it.items().iter_mut().nth_back(1));
                times.flatten().for_each(mask_time);
            }
            _ => normalize_info(&mut items[at]),
        }
    }
}
