use crate::harness::{Command, Dice, Generator, command};

pub const GENERATOR: Generator = Generator {
    name: "sort",
    key_type: None,
    generate,
    normalize: |_, _| {},
    read_back: |_| Vec::new(),
};

const PATTERNS: &[&str] = &["weight:*", "row:*->cost", "row:*->", "row:*", "*"];

fn generate(dice: &mut Dice) -> Command {
    let element = |dice: &mut Dice| dice.int(0..=9);
    match dice.int(0..=11) {
        0 => command!["RPUSH", "sort:list", dice.many(1..=3, element)],
        1 => command!["SADD", "sort:set", dice.many(1..=3, element)],
        2 => command!["ZADD", "sort:zset", element(dice), element(dice)],
        3 => command!["SET", format!("weight:{}", element(dice)), weight(dice)],
        4 => command!["HSET", format!("row:{}", element(dice)), "cost", weight(dice)],
        // Redis 7.2 fails a SORT on the `errno` of an earlier command. Reading a score clears that.
        _ => sort(dice).verbatim().after(command!["ZADD", "sort:none", "XX", 1, "a"]),
    }
}

fn weight(dice: &mut Dice) -> String {
    let odd = dice.pick(&["", " 1", "1 ", "2\0x", "-inf", "1e999", "0x2", "heavy"]);
    if dice.chance(8) { odd.into() } else { (dice.int(-4..=4) as f64 / 2.0).to_string() }
}

/// Leaves out what has no defined order: an unsorted set, and ties among the texts of other keys.
fn sort(dice: &mut Dice) -> Command {
    let own_key = dice.pick(&["sort:list", "sort:set", "sort:zset"]).to_owned();
    let key = if dice.chance(80) { own_key.clone() } else { dice.key() };
    let store = dice.chance(25).then(|| ("STORE", dice.key()));
    let has_order = store.is_some() || key == "sort:list" || key == "sort:zset";
    let order = match dice.int(0..=4) {
        0 if has_order => Some(command!["BY", "nosort"]),
        1 | 2 => Some(command!["BY", dice.pick(PATTERNS)]),
        // Redis stops comparing at a zero byte, which other generators' elements may have.
        3 if key == own_key => Some(command!["ALPHA"]),
        _ => None,
    };
    let get = |dice: &mut Dice| {
        ("GET", if dice.chance(30) { dice.pick(&["#", "fixed"]) } else { dice.pick(PATTERNS) })
    };
    command![
        dice.pick(&["SORT", "SORT", "SORT_RO"]),
        key,
        order,
        dice.maybe(|dice| command!["LIMIT", dice.int(-1..=6), dice.int(-1..=6)]),
        dice.many(0..=2, get),
        dice.maybe(|dice| dice.pick(&["ASC", "DESC"])),
        store
    ]
}
