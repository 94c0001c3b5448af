//! Strings and counters.

use hotkv_core::number::LongDouble;
use hotkv_core::{Error, Lcs, SetExpiry, SetIf, SetOptions};

use super::expiry::Unit;
use super::prelude::*;

const EVERY_OTHER: Keys = Keys::range(1, -1, 2);

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "string", commands: &[
    Command::new("append", 3, &[Write, DenyOom], Keys::ONE, append, "Adds to the end of a string."),
    Command::new("decr", 2, &[Write, DenyOom], Keys::ONE, decr, "Subtracts one from an integer."),
    Command::new("decrby", 3, &[Write, DenyOom], Keys::ONE, decrby, "Subtracts from an integer."),
    Command::new("get", 2, &[ReadOnly], Keys::ONE, get, "Returns a string."),
    Command::new("getdel", 2, &[Write], Keys::ONE, getdel, "Returns a string and deletes it."),
    Command::new("getex", -2, &[Write], Keys::ONE, getex, "Returns a string and changes its expiry."),
    Command::new("getrange", 4, &[ReadOnly], Keys::ONE, getrange, "Returns part of a string."),
    Command::new("getset", 3, &[Write, DenyOom], Keys::ONE, getset, "Sets a string and returns its old value."),
    Command::new("incr", 2, &[Write, DenyOom], Keys::ONE, incr, "Adds one to an integer."),
    Command::new("incrby", 3, &[Write, DenyOom], Keys::ONE, incrby, "Adds to an integer."),
    Command::new("incrbyfloat", 3, &[Write, DenyOom], Keys::ONE, incrbyfloat, "Adds to a number."),
    Command::new("lcs", -3, &[ReadOnly], Keys::TWO, lcs, "Finds a longest common subsequence of two strings."),
    Command::new("mget", -2, &[ReadOnly], Keys::ALL, mget, "Returns several strings."),
    Command::new("mset", -3, &[Write, DenyOom], EVERY_OTHER, mset, "Sets several strings."),
    Command::new("msetnx", -3, &[Write, DenyOom], EVERY_OTHER, msetnx, "Sets several strings if none of the keys exists."),
    Command::new("psetex", 4, &[Write, DenyOom], Keys::ONE, |cx, args| setex(cx, args, Unit::PX), "Sets a string that expires in some milliseconds."),
    Command::new("set", -3, &[Write, DenyOom], Keys::ONE, set, "Sets a string, with an optional condition and expiry."),
    Command::new("setex", 4, &[Write, DenyOom], Keys::ONE, |cx, args| setex(cx, args, Unit::EX), "Sets a string that expires in some seconds."),
    Command::new("setnx", 3, &[Write, DenyOom], Keys::ONE, setnx, "Sets a string if the key does not exist."),
    Command::new("setrange", 4, &[Write, DenyOom], Keys::ONE, setrange, "Overwrites part of a string."),
    Command::new("strlen", 2, &[ReadOnly], Keys::ONE, strlen, "Returns the length of a string."),
    Command::new("substr", 4, &[ReadOnly], Keys::ONE, getrange, "The old name of GETRANGE."),
]};

/// The expiry option of SET or GETEX. It may be repeated, and then the last time counts.
#[derive(Clone, Copy)]
enum ExpiryOption<'a> {
    Absent,
    /// KEEPTTL or PERSIST.
    Flag,
    Time(Unit, &'a [u8]),
}

impl<'a> ExpiryOption<'a> {
    /// Takes `option`, which must be `flag` or a unit, and not at odds with an earlier one.
    fn update(&mut self, option: &[u8], flag: &[u8], args: &mut Args<'a>) -> Outcome {
        let new = match option {
            b"ex" => Self::Time(Unit::EX, args.bytes()?),
            b"px" => Self::Time(Unit::PX, args.bytes()?),
            b"exat" => Self::Time(Unit::EXAT, args.bytes()?),
            b"pxat" => Self::Time(Unit::PXAT, args.bytes()?),
            _ if option == flag => Self::Flag,
            _ => return Err(Failure::syntax()),
        };
        match (std::mem::replace(self, new), new) {
            (Self::Absent, _) | (Self::Flag, Self::Flag) => Ok(()),
            (Self::Time(old, _), Self::Time(new, _)) if old == new => Ok(()),
            _ => Err(Failure::syntax()),
        }
    }
}

fn get(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.get(args.bytes()?)?)
}

fn getdel(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.getdel(args.bytes()?)?)
}

fn getex(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let mut expiry = ExpiryOption::Absent;
    while let Some(option) = args.option() {
        expiry.update(&option, b"persist", &mut args)?;
    }
    cx.reply(match expiry {
        ExpiryOption::Absent => cx.store.get(key)?,
        ExpiryOption::Flag => cx.store.getex(key, None)?,
        ExpiryOption::Time(unit, time) => {
            let expiry = parsed_if_present(cx, key, unit.parse_positive(cx, time))?;
            expiry.map_or(Ok(None), |expiry| cx.store.getex(key, Some(expiry)))?
        }
    })
}

/// For arguments that Redis reads only after it has found a string: a key of another type is the
/// greater error, and a missing key gives `None` in place of an error.
pub(super) fn parsed_if_present<T>(
    cx: &Context,
    key: &[u8],
    parsed: Outcome<T>,
) -> Outcome<Option<T>> {
    match parsed {
        Err(_) if cx.store.get(key)?.is_none() => Ok(None),
        parsed => parsed.map(Some),
    }
}

