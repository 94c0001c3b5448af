//! XREAD and XREADGROUP.

use hotkv_core::Timeout;
use hotkv_core::stream::{Batch, GroupEntry, GroupRead, GroupReadOptions, ReadFrom, StreamId};

use super::ids::parse_id;
use super::{duration, has_group, millis};
use crate::commands::prelude::*;
use crate::dispatch::{is_keyword, parse_milliseconds};

/// The arguments that the two commands share.
struct Read<'a> {
    /// The group and the consumer.
    reader: Option<[&'a [u8]; 2]>,
    options: GroupReadOptions,
    timeout: Timeout,
    keys: Args<'a>,
    ids: Args<'a>,
}

pub(super) fn xread(cx: &mut Context, args: Args) -> Outcome {
    let read = Read::parse(args, false)?;
    let streams = read.streams(cx, |id| match id {
        b"$" => Ok(ReadFrom::End),
        b"+" => Ok(ReadFrom::LastEntry),
        b">" => Err(Failure::new(
            "The > ID can be specified only when calling XREADGROUP using the GROUP <group> \
             <consumer> option.",
        )),
        _ => parse_id(id).map(ReadFrom::After),
    })?;
    cx.wait(cx.store.xread(streams, read.options.count, read.timeout), write_batches)
}

pub(super) fn xreadgroup(cx: &mut Context, args: Args) -> Outcome {
    let read = Read::parse(args, true)?;
    let [group, consumer] =
        read.reader.ok_or_else(|| Failure::new("Missing GROUP option for XREADGROUP"))?;
    let streams = read.streams(cx, |id| match id {
        b">" => Ok(GroupRead::New),
        b"$" => Err(Failure::new(
            "The $ ID is meaningless in the context of XREADGROUP: you want to read the history of \
             this consumer by specifying a proper ID, or use the > ID to get new messages. The $ \
             ID would just return an empty result set.",
        )),
        // Redis represents `>` by the greatest id, so that id has the same meaning.
        _ => Ok(match parse_id(id)? {
            StreamId::MAX => GroupRead::New,
            id => GroupRead::PendingAfter(id),
        }),
    })?;
    let wait = cx.store.xreadgroup_with(group, consumer, streams, read.options, read.timeout);
    cx.wait(wait, write_batches)
}

impl<'a> Read<'a> {
    #[inline(always)]
    fn parse(mut args: Args<'a>, has_group: bool) -> Outcome<Self> {
        let (mut reader, mut options, mut timeout) =
            (None, GroupReadOptions::default(), Timeout::Now);
        let only_for_groups = |option| {
            let supported = "option is only supported by XREADGROUP. You called XREAD instead.";
            if has_group { Ok(()) } else { Err(Failure::new(format!("The {option} {supported}"))) }
        };
        loop {
            let word = args.bytes()?;
            let is = |option: &str, arguments| is_keyword(word, option) && args.len() >= arguments;
            if is("streams", 1) {
                break;
            } else if is("group", 2) {
                only_for_groups("GROUP")?;
                reader = Some(args.fixed()?);
            } else if is("count", 1) {
                options.count = args.integer()?.try_into().ok().filter(|&count| count > 0);
            } else if is("block", 1) {
                timeout = parse_milliseconds(args.bytes()?)?.into();
            } else if is("noack", 0) {
                only_for_groups("NOACK")?;
                options.no_ack = true;
            } else if is("claim", 1) && has_group {
                let idle =
                    args.any_integer_or("min-idle-time is not an integer or out of range")?;
                let negative = || Failure::new("min-idle-time must be a positive integer");
                options.claim = Some(duration(idle).ok_or_else(negative)?);
            } else {
                return Err(Failure::syntax());
            }
        }
        let keys = args.split_off(args.len() / 2).filter(|keys| keys.len() == args.len());
        let keys = keys.ok_or_else(|| {
            let (name, id) = if has_group { ("xreadgroup", '>') } else { ("xread", '$') };
            Failure::new(format!(
                "Unbalanced '{name}' list of streams: for each stream key an ID or '{id}' must be \
                 specified."
            ))
        })?;
        Ok(Self { reader, options, timeout, keys, ids: args })
    }

    /// Each key with its place. All the ids are checked first.
    #[inline(always)]
    fn streams<P, F: Fn(&[u8]) -> Outcome<P>>(
        &self,
        cx: &Context,
        parse: F,
    ) -> Outcome<impl Iterator<Item = (&'a [u8], P)> + use<'a, P, F>> {
        for (index, id) in self.ids.clone().enumerate() {
            if let Err(failure) = parse(id) {
                return self.check_keys(cx, index + 1).and(Err(failure));
            }
        }
        Ok(self.keys.clone().zip(self.ids.clone().map_while(move |id| parse(id).ok())))
    }

    /// Fails as the read would on one of the first `count` keys.
    #[cold]
    fn check_keys(&self, cx: &Context, count: usize) -> Outcome {
        for key in self.keys.clone().take(count) {
            cx.store.xlen(key)?;
            if let Some([group, _]) = self.reader
                && !has_group(cx, key, group)?
            {
                let (key, group) = (Failure::excerpt(key), Failure::excerpt(group));
                let message = format!(
                    "No such key '{key}' or consumer group '{group}' in XREADGROUP with GROUP option"
                );
                return Err(Failure::coded("NOGROUP", message));
            }
        }
        Ok(())
    }
}

/// The positions of the keys in a whole request.
pub(super) fn find_keys(request: Args) -> Option<Vec<usize>> {
    let mut args = request.clone();
    let has_group = args.next()?.len() == "xreadgroup".len();
    let count = Read::parse(args, has_group).ok()?.keys.len();
    Some((request.len() - 2 * count..request.len() - count).collect())
}

fn write_batches<E: Encode>(out: &mut Reply, batches: Option<Vec<Batch<E>>>) {
    let Some(batches) = batches else { return out.null_array() };
    if out.is_resp3() {
        out.map(batches.len());
    } else {
        out.array(batches.len());
    }
    for Batch { key, entries } in &batches {
        if !out.is_resp3() {
            out.array(2);
        }
        out.put(key);
        out.put(entries);
    }
}

impl Encode for GroupEntry {
    fn encode(&self, out: &mut Reply) {
        out.array(if self.prior.is_some() { 4 } else { 2 });
        out.put(self.id);
        out.put(&self.fields);
        if let Some(prior) = self.prior {
            out.put(millis(prior.idle));
            out.put(prior.deliveries);
        }
    }
}
