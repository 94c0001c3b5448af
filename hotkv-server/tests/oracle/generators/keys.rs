use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator =
    Generator { name: "keys", key_type: None, generate, normalize, read_back: |_| Vec::new() };

pub const TIME_UNITS: [&str; 4] = ["EX", "PX", "EXAT", "PXAT"];

/// The year 3000 in seconds. Absolute expiries come after it and relative ones before it.
const FAR_FUTURE: i64 = 32_503_680_000;

/// Relative expiries are multiples of this many seconds, which is much longer than a run.
const TTL_STEP: i64 = 1000;

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=24) {
        0 => command![dice.pick(&["DEL", "UNLINK"]), dice.many(1..=2, Dice::key)],
        1 | 2 => command![dice.pick(&["EXISTS", "TOUCH"]), dice.many(1..=4, Dice::key)],
        3 | 4 => command![dice.pick(&["TYPE", "PERSIST"]), key],
        5 | 6 => command![dice.pick(&["RENAME", "RENAMENX"]), key, dice.key()],
        7 | 8 => {
            let target = dice.maybe(|dice| ("DB", database(dice)));
            command!["COPY", key, dice.key(), target, dice.maybe(|_| "REPLACE")]
        }
        9 => command!["MOVE", key, database(dice)],
        10 => command!["KEYS", pattern(dice)],
        11 => {
            let options = dice.many(0..=2, scan_option);
            command!["SCAN", 0, options, "COUNT", dice.pick(&[0, 10_000, 10_000])].verbatim()
        }
        12 => command![dice.pick(&["RANDOMKEY", "DBSIZE"])],
        13..=17 => {
            let name = dice.pick(&["EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"]);
            let time = time_in(&name.replace("PEXPIRE", "PX").replace("EXPIRE", "EX"), dice);
            command![name, key, time, dice.many(0..=2, |dice| dice.pick(&["NX", "XX", "GT", "LT"]))]
        }
        18..=21 => command![dice.pick(&["TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME"]), key],
        22 => command!["SELECT", database(dice)],
        _ if dice.chance(80) => command!["SWAPDB", database(dice), database(dice)],
        _ => {
            let mode = dice.maybe(|dice| dice.pick(&["SYNC", "ASYNC"]));
            command![dice.pick(&["FLUSHDB", "FLUSHALL"]), mode]
        }
    }
}

/// An expiry that is invalid, already past or far away, so that nothing expires during a run.
pub fn time_in(unit: &str, dice: &mut Dice) -> i64 {
    let scale = if unit.starts_with('P') { 1000 } else { 1 };
    if dice.chance(15) {
        dice.pick(&[0, -1, i64::MAX, i64::MIN])
    } else if unit.ends_with("AT") {
        FAR_FUTURE * scale + dice.int(0..=3) * dice.pick(&[1, 499, 500])
    } else {
        dice.int(1..=1_000_000) * TTL_STEP * scale
    }
}

fn database(dice: &mut Dice) -> i64 {
    if dice.chance(90) { dice.int(0..=1) } else { dice.pick(&[-1, 16, 1 << 40]) }
}

fn pattern(dice: &mut Dice) -> String {
    let parts = ["*", "*", "*", "?", "s", "t", ":", "1", "[", "]", "[^", "a-m", "[1-2]", "\\"];
    dice.many(1..=4, |dice| dice.pick(&parts)).concat()
}

fn scan_option(dice: &mut Dice) -> Command {
    if dice.chance(50) {
        command!["MATCH", pattern(dice)]
    } else {
        command!["TYPE", dice.pick(&["string", "LIST", "zset", "stream", "hash", "set", "other"])]
    }
}

fn normalize(command: &Command, reply: &mut Reply) {
    let name = command.name();
    let scale = if name.starts_with('P') { 1000 } else { 1 };
    match (name.as_str(), reply.integer()) {
        ("KEYS", _) => reply.sort(1),
        ("SCAN", _) => reply.items().iter_mut().for_each(|part| part.sort(1)),
        ("RANDOMKEY", _) => reply.mask(),
        ("TTL" | "PTTL", Some(left @ 0..)) if left / scale < FAR_FUTURE / 10 => {
            let steps = (left / scale + TTL_STEP / 2) / TTL_STEP;
            *reply = Reply::Line(b':', format!("about {}", steps * TTL_STEP).into());
        }
        // The time left until an absolute expiry, or the moment of a relative one.
        ("TTL" | "PTTL", Some(0..)) => reply.mask(),
        ("EXPIRETIME" | "PEXPIRETIME", Some(at @ 0..)) if at / scale < FAR_FUTURE => reply.mask(),
        _ => {}
    }
}
