//! XGROUP.

use hotkv_core::Error;
use hotkv_core::stream::{GroupOptions, GroupStart, StreamId};

use super::has_stream;
use super::ids::{parse_id, parse_limit};
use crate::commands::prelude::*;

pub(super) fn create(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group, start] = args.fixed()?;
    let options = parse_options(cx, args.clone(), true)?;
    match parse_start(cx, start, args.len() <= 3, parse_id) {
        Ok(start) => cx.reply(cx.store.xgroup_create_with(key, group, start, options)?),
        Err(failure) if has_stream(cx, key)? || options.create_stream => Err(failure),
        Err(_) => Err(Error::NoSuchStream.into()),
    }
}

pub(super) fn setid(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group, start] = args.fixed()?;
    let options = parse_options(cx, args.clone(), false)?;
    match parse_start(cx, start, args.len() <= 2, |id| parse_limit(id, 0)) {
        Ok(start) => cx.reply(cx.store.xgroup_setid(key, group, start, options.entries_read)?),
        Err(failure) if has_stream(cx, key)? => {
            cx.store.xinfo_consumers(key, group)?;
            Err(failure)
        }
        Err(_) => Err(Error::NoSuchStream.into()),
    }
}

fn parse_options(cx: &Context, mut args: Args, may_create: bool) -> Outcome<GroupOptions> {
    let mut options = GroupOptions::default();
    while !args.is_empty() {
        if may_create && args.keyword("mkstream") {
            options.create_stream = true;
        } else if args.len() > 1 && args.keyword("entriesread") {
            options.entries_read = match args.integer()? {
                ..-1 => return Err(Failure::new("value for ENTRIESREAD must be positive or -1")),
                count => count.try_into().ok(),
            };
        } else {
            return Err(Failure::bad_subcommand(cx.command));
        }
    }
    Ok(options)
}

/// Redis notices that there are too many options only at this point.
fn parse_start(
    cx: &Context,
    text: &[u8],
    options_fit: bool,
    parse_id: fn(&[u8]) -> Outcome<StreamId>,
) -> Outcome<GroupStart> {
    match text {
        _ if !options_fit => Err(Failure::bad_subcommand(cx.command)),
        b"$" => Ok(GroupStart::End),
        _ => parse_id(text).map(GroupStart::After),
    }
}

pub(super) fn destroy(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    cx.reply(cx.store.xgroup_destroy(key, group)?)
}

pub(super) fn createconsumer(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group, consumer] = args.fixed()?;
    cx.reply(cx.store.xgroup_createconsumer(key, group, consumer)?)
}

pub(super) fn delconsumer(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group, consumer] = args.fixed()?;
    cx.reply(cx.store.xgroup_delconsumer(key, group, consumer)?)
}
