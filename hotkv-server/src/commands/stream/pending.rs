//! Acknowledging, releasing, listing and claiming pending entries.

use std::time::SystemTime;

use hotkv_core::stream::{
    ClaimOptions, Claimed, DeliveryTime, Nack, NackOptions, PendingEntry, PendingFilter,
    PendingSummary, StreamId,
};

use super::ids::{counted_ids, parse_id, parse_ids, parse_range, parse_start};
use super::{duration, has_group, millis, require_group};
use crate::commands::prelude::*;

pub(super) fn xack(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    match parse_ids(args) {
        Ok(ids) => cx.reply(cx.store.xack(key, group, ids)?),
        Err(failure) if has_group(cx, key, group)? => Err(failure),
        Err(_) => cx.reply(0_usize),
    }
}

pub(super) fn xnack(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    let parsed = parse_nack(args).and_then(|(options, ids)| Ok((options, parse_ids(ids)?)));
    let (options, ids) = parsed.or_else(|bad| require_group(cx, key, group).and(Err(bad)))?;
    cx.reply(cx.store.xnack(key, group, ids, options)?)
}

fn parse_nack(mut args: Args) -> Outcome<(NackOptions, Args)> {
    const COUNT_ERRORS: [&str; 2] =
        ["numids must be a positive integer", "number of IDs doesn't match numids"];
    let mode =
        args.choice(&[("silent", Nack::Silent), ("fail", Nack::Fail), ("fatal", Nack::Fatal)]);
    let mode = mode.map_err(|_| Failure::new("mode must be SILENT, FAIL, or FATAL"))?;
    let (mut options, mut ids) = (NackOptions::from(mode), None);
    while !args.is_empty() {
        if args.keyword("force") {
            options.force = true;
        } else if args.len() > 1 && args.keyword("ids") {
            ids = Some(counted_ids(&mut args, i32::MAX.into(), COUNT_ERRORS)?);
        } else if args.len() > 1 && args.keyword("retrycount") {
            let negative = |_| Failure::new("Invalid RETRYCOUNT value, must be >= 0");
            options.mode = Nack::Deliveries(args.integer()?.try_into().map_err(negative)?);
        } else {
            return Err(unrecognized("XNACK", args.bytes()?));
        }
    }
    Ok((options, ids.ok_or_else(|| Failure::new("syntax error, expected IDS keyword"))?))
}

fn unrecognized(command: &str, option: &[u8]) -> Failure {
    Failure::new(format!("Unrecognized {command} option '{}'", Failure::excerpt(option)))
}

pub(super) fn xpending(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    match args.len() {
        0 => return cx.reply(cx.store.xpending(key, group)?),
        3..=6 => {}
        _ => return Err(Failure::syntax()),
    }
    let min_idle = if args.keyword("idle") { duration(args.integer()?) } else { None };
    let [start, end] = args.fixed()?;
    let count = args.integer()?.try_into().unwrap_or(0);
    let filter = PendingFilter { consumer: args.next(), min_idle: min_idle.unwrap_or_default() };
    cx.reply(cx.store.xpending_range(key, group, parse_range(start, end)?, count, filter)?)
}

pub(super) fn xclaim(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group, consumer] = args.fixed()?;
    let parsed = parse_claim(args).or_else(|bad| require_group(cx, key, group).and(Err(bad)));
    match parsed? {
        (ids, options, true) => {
            cx.reply(cx.store.xclaim_justid(key, group, consumer, ids, options)?)
        }
        (ids, options, false) => cx.reply(cx.store.xclaim(key, group, consumer, ids, options)?),
    }
}

/// The ids, the options, and whether JUSTID was given.
fn parse_claim(mut args: Args) -> Outcome<(Vec<StreamId>, ClaimOptions, bool)> {
    let min_idle = duration(args.any_integer_or("Invalid min-idle-time argument for XCLAIM")?);
    let ids: Vec<_> = args.clone().map_while(|id| StreamId::parse(id, 0)).collect();
    args.split_off(ids.len());
    let (mut options, mut just_ids) = (ClaimOptions::from(min_idle.unwrap_or_default()), false);
    while let Some(word) = args.next() {
        match &*word.to_ascii_lowercase() {
            b"force" => options.force = true,
            b"justid" => just_ids = true,
            _ if args.is_empty() => return Err(unrecognized("XCLAIM", word)),
            b"idle" => {
                let idle = args.any_integer_or("Invalid IDLE option argument for XCLAIM")?;
                options.delivered = duration(idle).map(DeliveryTime::Ago);
            }
            b"time" => {
                let time = args.any_integer_or("Invalid TIME option argument for XCLAIM")?;
                let time = duration(time).and_then(|time| SystemTime::UNIX_EPOCH.checked_add(time));
                options.delivered = time.map(DeliveryTime::At);
            }
            b"retrycount" => {
                let count = args.any_integer_or("Invalid RETRYCOUNT option argument for XCLAIM")?;
                options.deliveries = count.try_into().ok();
            }
            b"lastid" => options.last_id = Some(parse_id(args.bytes()?)?),
            _ => return Err(unrecognized("XCLAIM", word)),
        }
    }
    Ok((ids, options, just_ids))
}

pub(super) fn xautoclaim(cx: &mut Context, mut args: Args) -> Outcome {
    const MAX_COUNT: i64 = i64::MAX / 16;
    let [key, group, consumer] = args.fixed()?;
    let idle = duration(args.any_integer_or("Invalid min-idle-time argument for XAUTOCLAIM")?);
    let (idle, start) = (idle.unwrap_or_default(), parse_start(args.bytes()?)?);
    let (mut count, mut just_ids) = (100, false);
    while !args.is_empty() {
        if args.len() > 1 && args.keyword("count") {
            count = args.integer_or(1..=MAX_COUNT, "COUNT must be > 0")?;
        } else {
            just_ids = args.choice(&[("justid", true)])?;
        }
    }
    match just_ids {
        true => cx.reply(cx.store.xautoclaim_justid(key, group, consumer, idle, start, count)?),
        false => cx.reply(cx.store.xautoclaim(key, group, consumer, idle, start, count)?),
    }
}

impl<T: Encode> Encode for Claimed<T> {
    fn encode(&self, out: &mut Reply) {
        out.put((self.next.unwrap_or(StreamId::MIN), &self.entries, &self.deleted));
    }
}

impl Encode for PendingSummary {
    fn encode(&self, out: &mut Reply) {
        let consumers = self.consumers.iter().map(|(name, count)| (name, count.to_string()));
        out.array(4);
        out.put(self.count);
        out.put(self.bounds.map(|(lowest, _)| lowest));
        out.put(self.bounds.map(|(_, highest)| highest));
        out.array_or_null(self.bounds.map(|_| consumers.collect::<Vec<_>>()));
    }
}

impl Encode for PendingEntry {
    fn encode(&self, out: &mut Reply) {
        let holder = self.holder.as_ref();
        out.array(4);
        out.put(self.id);
        out.bulk(holder.map_or(b"", |holder| &holder.consumer));
        out.integer(holder.map_or(-1, |holder| millis(holder.idle)));
        out.put(self.deliveries);
    }
}
