use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator = Generator {
    name: "hash",
    key_type: Some("hash"),
    generate,
    normalize,
    read_back: |key| vec![command!["HGETALL", key]],
};

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=19) {
        0..=3 => command![dice.pick(&["HSET", "HMSET"]), key, dice.many(1..=4, entry)],
        4 if dice.chance(20) => {
            command!["HSET", key, dice.many(100..=200, |dice| (dice.int(0..=300), dice.value()))]
        }
        4 | 5 => command!["HSETNX", key, entry(dice)],
        6 | 7 => command![dice.pick(&["HDEL", "HMGET"]), key, dice.many(1..=4, Dice::value)],
        8..=10 => command![dice.pick(&["HGET", "HEXISTS", "HSTRLEN"]), key, dice.value()],
        11 | 12 => command![dice.pick(&["HLEN", "HKEYS", "HVALS", "HGETALL"]), key],
        13 | 14 => command!["HINCRBY", key, dice.value(), dice.index()],
        15 | 16 => {
            let step = dice.pick(&["1", "0.1", "-2.5", "1e17", "3e-18", "1e4932", "inf", "nan"]);
            command!["HINCRBYFLOAT", key, dice.value(), step]
        }
        17 | 18 => {
            let count = dice.maybe(|dice| (dice.count(), dice.maybe(|_| "WITHVALUES")));
            command!["HRANDFIELD", key, count]
        }
        _ => whole_scan("HSCAN", key, dice),
    }
}

fn entry(dice: &mut Dice) -> (String, String) {
    (dice.value(), dice.value())
}

/// A scan of one key that ends in a single step, because cursors differ between the servers.
pub fn whole_scan(name: &str, key: String, dice: &mut Dice) -> Command {
    let pattern = dice.maybe(|dice| ("MATCH", dice.pick(&["*", "?", "[a-c]*", "1*", ""])));
    let count = dice.pick(&["10000", "10000", "10000", "0", "many"]);
    command![name, key, dice.pick(&["0", "0", "0", "start"]), pattern, "COUNT", count].verbatim()
}

fn normalize(command: &Command, reply: &mut Reply) {
    match command.name().as_str() {
        "HGETALL" => reply.sort(2),
        "HKEYS" | "HVALS" => reply.sort(1),
        "HSCAN" => reply.items().iter_mut().for_each(|part| part.sort(2)),
        "HRANDFIELD" => reply.mask(),
        _ => {}
    }
}
