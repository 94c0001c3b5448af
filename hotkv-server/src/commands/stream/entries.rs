//! Adding, listing, trimming and deleting entries.

use hotkv_core::Error;
use hotkv_core::stream::{
    AddOptions, Deletion, Entry, Fields, IdempotenceLimits, NewId, References, StreamId, Trim,
};

use super::ids::{counted_ids, parse_id, parse_ids, parse_range};
use super::{has_group, has_stream};
use crate::commands::prelude::*;
use crate::dispatch::is_keyword;

const REFERENCES: &[(&str, References)] = &[
    ("keepref", References::Keep),
    ("delref", References::Delete),
    ("acked", References::Respect),
];

pub(super) fn xadd(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let (mut options, mut trimming) = (AddOptions::default(), Trimming::default());
    while let Some(word) = args.next() {
        let is = |option: &str| is_keyword(word, option);
        if word == b"*" {
            break;
        } else if trimming.accept(word, &mut args)? {
        } else if is("nomkstream") {
            options.only_if_exists = true;
        } else if (is("idmp") && args.len() > 1) || (is("idmpauto") && !args.is_empty()) {
            if options.id != NewId::Generated {
                return Err(Failure::new("syntax error, IDMP/IDMPAUTO specified multiple times"));
            }
            options.id = parse_idempotent(is("idmp"), &mut args)?;
        } else {
            let id = parse_new_id(word)?;
            if options.id != NewId::Generated {
                let message =
                    "syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs";
                return Err(Failure::new(message));
            }
            options.id = id;
            break;
        }
    }
    options.trim = trimming.finish()?;
    let fields = args.pairs().filter(|pairs| pairs.len() > 0);
    let fields = fields.ok_or_else(|| Failure::arity(cx.command))?;
    cx.reply(cx.store.xadd_with(key, fields, options)?)
}

fn parse_new_id(text: &[u8]) -> Outcome<NewId<'static>> {
    match text.strip_suffix(b"-*") {
        Some(ms) if !ms.contains(&b'-') => Ok(NewId::InMillisecond(parse_id(ms)?.ms)),
        _ => parse_id(text).map(NewId::Exactly),
    }
}

fn parse_idempotent<'a>(has_token: bool, args: &mut Args<'a>) -> Outcome<NewId<'a>> {
    let option = if has_token { "IDMP" } else { "IDMPAUTO" };
    let mut name = |what| {
        let empty =
            || Failure::new(format!("syntax error, {option} requires a non-empty {what} ID"));
        args.next().filter(|name| !name.is_empty()).ok_or_else(empty)
    };
    let producer = name("producer")?;
    Ok(NewId::Idempotent { producer, token: has_token.then(|| name("idempotent")).transpose()? })
}

/// The options that XADD and XTRIM share.
#[derive(Default)]
struct Trimming {
    trim: Option<Trim>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl Trimming {
    /// Returns whether `word` is one of the options, and takes its arguments if so.
    #[inline]
    fn accept(&mut self, word: &[u8], args: &mut Args) -> Outcome<bool> {
        let is = |option: &str| is_keyword(word, option);
        let natural = |args: &mut Args, message| {
            usize::try_from(args.integer()?).map_err(|_| Failure::new(message))
        };
        let has_argument = !Args::is_empty(args);
        if (is("maxlen") || is("minid")) && has_argument {
            if self.trim.is_some() {
                return Err(Failure::new(
                    "syntax error, MAXLEN and MINID options at the same time are not compatible",
                ));
            }
            if args.len() > 1 {
                self.is_approximate = args.choice(&[("~", true), ("=", false)]).unwrap_or(false);
            }
            self.trim = Some(match is("maxlen") {
                true => Trim::max_len(natural(args, "The MAXLEN argument must be >= 0.")?),
                false => Trim::min_id(parse_id(args.bytes()?)?),
            });
        } else if is("limit") && has_argument {
            self.limit = Some(natural(args, "The LIMIT argument must be >= 0.")?);
        } else if let Some(&(_, references)) = REFERENCES.iter().find(|(name, _)| is(name)) {
            return Ok(self.references.replace(references).is_none());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    #[inline]
    fn finish(&self) -> Outcome<Option<Trim>> {
        let trim = self.trim.map(|trim| trim.references(self.references.unwrap_or_default()));
        match (trim, self.limit) {
            (Some(trim), None) if self.is_approximate => Ok(Some(trim.approximately())),
            (Some(trim), Some(limit)) if self.is_approximate => {
                Ok(Some(trim.approximately_up_to(if limit == 0 { usize::MAX } else { limit })))
            }
            (_, None) => Ok(trim),
            (None, Some(1..)) => Err(Failure::new(
                "syntax error, LIMIT cannot be used without specifying a trimming strategy",
            )),
            _ => {
                Err(Failure::new("syntax error, LIMIT cannot be used without the special ~ option"))
            }
        }
    }
}

pub(super) fn xtrim(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, mut trimming) = (args.bytes()?, Trimming::default());
    while let Some(word) = args.next() {
        if !trimming.accept(word, &mut args)? {
            return Err(Failure::syntax());
        }
    }
    let lacks_strategy = trimming.trim.is_none() && trimming.limit.is_none_or(|limit| limit == 0);
    let trim = if lacks_strategy { None } else { trimming.finish()? };
    let missing = || Failure::new("syntax error, XTRIM must be called with a trimming strategy");
    cx.reply(cx.store.xtrim(key, trim.ok_or_else(missing)?)?)
}

pub(super) fn xlen(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.xlen(args.bytes()?)?)
}

pub(super) fn xrange(cx: &mut Context, args: Args) -> Outcome {
    list(cx, args, false)
}

pub(super) fn xrevrange(cx: &mut Context, args: Args) -> Outcome {
    list(cx, args, true)
}

fn list(cx: &mut Context, mut args: Args, is_reversed: bool) -> Outcome {
    let [key, from, to] = args.fixed()?;
    let ids = if is_reversed { parse_range(to, from)? } else { parse_range(from, to)? };
    let mut count = None;
    while args.len() > 1 && args.keyword("count") {
        count = Some(usize::try_from(args.integer()?).unwrap_or(0));
    }
    args.finish()?;
    if count == Some(0) && has_stream(cx, key)? {
        cx.out.null_array();
        return Ok(());
    }
    let store = &cx.store;
    cx.reply(if is_reversed {
        store.xrevrange(key, ids, count)?
    } else {
        store.xrange(key, ids, count)?
    })
}

pub(super) fn xdel(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    match parse_ids(args) {
        Ok(ids) => cx.reply(cx.store.xdel(key, ids)?),
        Err(failure) if has_stream(cx, key)? => Err(failure),
        Err(_) => cx.reply(0_usize),
    }
}

pub(super) fn xdelex(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let (references, ids) =
        parse_deletion(args).or_else(|bad| has_stream(cx, key).and(Err(bad)))?;
    match parse_ids(ids.clone()) {
        Ok(ids) => cx.reply(cx.store.xdelex(key, ids, references)?),
        Err(failure) if has_stream(cx, key)? => Err(failure),
        Err(_) => cx.reply(vec![Deletion::NotFound; ids.len()]),
    }
}

pub(super) fn xackdel(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, group] = args.fixed()?;
    let (references, ids) =
        parse_deletion(args).or_else(|bad| has_stream(cx, key).and(Err(bad)))?;
    match parse_ids(ids.clone()) {
        Ok(ids) => cx.reply(cx.store.xackdel(key, group, ids, references)?),
        Err(failure) if has_group(cx, key, group)? => Err(failure),
        Err(_) => cx.reply(vec![Deletion::NotFound; ids.len()]),
    }
}

