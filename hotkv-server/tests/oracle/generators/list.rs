use crate::harness::{Command, Dice, Generator, command};

pub const GENERATOR: Generator = Generator {
    name: "list",
    key_type: Some("list"),
    generate,
    normalize: |_, _| {},
    read_back: |key| vec![command!["LRANGE", key, 0, -1]],
};

const ENDS: &[&str] = &["LEFT", "RIGHT"];

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=21) {
        0..=5 => command![dice.pick(&["LPUSH", "RPUSH"]), key, dice.many(1..=5, Dice::value)],
        6 => command![dice.pick(&["LPUSHX", "RPUSHX"]), key, dice.many(1..=150, Dice::value)],
        7 | 8 => command![dice.pick(&["LPOP", "RPOP"]), key, dice.maybe(Dice::count)],
        9 => command!["LLEN", key],
        10 => command!["LINDEX", key, dice.index()],
        11 => command!["LRANGE", key, dice.index(), dice.index()],
        // Redis 7.2 cuts this index to 32 bits on a short list, and so sets some other element.
        12 => command!["LSET", key, dice.index().clamp(-(1 << 30), 1 << 30), dice.value()],
        13 => command!["LINSERT", key, dice.pick(&["BEFORE", "AFTER"]), dice.value(), dice.value()],
        14 => command!["LREM", key, dice.int(-3..=3), dice.value()],
        15 => command!["LTRIM", key, dice.index(), dice.index()],
        16 => command!["LPOS", key, dice.value(), dice.many(0..=3, position_option)],
        17 => command!["LMOVE", key, dice.key(), end(dice), end(dice)],
        18 => command!["RPOPLPUSH", key, dice.key()],
        19 => command!["LMPOP", multi_pop(dice, ENDS)],
        _ => blocking(dice, key).verbatim(),
    }
}

fn blocking(dice: &mut Dice, key: String) -> Command {
    let timeout = dice.timeout();
    match dice.int(0..=4) {
        0 | 1 => command![dice.pick(&["BLPOP", "BRPOP"]), dice.many(1..=3, Dice::key), timeout],
        2 => command!["BLMOVE", key, dice.key(), end(dice), end(dice), timeout],
        3 => command!["BRPOPLPUSH", key, dice.key(), timeout],
        _ => command!["BLMPOP", timeout, multi_pop(dice, ENDS)],
    }
}

pub fn multi_pop(dice: &mut Dice, ends: &[&str]) -> Command {
    let keys = dice.many(0..=3, Dice::key);
    command![keys.len(), keys, dice.pick(ends), dice.maybe(|dice| ("COUNT", dice.count()))]
}

fn position_option(dice: &mut Dice) -> (&'static str, i64) {
    match dice.pick(&["RANK", "COUNT", "MAXLEN"]) {
        "RANK" => ("RANK", dice.index()),
        option => (option, dice.count()),
    }
}

fn end(dice: &mut Dice) -> &'static str {
    dice.pick(ENDS)
}
