use super::hash::whole_scan;
use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator = Generator {
    name: "set",
    key_type: Some("set"),
    generate,
    normalize,
    read_back: |key| vec![command!["SMEMBERS", key]],
};

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=23) {
        0..=3 => command!["SADD", key, dice.many(1..=6, Dice::value)],
        4 | 5 => command!["SADD", key, dice.many(1..=6, |dice| dice.int(-3..=12))],
        6 if dice.chance(30) => command!["SADD", key, dice.many(1..=700, |dice| dice.int(0..=900))],
        6..=8 => command![dice.pick(&["SREM", "SMISMEMBER"]), key, dice.many(1..=4, Dice::value)],
        9 => command!["SISMEMBER", key, dice.value()],
        10 | 11 => command![dice.pick(&["SCARD", "SMEMBERS"]), key],
        12 | 13 => command!["SMOVE", key, dice.key(), dice.value()],
        // A pop of some members but not all would leave the servers with different sets.
        14 => command!["SPOP", key, dice.pick(&["0", "-1", "few", "10000"])].verbatim(),
        15 => command!["SRANDMEMBER", key, dice.maybe(Dice::count)],
        16..=18 => command![dice.pick(&["SINTER", "SUNION", "SDIFF"]), dice.many(1..=6, Dice::key)],
        19 | 20 => {
            let name = dice.pick(&["SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"]);
            command![name, key, dice.many(1..=3, Dice::key)]
        }
        21 | 22 => {
            let keys = dice.many(0..=3, Dice::key);
            command![
                "SINTERCARD",
                keys.len(),
                keys,
                dice.many(0..=2, |dice| ("LIMIT", dice.count()))
            ]
        }
        _ => whole_scan("SSCAN", key, dice),
    }
}

fn normalize(command: &Command, reply: &mut Reply) {
    match command.name().as_str() {
        "SMEMBERS" | "SPOP" | "SINTER" | "SUNION" | "SDIFF" => reply.sort(1),
        "SSCAN" => reply.items().iter_mut().for_each(|part| part.sort(1)),
        "SRANDMEMBER" => reply.mask(),
        _ => {}
    }
}
