//! What Redis 8 added to streams, among enough older commands to give it something to work on.

use super::stream::{self, GROUPS, consumer, fields, id, mask_time, min_idle, trim, waiting};
use crate::harness::{Command, Dice, Generator, Reply, command};

pub const GENERATOR: Generator = Generator {
    name: "stream",
    key_type: Some("stream"),
    generate,
    normalize,
    read_back: |key| {
        let pending = GROUPS.map(|group| command!["XPENDING", key, group, "-", "+", 1000]);
        [&[command!["XRANGE", key, "-", "+"]], &pending[..]].concat()
    },
};

fn generate(dice: &mut Dice) -> Command {
    let (key, group) = (dice.key(), dice.pick(&GROUPS));
    match dice.int(0..=39) {
        // Mangling older commands would only find where 8.8 has reworded an error.
        0..=22 => stream::shared(dice, key).verbatim(),
        23 => command!["XDELEX", key, dice.maybe(references), ids(dice)],
        24 | 25 => command!["XACKDEL", key, group, dice.maybe(references), ids(dice)],
        26 => command!["XTRIM", key, trim(dice), references(dice)],
        27 => command!["XADD", key, "NOMKSTREAM", references(dice), trim(dice), "*", fields(dice)]
            .verbatim(),
        28..=30 => {
            let mode = dice.pick(&["SILENT", "FAIL", "FATAL"]);
            let count = dice.chance(20).then(|| ("RETRYCOUNT", dice.count()));
            command!["XNACK", key, group, mode, ids(dice), count, dice.maybe(|_| "FORCE")]
        }
        31..=34 => {
            let reader =
                command!["XREADGROUP", "GROUP", group, consumer(dice), "CLAIM", min_idle(dice)];
            let (no_ack, place) =
                (dice.chance(15).then_some("NOACK"), dice.pick(&[">", ">", ">", "0"]));
            waiting(dice, reader, command![no_ack, "STREAMS", key, place]).verbatim()
        }
        35..=37 => {
            let producer = dice.pick(&["p", "p", "p", "another", ""]);
            let once = match dice.chance(50) {
                true => command!["IDMP", producer, dice.pick(&["1", "2", "3", "4", ""])],
                false => command!["IDMPAUTO", producer],
            };
            command!["XADD", key, "NOMKSTREAM", once, dice.maybe(trim), "*", fields(dice)]
                .verbatim()
        }
        38 => {
            let seconds = dice.maybe(|dice| ("IDMP-DURATION", dice.pick(&[0, 100, 500, 86_401])));
            let tokens = dice.maybe(|dice| ("IDMP-MAXSIZE", dice.pick(&[0, 1, 2, 100, 10_001])));
            command!["XCFGSET", key, seconds, tokens]
        }
        _ => waiting(dice, command!["XREAD"], command!["STREAMS", key, "+"]).verbatim(),
    }
}

fn references(dice: &mut Dice) -> &'static str {
    dice.pick(&["KEEPREF", "DELREF", "ACKED"])
}

fn ids(dice: &mut Dice) -> Command {
    let ids = dice.many(1..=3, id);
    command!["IDS", ids.len(), ids]
}

fn normalize(command: &Command, reply: &mut Reply) {
    match command.name().as_str() {
        "KEYS" => reply.sort(1),
        "XREADGROUP" => mask_idle_times(reply),
        _ => stream::normalize(command, reply),
    }
}

fn mask_idle_times(reply: &mut Reply) {
    match reply.items() {
        [_, _, idle, _] if idle.integer().is_some() => mask_time(idle),
        items => items.iter_mut().for_each(mask_idle_times),
    }
}