fn mget(cx: &mut Context, keys: Args) -> Outcome {
    cx.reply(cx.store.mget(keys)?)
}

fn set(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, value] = args.fixed()?;
    let (mut condition, mut expiry, mut wants_old) = (SetIf::Always, ExpiryOption::Absent, false);
    while let Some(option) = args.option() {
        match &*option {
            b"nx" if condition != SetIf::Present => condition = SetIf::Missing,
            b"xx" if condition != SetIf::Missing => condition = SetIf::Present,
            b"get" => wants_old = true,
            other => expiry.update(other, b"keepttl", &mut args)?,
        }
    }
    let expiry = match expiry {
        ExpiryOption::Absent => SetExpiry::Clear,
        ExpiryOption::Flag => SetExpiry::Keep,
        ExpiryOption::Time(unit, time) => SetExpiry::New(unit.parse_positive(cx, time)?),
    };
    let options = SetOptions { condition, expiry };
    if wants_old {
        cx.reply(cx.store.getset_with(key, value, options)?)
    } else {
        cx.reply(cx.store.set_with(key, value, options)?.then_some(()))
    }
}

fn setex(cx: &mut Context, mut args: Args, unit: Unit) -> Outcome {
    let [key, time, value] = args.fixed()?;
    cx.reply(cx.store.setex(key, unit.parse_positive(cx, time)?, value)?)
}

fn setnx(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.setnx(args.bytes()?, args.bytes()?)?)
}

fn getset(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.getset(args.bytes()?, args.bytes()?)?)
}

fn mset(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(cx.store.mset(args.pairs().ok_or_else(|| Failure::arity(cx.command))?)?)
}

fn msetnx(cx: &mut Context, args: Args) -> Outcome {
    cx.reply(cx.store.msetnx(args.pairs().ok_or_else(|| Failure::arity(cx.command))?)?)
}

fn strlen(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.strlen(args.bytes()?)?)
}

fn getrange(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.getrange(args.bytes()?, args.integer()?, args.integer()?)?)
}

fn append(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, value] = args.fixed()?;
    if !fits(cx, cx.store.strlen(key)?, value) {
        return Err(Error::StringTooLong.into());
    }
    cx.reply(cx.store.append(key, value)?)
}

fn setrange(cx: &mut Context, mut args: Args) -> Outcome {
    let (key, offset, value) = (args.bytes()?, args.integer()?, args.bytes()?);
    let offset = usize::try_from(offset).map_err(|_| Failure::new("offset is out of range"))?;
    if !fits(cx, offset, value) {
        return Err(wrong_type_or(cx, key, Error::StringTooLong));
    }
    cx.reply(cx.store.setrange(key, offset, value)?)
}

/// The engine has a fixed limit, and the server's may be lower.
fn fits(cx: &Context, offset: usize, value: &[u8]) -> bool {
    value.is_empty() || offset.saturating_add(value.len()) <= cx.session.config.proto_max_bulk_len
}

/// For an error that Redis reports only if the key is not of another type.
fn wrong_type_or(cx: &Context, key: &[u8], error: Error) -> Failure {
    cx.store.strlen(key).err().unwrap_or(error).into()
}

fn incr(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.incr(args.bytes()?)?)
}

fn decr(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.decr(args.bytes()?)?)
}

fn incrby(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.incrby(args.bytes()?, args.integer()?)?)
}

fn decrby(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.decrby(args.bytes()?, args.integer()?)?)
}

fn incrbyfloat(cx: &mut Context, mut args: Args) -> Outcome {
    let [key, step] = args.fixed()?;
    let step = LongDouble::parse(step).ok_or_else(|| wrong_type_or(cx, key, Error::NotAFloat))?;
    cx.reply(cx.store.incrbyfloat_exact(key, step)?.to_string())
}

/// What LCS is asked to report.
#[derive(Default)]
struct LcsOptions {
    only_length: bool,
    positions: bool,
    with_match_length: bool,
    min_match_length: usize,
}

fn lcs(cx: &mut Context, mut args: Args) -> Outcome {
    let found = match cx.store.lcs(args.bytes()?, args.bytes()?) {
        Err(Error::LcsTooLarge) => None,
        found => Some(found?),
    };
    let options = parse_lcs_options(args)?;
    let Lcs { common, mut matches } = found.ok_or(Error::LcsTooLarge)?;
    if options.only_length {
        return cx.reply(common.len());
    }
    if !options.positions {
        return cx.reply(common.as_slice());
    }
    matches.retain(|(run, _)| run.len() >= options.min_match_length);
    cx.out.map(2);
    cx.out.put("matches");
    cx.out.array(matches.len());
    for (first, second) in matches {
        let [first_ends, second_ends] = [&first, &second].map(|run| (run.start, run.end - 1));
        match options.with_match_length {
            true => cx.out.put((first_ends, second_ends, first.len())),
            false => cx.out.put((first_ends, second_ends)),
        }
    }
    cx.out.field("len", common.len());
    Ok(())
}

fn parse_lcs_options(mut args: Args) -> Outcome<LcsOptions> {
    let mut options = LcsOptions::default();
    while let Some(option) = args.option() {
        match &*option {
            b"len" => options.only_length = true,
            b"idx" => options.positions = true,
            b"withmatchlen" => options.with_match_length = true,
            b"minmatchlen" => options.min_match_length = args.integer()?.try_into().unwrap_or(0),
            _ => return Err(Failure::syntax()),
        }
    }
    if options.only_length && options.positions {
        return Err(Failure::new("If you want both the length and indexes, please just use IDX."));
    }
    Ok(options)
}
