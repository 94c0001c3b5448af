//! Runs the comparison. What to send is decided in `generators`.

mod command;
mod compare;
mod dice;
mod reply;
mod server;

use std::collections::BTreeMap;
use std::{env, thread};

pub use command::Command;
pub(crate) use command::command;
use compare::{Difference, Pair};
pub use dice::Dice;
pub use reply::Reply;
use server::Server;

const STEPS_PER_RUN: usize = 400;
const MAX_REPORTS: usize = 8;

/// The source of one family of commands.
pub struct Generator {
    /// Its name in `ORACLE_ONLY`.
    pub name: &'static str,
    /// What TYPE calls the keys it works on, or `None` if any key will do.
    pub key_type: Option<&'static str>,
    /// Makes one command.
    pub generate: fn(&mut Dice) -> Command,
    /// Removes from a reply what may rightly differ: order, chance and time. It sees every
    /// command, whichever generator made it.
    pub normalize: fn(&Command, &mut Reply),
    /// The commands that show all of a key of its type.
    pub read_back: fn(&[u8]) -> Vec<Command>,
}

/// Commands that are only valid together, such as a transaction.
type Step = Vec<Command>;

/// Panics with a short reproduction for each command on which the servers disagree.
pub fn compare_with(redis_variable: &str, generators: &[Generator]) {
    let redis_path = env::var(redis_variable).unwrap_or_else(|_| {
        panic!("set {redis_variable} to the path of redis-server, or run .ci/oracle")
    });
    let only = env::var("ORACLE_ONLY").ok();
    let chosen: Vec<_> = generators
        .iter()
        .filter(|it| only.as_ref().is_none_or(|only| only.split(',').any(|name| name == it.name)))
        .collect();
    if chosen.is_empty() {
        return eprintln!("ORACLE_ONLY names no generator for {redis_variable}");
    }

    let pair = Pair { redis: Server::redis(&redis_path), hotkv: Server::hotkv(), generators };
    let first_seed = number_from("ORACLE_SEED", 0);
    let mut reports = BTreeMap::new();
    for seed in first_seed..first_seed + number_from("ORACLE_RUNS", 300) {
        let steps = generate(seed, &chosen);
        let _context = SeedOnPanic(seed);
        for protocol in [2, 3] {
            let Err(difference) = pair.run(protocol, &steps) else { continue };
            reports.entry(difference.command.name()).or_insert_with(|| {
                let reproduction = shrink(&pair, protocol, steps.clone(), difference);
                format!("ORACLE_SEED={seed}, RESP{protocol}\n{reproduction}")
            });
        }
        if reports.len() >= MAX_REPORTS {
            break;
        }
    }
    assert!(reports.is_empty(), "\n{}", Vec::from_iter(reports.into_values()).join("\n\n"));
}

struct SeedOnPanic(u64);

impl Drop for SeedOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("ORACLE_SEED={}", self.0);
        }
    }
}

fn number_from(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number"))
    })
}

fn generate(seed: u64, generators: &[&Generator]) -> Vec<Step> {
    let mut dice = Dice::new(seed, generators.iter().filter_map(|it| it.key_type).collect());
    // Each run dwells on one family, so that its values grow past the trivial.
    let favourite = dice.pick(generators);
    let next = |dice: &mut Dice| {
        let generator = if dice.chance(60) { favourite } else { dice.pick(generators) };
        dice.prefer_keys_of(generator.key_type);
        let command = (generator.generate)(dice);
        if dice.chance(6) { command.mangled(dice) } else { command }
    };
    let step = |dice: &mut Dice| {
        if dice.chance(93) {
            return vec![next(dice)];
        }
        let mut step = Step::new();
        if dice.chance(40) {
            step.push(command!["WATCH", dice.many(1..=3, Dice::key)]);
            step.extend(dice.many(0..=2, next));
        }
        step.push(command!["MULTI"]);
        step.extend(dice.many(0..=5, next));
        step.push(command![if dice.chance(90) { "EXEC" } else { "DISCARD" }]);
        step
    };
    dice.many(STEPS_PER_RUN..=STEPS_PER_RUN, |dice| {
        step(dice).into_iter().flat_map(Command::with_preamble).collect()
    })
}

/// Drops the steps that the difference does not need, and prints the rest.
fn shrink(pair: &Pair, protocol: u8, mut steps: Vec<Step>, mut difference: Difference) -> String {
    let mut width = steps.len();
    while width > 1 {
        width = width.div_ceil(2);
        for start in (0..steps.len()).step_by(width).rev() {
            let mut fewer = steps.clone();
            fewer.drain(start..steps.len().min(start + width));
            if let Err(found) = pair.run(protocol, &fewer)
                && found.command.name() == difference.command.name()
            {
                (steps, difference) = (fewer, found);
            }
        }
    }
    let commands: String = steps.iter().flatten().map(|it| format!("    {it}\n")).collect();
    let Difference { command, redis, hotkv } = difference;
    format!("{commands}  differs at {command}\n  redis: {redis}\n  hotkv: {hotkv}")
}
