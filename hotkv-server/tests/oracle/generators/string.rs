use super::keys::{TIME_UNITS, time_in};
use crate::harness::{Command, Dice, Generator, command};

pub const GENERATOR: Generator = Generator {
    name: "string",
    key_type: Some("string"),
    generate,
    normalize: |_, _| {},
    read_back: |key| vec![command!["GET", key]],
};

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=19) {
        0..=3 => command!["SET", key, dice.value(), dice.many(0..=3, set_option)],
        4 | 5 => command![dice.pick(&["GET", "GET", "GETDEL", "STRLEN"]), key],
        6 | 7 => command![dice.pick(&["SETNX", "GETSET", "APPEND", "APPEND"]), key, dice.value()],
        8 => command!["SETEX", key, time_in("EX", dice), dice.value()],
        9 => command!["PSETEX", key, time_in("PX", dice), dice.value()],
        10 if dice.chance(10) => command!["GETEX", key, dice.pick(&["EXAT", "PXAT"]), 1],
        10 => command!["GETEX", key, dice.many(0..=2, set_option)],
        11 => command!["MGET", dice.many(1..=4, Dice::key)],
        12 => {
            let pairs = dice.many(1..=3, |dice| (dice.key(), dice.value()));
            command![dice.pick(&["MSET", "MSETNX"]), pairs]
        }
        13 => command![dice.pick(&["INCR", "DECR"]), key],
        14 => command![dice.pick(&["INCRBY", "DECRBY"]), key, dice.index()],
        15 => {
            let step = dice.pick(&["1", "-2.5", "0.25", "3e2", "0.1", "inf", "nan", "1 "]);
            command!["INCRBYFLOAT", key, step]
        }
        16 => command![dice.pick(&["GETRANGE", "SUBSTR"]), key, dice.index(), dice.index()],
        17 | 18 => command!["SETRANGE", key, dice.index(), dice.value()],
        _ => command!["LCS", key, dice.key(), dice.many(0..=3, lcs_option)],
    }
}

fn set_option(dice: &mut Dice) -> Command {
    if dice.chance(60) {
        return command![dice.pick(&["NX", "XX", "GET", "KEEPTTL", "PERSIST"])];
    }
    let unit = dice.pick(&TIME_UNITS);
    command![unit, time_in(unit, dice)]
}

fn lcs_option(dice: &mut Dice) -> Command {
    match dice.pick(&["LEN", "IDX", "IDX", "WITHMATCHLEN", "MINMATCHLEN"]) {
        "MINMATCHLEN" => command!["MINMATCHLEN", dice.count()],
        option => command![option],
    }
}
