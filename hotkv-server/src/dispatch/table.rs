//! All the commands, gathered from their families and indexed by name.

use std::fmt::Write;
use std::sync::LazyLock;

use hashbrown::HashTable;

use super::{Command, Context, Failure, Family, Flag, Keys, Outcome};
use crate::commands::FAMILIES;
use crate::resp::Args;

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(FAMILIES));

pub(crate) struct Table {
    commands: &'static [Command],
    by_name: HashTable<(Name, &'static Command)>,
    id_count: u16,
}

impl Table {
    /// Runs once in a process, so the rows are leaked to be `'static`.
    fn new(families: &[Family]) -> Self {
        let mut id_count = 0;
        let mut enter = |row: Command, family, is_subcommand| {
            id_count += 1;
            Command { id: id_count - 1, family, is_subcommand, ..row }
        };
        let mut commands = Vec::new();
        for family in families {
            for row in family.commands {
                let help = (!row.subcommands.is_empty()).then(|| help_for(row));
                let subcommands = row.subcommands.iter().copied().chain(help);
                let subcommands: Vec<_> =
                    subcommands.map(|row| enter(row, family.name, true)).collect();
                commands.push(enter(row.with_subcommands(subcommands.leak()), family.name, false));
            }
        }
        let commands: &[Command] = commands.leak();
        let mut by_name = HashTable::new();
        for command in commands {
            let name = Name::of(command.name);
            by_name
                .insert_unique(name.lower.hash(), (name, command), |(name, _)| name.lower.hash());
        }
        Self { commands, by_name, id_count }
    }

    /// The commands, without their subcommands.
    pub(crate) fn commands(&self) -> &'static [Command] {
        self.commands
    }

    /// The commands, each followed by its subcommands.
    pub(crate) fn flattened(&self) -> impl Iterator<Item = &'static Command> + use<> {
        self.commands.iter().flat_map(|command| [command].into_iter().chain(command.subcommands))
    }

    pub(crate) fn id_count(&self) -> usize {
        self.id_count.into()
    }

    /// The command or subcommand that `request` calls.
    #[inline(always)]
    pub(crate) fn find(&self, request: &Args) -> Outcome<&'static Command> {
        let name = request.get(0).unwrap_or_default();
        let command = self.top_level(name).ok_or_else(|| unknown_command(request.clone()))?;
        match command.subcommands {
            [] => Ok(command),
            _ => request.get(1).map_or(Ok(command), |word| subcommand(command, word)),
        }
    }

    /// The command called `name`, which may be `container|subcommand`.
    pub(crate) fn named(&self, name: &[u8]) -> Option<&'static Command> {
        let mut parts = name.splitn(2, |&byte| byte == b'|');
        let command = self.top_level(parts.next()?)?;
        parts.next().map_or(Some(command), |word| subcommand(command, word).ok())
    }

    #[inline(always)]
    fn top_level(&self, name: &[u8]) -> Option<&'static Command> {
        let word = Word::of(name)?;
        self.by_name.find(word.hash(), |(name, _)| name.matches(word)).map(|(_, command)| *command)
    }
}

/// A word of 2 to 16 bytes, as its two ends, which between them cover all of it.
#[derive(Clone, Copy)]
struct Word {
    ends: [u64; 2],
    len: usize,
}

impl Word {
    #[inline(always)]
    fn of(word: &[u8]) -> Option<Self> {
        let ends = match word.len() {
            ..4 => Self::ends::<2>(word),
            4..8 => Self::ends::<4>(word),
            8..=16 => Self::ends::<8>(word),
            _ => None,
        };
        Some(Self { ends: ends?, len: word.len() })
    }

    #[inline(always)]
    fn ends<const N: usize>(word: &[u8]) -> Option<[u64; 2]> {
        let widen = |end: &[u8; N]| {
            let mut bytes = [0; 8];
            bytes[..N].copy_from_slice(end);
            u64::from_le_bytes(bytes)
        };
        Some([widen(word.first_chunk()?), widen(word.last_chunk()?)])
    }

    /// The same in any letter case. Clients cannot add names, so it need not resist chosen
    /// collisions.
    #[inline]
    fn hash(self) -> u64 {
        let [first, last] = self.ends.map(|end| end | u64::from_ne_bytes([b'a' ^ b'A'; 8]));
        (first ^ last.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
    }
}

struct Name {
    lower: Word,
    /// The bits in which it differs when in capitals.
    case_bits: [u64; 2],
}

impl Name {
    fn of(name: &str) -> Self {
        let [lower, upper] = [name.to_ascii_lowercase(), name.to_ascii_uppercase()]
            .map(|name| Word::of(name.as_bytes()).expect("a name has 2 to 16 letters"));
        Self { lower, case_bits: [0, 1].map(|end| lower.ends[end] ^ upper.ends[end]) }
    }

    #[inline(always)]
    fn matches(&self, word: Word) -> bool {
        let is_same = |end: usize| word.ends[end] | self.case_bits[end] == self.lower.ends[end];
        is_same(0) && is_same(1) && word.len == self.lower.len
    }
}

fn subcommand(container: &Command, word: &[u8]) -> Outcome<&'static Command> {
    let is_it = |command: &&Command| command.own_name().as_bytes().eq_ignore_ascii_case(word);
    container.subcommands.iter().find(is_it).ok_or_else(|| {
        let (word, container) = (Failure::excerpt(word), container.name.to_ascii_uppercase());
        Failure::new(format!("unknown subcommand '{word}'. Try {container} HELP."))
    })
}

#[cold]
fn unknown_command(mut request: Args) -> Failure {
    let name = Failure::excerpt(request.next().unwrap_or_default());
    let mut quoted = String::new();
    for argument in request {
        let Some(room @ 1..) = 128_usize.checked_sub(quoted.len()) else { break };
        let _ = write!(quoted, "'{}' ", Failure::excerpt(&argument[..argument.len().min(room)]));
    }
    Failure::new(format!("unknown command '{name}', with args beginning with: {quoted}"))
}

fn help_for(container: &Command) -> Command {
    let name = format!("{}|help", container.name).leak();
    Command::new(name, 2, &[Flag::Stale], Keys::NONE, help, "Lists the subcommands.")
}

fn help(cx: &mut Context, _: Args) -> Outcome {
    let name = cx.command.name.trim_end_matches("|help");
    let subcommands = TABLE.named(name.as_bytes()).map_or(&[][..], |found| found.subcommands);
    cx.out.array(1 + 2 * subcommands.len());
    let name = name.to_ascii_uppercase();
    cx.out.status(&format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for command in subcommands {
        cx.out.status(&command.own_name().to_ascii_uppercase());
        cx.out.status(&format!("    {}", command.summary));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_in_any_case_and_with_no_other_change() {
        for command in TABLE.commands() {
            let name = command.name.as_bytes();
            for (at, byte) in (0..name.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut word = name.to_vec();
                word[at] = byte;
                let is_found = TABLE.top_level(&word).is_some_and(|found| found.id == command.id);
                assert_eq!(is_found, word.eq_ignore_ascii_case(name), "{}", word.escape_ascii());
            }
        }
    }
}
