//! Commands for keys of any type.

use hotkv_core::{KeyType, Scan};

use super::databases::parse_database;
use super::prelude::*;
use super::scan;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "generic", commands: &[
    Command::new("copy", -3, &[Write, DenyOom], Keys::TWO, copy, "Copies a key."),
    Command::new("del", -2, &[Write], Keys::ALL, del, "Deletes keys. Large values are freed in the background."),
    Command::new("exists", -2, &[ReadOnly], Keys::ALL, exists, "Counts the keys that exist."),
    Command::new("keys", 2, &[ReadOnly], Keys::NONE, keys, "Lists the keys that match a pattern."),
    Command::new("move", 3, &[Write], Keys::ONE, move_key, "Moves a key to another database."),
    Command::container("object", "Describes a key's value.", &[
        Command::new("object|encoding", 3, &[ReadOnly], Keys::SUBCOMMAND, encoding, "Gives Redis's name for the general encoding of the key's type."),
        Command::new("object|freq", 3, &[ReadOnly], Keys::SUBCOMMAND, freq, "Fails for a key that exists, as use is not tracked."),
        Command::new("object|idletime", 3, &[ReadOnly], Keys::SUBCOMMAND, idletime, "Fails for a key that exists, as use is not tracked."),
        Command::new("object|refcount", 3, &[ReadOnly], Keys::SUBCOMMAND, refcount, "Replies 1 for a key that exists."),
    ]),
    Command::new("randomkey", 1, &[ReadOnly], Keys::NONE, randomkey, "Returns a key chosen at random."),
    Command::new("rename", 3, &[Write], Keys::TWO, rename, "Renames a key, replacing whatever had the name."),
    Command::new("renamenx", 3, &[Write], Keys::TWO, renamenx, "Renames a key if the name is free."),
    Command::new("scan", -2, &[ReadOnly], Keys::NONE, scan, "Goes through the keys a few at a time."),
    Command::new("touch", -2, &[ReadOnly], Keys::ALL, exists, "The same as EXISTS."),
    Command::new("type", 2, &[ReadOnly], Keys::ONE, key_type, "Returns the type of a key's value."),
    Command::new("unlink", -2, &[Write], Keys::ALL, del, "The same as DEL."),
]};

fn del(cx: &mut Context, keys: Args) -> Outcome {
    cx.reply(cx.store.del(keys)?)
}

fn exists(cx: &mut Context, keys: Args) -> Outcome {
    cx.reply(cx.store.exists(keys)?)
}

fn key_type(cx: &mut Context, mut args: Args) -> Outcome {
    cx.out.status(cx.store.key_type(args.bytes()?)?.map_or("none", KeyType::name));
    Ok(())
}

fn rename(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.rename(args.bytes()?, args.bytes()?)?)
}

fn renamenx(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.renamenx(args.bytes()?, args.bytes()?)?)
}

fn copy(cx: &mut Context, mut args: Args) -> Outcome {
    let [source, destination] = args.fixed()?;
    let (mut database, mut replace) = (None, false);
    while let Some(option) = args.option() {
        match &*option {
            b"replace" => replace = true,
            b"db" => database = Some(parse_database(cx, &mut args)?),
            _ => return Err(Failure::syntax()),
        }
    }
    cx.reply(cx.store.copy(source, destination, database, replace)?)
}

fn move_key(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.move_key(args.bytes()?, parse_database(cx, &mut args)?)?)
}

fn keys(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.keys(args.bytes()?)?)
}

fn randomkey(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.store.randomkey()?)
}

fn scan(cx: &mut Context, mut args: Args) -> Outcome {
    let cursor = scan::parse_cursor(&mut args)?;
    let (mut options, mut type_name) = (Scan::default(), None);
    while !args.is_empty() {
        if args.keyword("type") {
            type_name = Some(args.option().ok_or_else(Failure::syntax)?);
        } else {
            scan::parse_option(&mut args, &mut options)?;
        }
    }
    let named = |name: &[u8]| KeyType::ALL.iter().copied().find(|it| it.name().as_bytes() == name);
    let page = match type_name.as_deref().map(named) {
        // No key has a type that does not exist.
        Some(None) => None,
        only => Some(cx.store.scan(cursor, options, only.flatten())?),
    };
    scan::begin_page(cx.out, page.as_ref().map_or(0, |page| page.cursor));
    cx.reply(page.map(|page| page.items).unwrap_or_default())
}

fn encoding(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.key_type(args.bytes()?)?.map(|key_type| match key_type.name() {
        "string" => "raw",
        "list" => "quicklist",
        "zset" => "skiplist",
        "hash" | "set" => "hashtable",
        other => other,
    }))
}

fn refcount(cx: &mut Context, key: Args) -> Outcome {
    cx.reply(Some(cx.store.exists(key)?).filter(|&count| count > 0))
}

fn freq(cx: &mut Context, key: Args) -> Outcome {
    untracked(cx, key, "An LFU maxmemory policy is not selected, access frequency not tracked.")
}

fn idletime(cx: &mut Context, key: Args) -> Outcome {
    untracked(cx, key, "Keys are never evicted, so idle time is not tracked.")
}

fn untracked(cx: &mut Context, key: Args, message: &'static str) -> Outcome {
    if cx.store.exists(key)? > 0 { Err(Failure::new(message)) } else { cx.reply(None::<i64>) }
}
