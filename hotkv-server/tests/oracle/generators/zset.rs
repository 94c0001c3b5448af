use super::hash::whole_scan;
use super::list::multi_pop;
use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator = Generator {
    name: "zset",
    key_type: Some("zset"),
    generate,
    normalize,
    read_back: |key| vec![command!["ZRANGE", key, 0, -1, "WITHSCORES"]],
};

const EXTREMES: &[&str] = &["MIN", "MAX"];

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=32) {
        0..=4 => command!["ZADD", key, dice.many(1..=6, member)],
        5 if dice.chance(40) => {
            command!["ZADD", key, dice.many(1..=400, |dice| (score(dice), dice.int(0..=900)))]
        }
        5..=7 => {
            let flags = dice.many(1..=3, |dice| dice.pick(&["NX", "XX", "GT", "LT", "CH", "INCR"]));
            command!["ZADD", key, flags, dice.many(1..=2, member)]
        }
        8 => command!["ZINCRBY", key, member(dice)],
        9 | 10 => command![dice.pick(&["ZREM", "ZMSCORE"]), key, dice.many(1..=4, Dice::value)],
        11 => command!["ZSCORE", key, dice.value()],
        12 => command!["ZCARD", key],
        13 => {
            let name = dice.pick(&["ZRANK", "ZREVRANK"]);
            command![name, key, dice.value(), dice.maybe(|_| "WITHSCORE")]
        }
        14 => command![dice.pick(&["ZPOPMIN", "ZPOPMAX"]), key, dice.maybe(Dice::count)],
        15 => command!["ZMPOP", multi_pop(dice, EXTREMES)],
        16 => blocking(dice).verbatim(),
        17 => command!["ZRANDMEMBER", key, dice.maybe(|dice| (dice.count(), with_scores(dice)))],
        18 => whole_scan("ZSCAN", key, dice),
        19 | 20 => by_rank(dice, key),
        21..=24 => by_score(dice, key),
        25..=28 => by_member(dice, key).verbatim(),
        _ => combine(dice, key),
    }
}

fn score(dice: &mut Dice) -> String {
    match dice.int(0..=19) {
        0 => dice.pick(&["inf", "-inf", "+inf", "1e308", "1e-100", "0x10", "1e17", "1e-5"]).into(),
        1..=4 => (dice.int(-40..=40) as f64 / 8.0).to_string(),
        _ => dice.int(-2..=6).to_string(),
    }
}

fn member(dice: &mut Dice) -> (String, String) {
    let odd = dice.pick(&["nan", "1e999", "1e-999", "1 "]);
    (if dice.chance(1) { odd.into() } else { score(dice) }, dice.value())
}

fn with_scores(dice: &mut Dice) -> Option<&'static str> {
    dice.maybe(|_| "WITHSCORES")
}

fn limit(dice: &mut Dice) -> Option<Command> {
    dice.maybe(|dice| command!["LIMIT", dice.count(), dice.count()])
}

fn blocking(dice: &mut Dice) -> Command {
    match dice.pick(&["BZPOPMIN", "BZPOPMAX", "BZMPOP"]) {
        "BZMPOP" => command!["BZMPOP", dice.timeout(), multi_pop(dice, EXTREMES)],
        name => command![name, dice.many(1..=3, Dice::key), dice.timeout()],
    }
}

fn by_rank(dice: &mut Dice, key: String) -> Command {
    let range = command![key, dice.index(), dice.index()];
    let rev = dice.maybe(|_| "REV");
    match dice.int(0..=5) {
        0 | 1 => command!["ZRANGE", range, rev, with_scores(dice)],
        2 => command!["ZRANGE", range, limit(dice)],
        3 => command!["ZREVRANGE", range, with_scores(dice)],
        4 => command!["ZRANGESTORE", dice.key(), range, rev],
        _ => command!["ZREMRANGEBYRANK", range],
    }
}

