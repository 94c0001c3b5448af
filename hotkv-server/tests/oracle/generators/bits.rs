use crate::harness::{Command, Dice, Generator, command};

pub const GENERATOR: Generator = Generator { name: "bits", generate, ..super::string::GENERATOR };

fn generate(dice: &mut Dice) -> Command {
    let key = dice.key();
    match dice.int(0..=11) {
        0 | 1 => command!["SETBIT", key, offset(dice), bit(dice)],
        2 => command!["GETBIT", key, offset(dice)],
        3 | 4 => command!["BITCOUNT", key, dice.maybe(range)],
        5 => command!["BITPOS", key, bit(dice), dice.maybe(Dice::index)],
        6 => command!["BITPOS", key, bit(dice), range(dice)],
        7 => {
            let operation = dice.pick(&["AND", "OR", "XOR", "NOT"]);
            command!["BITOP", operation, key, dice.many(1..=3, Dice::key)]
        }
        8 => command!["BITFIELD_RO", key, dice.many(0..=2, field_operation)],
        _ => command!["BITFIELD", key, dice.many(0..=4, field_operation)],
    }
}

fn bit(dice: &mut Dice) -> i64 {
    if dice.chance(95) { dice.int(0..=1) } else { 2 }
}

fn offset(dice: &mut Dice) -> i64 {
    if dice.chance(90) { dice.int(0..=70) } else { dice.pick(&[-1, 300, 9000, 1 << 32]) }
}

fn range(dice: &mut Dice) -> Command {
    command![dice.index(), dice.index(), dice.maybe(|dice| dice.pick(&["BYTE", "BIT", "BIT"]))]
}

fn field_operation(dice: &mut Dice) -> Command {
    let width = if dice.chance(70) { dice.int(1..=17) } else { dice.pick(&[0, 32, 63, 64, 65]) };
    let field = command![
        format!("{}{width}", dice.pick(&["i", "u"])),
        if dice.chance(75) { offset(dice).to_string() } else { format!("#{}", dice.int(-1..=5)) }
    ];
    match dice.int(0..=6) {
        0 | 1 => command!["GET", field],
        2 | 3 => command!["SET", field, dice.index()],
        4 | 5 => command!["INCRBY", field, dice.index()],
        _ => command!["OVERFLOW", dice.pick(&["WRAP", "SAT", "FAIL"])],
    }
}