/// Reads `[KEEPREF | DELREF | ACKED]` and `IDS numids id [id ...]`, in either order.
fn parse_deletion(mut args: Args) -> Outcome<(References, Args)> {
    const COUNT_ERRORS: [&str; 2] = [
        "Number of IDs must be a positive integer",
        "The `numids` parameter must match the number of arguments",
    ];
    let (mut references, mut ids) = (None, None);
    while !args.is_empty() {
        if args.len() > 1 && args.keyword("ids") {
            ids = Some(counted_ids(&mut args, i64::MAX, COUNT_ERRORS)?);
        } else if references.replace(args.choice(REFERENCES)?).is_some() {
            return Err(Failure::syntax());
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or_else(|| Failure::new("IDS option is required"))?))
}

pub(super) fn xsetid(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, last_id) = (args.bytes()?, parse_id(args.bytes()?)?);
    let (mut entries_added, mut max_deleted_id) = (None, None::<StreamId>);
    // An id that is too great is refused by the engine, and must be before any later option is.
    while !args.is_empty() && max_deleted_id <= Some(last_id) {
        if args.len() > 1 && args.keyword("entriesadded") {
            let count = u64::try_from(args.integer()?);
            entries_added =
                Some(count.map_err(|_| Failure::new("entries_added must be positive"))?);
        } else if args.len() > 1 && args.keyword("maxdeletedid") {
            max_deleted_id = Some(parse_id(args.bytes()?)?);
        } else {
            return Err(Failure::syntax());
        }
    }
    cx.reply(cx.store.xsetid(key, last_id, entries_added, max_deleted_id)?)
}

pub(super) fn xcfgset(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    match parse_limits(args) {
        Ok(limits) => cx.reply(cx.store.xcfgset(key, limits)?),
        Err(failure) if has_stream(cx, key)? => Err(failure),
        Err(_) => Err(Error::NoSuchKey.into()),
    }
}

fn parse_limits(mut args: Args) -> Outcome<IdempotenceLimits> {
    if args.is_empty() {
        return Err(Failure::new("At least one parameter must be specified"));
    }
    let mut limits = IdempotenceLimits::default();
    while args.len() > 1 {
        let (name, limit) =
            match args.choice(&[("idmp-duration", true), ("idmp-maxsize", false)])? {
                true => ("IDMP-DURATION", &mut limits.seconds),
                false => ("IDMP-MAXSIZE", &mut limits.tokens_per_producer),
            };
        if limit.is_some() {
            return Err(Failure::new(format!("{name} specified multiple times")));
        }
        *limit = Some(args.integer()?.try_into().unwrap_or(u32::MAX));
        limits.validate()?;
    }
    args.finish().map(|()| limits)
}

impl Encode for Deletion {
    fn encode(&self, out: &mut Reply) {
        out.integer(match self {
            Self::NotFound => -1,
            Self::Deleted => 1,
            Self::StillNeeded => 2,
        });
    }
}

impl Encode for Entry {
    fn encode(&self, out: &mut Reply) {
        out.put((self.id, &self.fields));
    }
}

/// The fields of a deleted entry are a null.
impl Encode for Fields {
    fn encode(&self, out: &mut Reply) {
        if self.is_empty() {
            return out.null_array();
        }
        out.array(2 * self.len());
        for (name, value) in self.iter() {
            out.bulk(name);
            out.bulk_or_share(value, || self.share(value));
        }
    }
}
