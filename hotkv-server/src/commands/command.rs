//! COMMAND: the command table, as clients see it.

use hotkv_core::glob;

use super::prelude::*;
use crate::dispatch::TABLE;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("command", -1, &[Stale], Keys::NONE, info, "Describes every command.").with_subcommands(&[
        Command::new("command|count", 2, &[Stale], Keys::NONE, count, "Returns the number of commands."),
        Command::new("command|docs", -2, &[Stale], Keys::NONE, docs, "Returns the summaries of commands."),
        Command::new("command|getkeys", -3, &[Stale], Keys::NONE, getkeys, "Picks out the keys of a request."),
        Command::new("command|info", -2, &[Stale], Keys::NONE, info, "Returns the arity, flags and key positions of commands."),
        Command::new("command|list", -2, &[Stale], Keys::NONE, list, "Returns the names of commands."),
    ]),
]};

fn count(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(TABLE.commands().len())
}

fn info(cx: &mut Context, names: Args) -> Outcome {
    if names.is_empty() {
        cx.out.list(TABLE.commands());
    } else {
        cx.out.list(names.map(|name| TABLE.named(name)));
    }
    Ok(())
}

impl Encode for Command {
    fn encode(&self, out: &mut Reply) {
        let movable = self.keys.are_movable().then_some("movablekeys");
        out.array(10);
        out.put(self.name);
        out.integer(self.arity.into());
        write_statuses(out, self.flags.names().chain(movable).map(String::from).collect());
        for position in [self.keys.first, self.keys.last, self.keys.step] {
            out.integer(position.into());
        }
        write_statuses(out, categories(self).map(|name| format!("@{name}")).collect());
        // No routing tips or key specifications: clients fall back on the positions and GETKEYS.
        out.set(0);
        out.set(0);
        out.list(self.subcommands);
    }
}

fn write_statuses(out: &mut Reply, words: Vec<String>) {
    out.set(words.len());
    words.iter().for_each(|word| out.status(word));
}

/// Redis's access-control categories, as far as the flags and the family tell them.
fn categories(command: &Command) -> impl Iterator<Item = &'static str> {
    let by_flag = [(ReadOnly, "read"), (Write, "write"), (Admin, "admin"), (Blocking, "blocking")];
    let by_family = match command.family {
        "server" | "cluster" => None,
        "generic" => Some("keyspace"),
        "sorted-set" => Some("sortedset"),
        "transactions" => Some("transaction"),
        same => Some(same),
    };
    by_flag
        .into_iter()
        .filter(|(flag, _)| command.has(*flag))
        .map(|(_, name)| name)
        .chain(by_family)
}

fn docs(cx: &mut Context, names: Args) -> Outcome {
    let commands: Vec<_> = match names.is_empty() {
        true => TABLE.commands().iter().collect(),
        false => names.filter_map(|name| TABLE.named(name)).collect(),
    };
    write_docs(cx.out, &commands);
    Ok(())
}

fn write_docs(out: &mut Reply, commands: &[&Command]) {
    out.map(commands.len());
    for command in commands {
        let subcommands: Vec<_> = command.subcommands.iter().collect();
        out.put(command.name);
        out.map(if subcommands.is_empty() { 2 } else { 3 });
        out.field("summary", command.summary);
        out.field("group", command.family);
        if !subcommands.is_empty() {
            out.put("subcommands");
            write_docs(out, &subcommands);
        }
    }
}

fn getkeys(cx: &mut Context, request: Args) -> Outcome {
    let command = TABLE.find(&request).map_err(|_| Failure::new("Invalid command specified"))?;
    if command.keys.are_none() {
        return Err(Failure::new("The command has no key arguments"));
    }
    if !command.accepts(request.len()) {
        return Err(Failure::new("Invalid number of arguments specified for command"));
    }
    // A script need not have keys; any other command that has none here is malformed.
    let keys = command.keys.of(&request).map(Vec::from_iter);
    let keys = keys.filter(|keys| !keys.is_empty() || command.family == "scripting");
    cx.reply(keys.ok_or_else(|| Failure::new("Invalid arguments specified for command"))?)
}

fn list(cx: &mut Context, mut args: Args) -> Outcome {
    let mut commands: Vec<_> = TABLE.flattened().collect();
    if args.keyword("filterby") {
        let (filter, value) = (args.option().ok_or_else(Failure::syntax)?, args.bytes()?);
        let is_value = |name: &str| name.as_bytes().eq_ignore_ascii_case(value);
        match &*filter {
            b"pattern" => {
                commands.retain(|row| glob::matches_ignore_case(value, row.name.as_bytes()))
            }
            b"aclcat" => commands.retain(|row| categories(row).any(is_value)),
            b"module" => commands.clear(),
            _ => return Err(Failure::syntax()),
        }
    }
    args.finish()?;
    cx.out.list(commands.iter().map(|command| command.name));
    Ok(())
}
