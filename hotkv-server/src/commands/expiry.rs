//! Setting and reading the expiry of keys.

use std::time::Duration;

use hotkv_core::{ExpireIf, Expiry, Lifetime};

use super::prelude::*;
use crate::dispatch::parse_integer;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "generic", commands: &[
    Command::new("expire", -3, &[Write], Keys::ONE, |cx, args| expire(cx, args, Unit::EX), "Makes a key expire in some seconds."),
    Command::new("expireat", -3, &[Write], Keys::ONE, |cx, args| expire(cx, args, Unit::EXAT), "Makes a key expire at a Unix time in seconds."),
    Command::new("expiretime", 2, &[ReadOnly], Keys::ONE, |cx, args| report(cx, args, Unit::EXAT), "Returns the Unix time in seconds at which a key expires."),
    Command::new("persist", 2, &[Write], Keys::ONE, persist, "Removes a key's expiry."),
    Command::new("pexpire", -3, &[Write], Keys::ONE, |cx, args| expire(cx, args, Unit::PX), "Makes a key expire in some milliseconds."),
    Command::new("pexpireat", -3, &[Write], Keys::ONE, |cx, args| expire(cx, args, Unit::PXAT), "Makes a key expire at a Unix time in milliseconds."),
    Command::new("pexpiretime", 2, &[ReadOnly], Keys::ONE, |cx, args| report(cx, args, Unit::PXAT), "Returns the Unix time in milliseconds at which a key expires."),
    Command::new("pttl", 2, &[ReadOnly], Keys::ONE, |cx, args| report(cx, args, Unit::PX), "Returns the milliseconds that a key has left."),
    Command::new("ttl", 2, &[ReadOnly], Keys::ONE, |cx, args| report(cx, args, Unit::EX), "Returns the seconds that a key has left."),
]};

/// How a command spells a time. The constants are named after SET's options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Unit {
    millis: u16,
    is_relative: bool,
}

impl Unit {
    pub(super) const EX: Self = Self { millis: 1000, is_relative: true };
    pub(super) const PX: Self = Self { millis: 1, is_relative: true };
    pub(super) const EXAT: Self = Self { millis: 1000, is_relative: false };
    pub(super) const PXAT: Self = Self { millis: 1, is_relative: false };

    /// Reads a time that must be above zero, as SET and its like have it.
    pub(super) fn parse_positive(self, cx: &Context, text: &[u8]) -> Outcome<Expiry> {
        match parse_integer(text)? {
            time @ 1.. => self.expiry(cx, time),
            _ => Err(invalid_time(cx)),
        }
    }

    fn expiry(self, cx: &Context, time: i64) -> Outcome<Expiry> {
        let millis = time.checked_mul(self.millis.into()).ok_or_else(|| invalid_time(cx))?;
        if !self.is_relative {
            return Ok(Expiry::At(millis));
        }
        // The first test spares every sensible time the clock.
        if millis > i64::MAX / 2 && millis.checked_add(cx.store.unix_millis()?).is_none() {
            return Err(invalid_time(cx));
        }
        Ok(Expiry::After(Duration::from_millis(millis.try_into().unwrap_or(0))))
    }

    /// Rounds to the nearest.
    fn count(self, millis: u64) -> u64 {
        (millis + u64::from(self.millis / 2)) / u64::from(self.millis)
    }
}

fn invalid_time(cx: &Context) -> Failure {
    Failure::new(format!("invalid expire time in '{}' command", cx.command.name))
}

fn expire(cx: &mut Context, mut args: Args, unit: Unit) -> Outcome {
    let [key, time] = args.fixed()?;
    let condition = parse_condition(args)?;
    let expiry = unit.expiry(cx, parse_integer(time)?)?;
    cx.reply(cx.store.expire_if(key, expiry, condition)?)
}

fn parse_condition(args: Args) -> Outcome<ExpireIf> {
    const OPTIONS: [&[u8]; 4] = [b"nx", b"xx", b"gt", b"lt"];
    let mut given = [false; OPTIONS.len()];
    for word in args {
        let Some(option) = OPTIONS.iter().position(|it| it.eq_ignore_ascii_case(word)) else {
            return Err(Failure::new(format!("Unsupported option {}", Failure::excerpt(word))));
        };
        given[option] = true;
    }
    match given {
        [false, false, false, false] => Ok(ExpireIf::Always),
        [true, false, false, false] => Ok(ExpireIf::Persistent),
        [false, true, false, false] => Ok(ExpireIf::Expiring),
        [false, _, true, false] => Ok(ExpireIf::Later),
        [false, false, false, true] => Ok(ExpireIf::Sooner),
        [false, true, false, true] => Ok(ExpireIf::ExpiringSooner),
        [true, ..] => {
            Err(Failure::new("NX and XX, GT or LT options at the same time are not compatible"))
        }
        [.., true, true] => {
            Err(Failure::new("GT and LT options at the same time are not compatible"))
        }
    }
}

fn persist(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.persist(args.bytes()?)?)
}

fn report(cx: &mut Context, mut args: Args, unit: Unit) -> Outcome {
    let key = args.bytes()?;
    if unit.is_relative {
        reply_lifetime(cx, cx.store.ttl(key)?, |left| unit.count(left.as_millis() as u64))
    } else {
        reply_lifetime(cx, cx.store.pexpiretime(key)?, |at| unit.count(at.unsigned_abs()))
    }
}

fn reply_lifetime<T>(cx: &mut Context, lifetime: Lifetime<T>, count: impl Fn(T) -> u64) -> Outcome {
    match lifetime {
        Lifetime::Missing => cx.reply(-2_i64),
        Lifetime::Persistent => cx.reply(-1_i64),
        Lifetime::Expires(time) => cx.reply(count(time)),
    }
}