fn by_score(dice: &mut Dice, key: String) -> Command {
    let bound = |dice: &mut Dice| match dice.int(0..=19) {
        0 => dice.pick(&["", "(", "nan", " 1", "1e999", "[1"]).into(),
        1..=5 => dice.pick(&["-inf", "+inf", "(-inf", "(inf"]).into(),
        _ => format!("{}{}", dice.pick(&["", "("]), score(dice)),
    };
    let range = command![key, dice.many(2..=2, bound)];
    let options = command![dice.maybe(|_| "REV"), limit(dice), "BYSCORE"];
    match dice.pick(&["ZRANGE", "ZRANGESTORE", "ZRANGEBYSCORE", "ZREVRANGEBYSCORE", ""]) {
        "" => command![dice.pick(&["ZCOUNT", "ZREMRANGEBYSCORE"]), range],
        "ZRANGE" => command!["ZRANGE", range, options, with_scores(dice)],
        "ZRANGESTORE" => command!["ZRANGESTORE", dice.key(), range, options],
        name => command![name, range, with_scores(dice), limit(dice)],
    }
}

/// These ranges are defined only where all scores are equal, so they have a key of their own.
fn by_member(dice: &mut Dice, destination: String) -> Command {
    const KEY: &str = "names";
    let bound = |dice: &mut Dice| match dice.int(0..=19) {
        0 => dice.pick(&["", "a", "+a"]).into(),
        1..=6 => dice.pick(&["-", "+"]).into(),
        _ => format!("{}{}", dice.pick(&["[", "("]), dice.value()),
    };
    let range = command![KEY, dice.many(2..=2, bound)];
    let options = command![dice.maybe(|_| "REV"), limit(dice), "BYLEX"];
    match dice.int(0..=6) {
        0 | 1 => command!["ZADD", KEY, dice.many(1..=12, |dice| (0, dice.value()))],
        2 => command![dice.pick(&["ZLEXCOUNT", "ZREMRANGEBYLEX"]), range],
        3 => command![dice.pick(&["ZRANGEBYLEX", "ZREVRANGEBYLEX"]), range, limit(dice)],
        4 => command!["ZRANGESTORE", destination, range, options],
        _ => command!["ZRANGE", range, options, dice.chance(10).then_some("WITHSCORES")],
    }
}

fn combine(dice: &mut Dice, destination: String) -> Command {
    let keys = dice.many(0..=4, Dice::key);
    let weights = dice.maybe(|dice| ("WEIGHTS", dice.many(keys.len()..=keys.len(), score)));
    let aggregate = dice.maybe(|dice| ("AGGREGATE", dice.pick(&["SUM", "MIN", "MAX"])));
    let (keys, weighting) = ((keys.len(), keys), (weights, aggregate));
    match dice.int(0..=6) {
        0 | 1 => command![dice.pick(&["ZUNION", "ZINTER"]), keys, weighting, with_scores(dice)],
        2 | 3 => command![dice.pick(&["ZUNIONSTORE", "ZINTERSTORE"]), destination, keys, weighting],
        4 => command!["ZDIFF", keys, with_scores(dice)],
        5 => command!["ZDIFFSTORE", destination, keys],
        _ => command!["ZINTERCARD", keys, dice.maybe(|dice| ("LIMIT", dice.count()))],
    }
}

fn normalize(command: &Command, reply: &mut Reply) {
    match command.name().as_str() {
        "ZSCAN" => {
            let Some(page) = reply.items().last_mut() else { return };
            page.items().iter_mut().skip(1).step_by(2).for_each(reformat_score);
            page.sort(2);
        }
        "ZRANDMEMBER" => reply.mask(),
        name if name.starts_with('Z') || name.starts_with("BZ") => unsign_zeros(reply),
        _ => {}
    }
}

/// In a scan of a large set, Redis prints more digits than a score needs.
fn reformat_score(score: &mut Reply) {
    if let Ok(number) = String::from_utf8_lossy(score.text()).parse::<f64>() {
        *score = Reply::Bulk(b'$', format!("{:e}", number + 0.0).into());
    }
}

/// Whether Redis keeps the sign of a zero score depends on the size of the set.
fn unsign_zeros(reply: &mut Reply) {
    match reply {
        Reply::Line(_, text) | Reply::Bulk(_, text) if text == b"-0" => *text = b"0".into(),
        _ => reply.items().iter_mut().for_each(unsign_zeros),
    }
}
