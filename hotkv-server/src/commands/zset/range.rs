//! The commands on a range of a sorted set.

use std::ops::Bound;

use hotkv_core::ZRange;
use hotkv_core::number::parse_f64_lenient;

use super::reply_members;
use crate::commands::prelude::*;
use crate::dispatch::parse_integer;

/// What the ends of a range are.
#[derive(Clone, Copy, PartialEq)]
enum By {
    Rank,
    Score,
    Lex,
}

impl By {
    fn parse(self, [min, max]: [&[u8]; 2]) -> Outcome<ZRange<'_>> {
        match self {
            Self::Rank => Ok(ZRange::ranks(parse_integer(min)?, parse_integer(max)?)),
            Self::Score => Ok(ZRange::scores((score_bound(min)?, score_bound(max)?))),
            Self::Lex => {
                let range = ZRange::members::<[u8]>((lex_bound(min)?, lex_bound(max)?));
                let is_inverted = min == b"+" || max == b"-";
                Ok(if is_inverted { ZRange::ranks(1, 0) } else { range })
            }
        }
    }
}

fn score_bound(text: &[u8]) -> Outcome<Bound<f64>> {
    let bound = match text {
        [b'(', score @ ..] => parse_f64_lenient(score).map(Bound::Excluded),
        score => parse_f64_lenient(score).map(Bound::Included),
    };
    bound.ok_or_else(|| Failure::new("min or max is not a float"))
}

fn lex_bound(text: &[u8]) -> Outcome<Bound<&[u8]>> {
    match text {
        b"-" | b"+" => Ok(Bound::Unbounded),
        [b'(', member @ ..] => Ok(Bound::Excluded(member)),
        [b'[', member @ ..] => Ok(Bound::Included(member)),
        _ => Err(Failure::new("min or max not valid string range item")),
    }
}

/// The options of ZRANGE. Its older forms start with some of them decided, and refuse those.
#[derive(Default)]
struct Options {
    by: Option<By>,
    reversed: Option<bool>,
    with_scores: bool,
    stores: bool,
}

impl Options {
    fn decided(by: By, reversed: bool) -> Self {
        Self { by: Some(by), reversed: Some(reversed), ..Self::default() }
    }

    /// Reads the two ends, and the options after them.
    fn parse<'a>(&mut self, mut args: Args<'a>) -> Outcome<ZRange<'a>> {
        let [first, last] = args.fixed()?;
        let (mut offset, mut count) = (0, -1);
        while let Some(option) = args.option() {
            match &*option {
                b"withscores" if !self.stores => self.with_scores = true,
                b"limit" if args.len() >= 2 => (offset, count) = (args.integer()?, args.integer()?),
                b"rev" if self.reversed.is_none() => self.reversed = Some(true),
                b"byscore" if self.by.is_none() => self.by = Some(By::Score),
                b"bylex" if self.by.is_none() => self.by = Some(By::Lex),
                _ => return Err(Failure::syntax()),
            }
        }
        let reversed = self.reversed == Some(true);
        let range = match self.by.unwrap_or(By::Rank) {
            By::Rank if count != -1 => Err(Failure::new(
                "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            )),
            By::Lex if self.with_scores => Err(Failure::new(
                "syntax error, WITHSCORES not supported in combination with BYLEX",
            )),
            By::Rank => By::Rank.parse([first, last]),
            by => {
                // A negative offset passes over everything, and a negative count keeps everything.
                let [offset, count] = [offset, count].map(|n| n.try_into().unwrap_or(usize::MAX));
                let ends = if reversed { [last, first] } else { [first, last] };
                by.parse(ends).map(|range| range.limit(offset, count))
            }
        }?;
        Ok(if reversed { range.rev() } else { range })
    }
}

fn read(cx: &mut Context, mut args: Args, mut options: Options) -> Outcome {
    let members = cx.store.zrange(args.bytes()?, options.parse(args)?)?;
    reply_members(cx, &members, options.with_scores)
}

fn count(cx: &mut Context, mut args: Args, by: By) -> Outcome {
    cx.reply(cx.store.zcount(args.bytes()?, by.parse(args.fixed()?)?)?)
}

fn remove(cx: &mut Context, mut args: Args, by: By) -> Outcome {
    cx.reply(cx.store.zremrange(args.bytes()?, by.parse(args.fixed()?)?)?)
}

pub(super) fn zrangestore(cx: &mut Context, mut args: Args) -> Outcome {
    let [destination, source] = args.fixed()?;
    let range = Options { stores: true, ..Options::default() }.parse(args)?;
    cx.reply(cx.store.zrangestore(destination, source, range)?)
}

pub(super) fn zrange(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::default())
}

pub(super) fn zrevrange(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::decided(By::Rank, true))
}

pub(super) fn zrangebyscore(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::decided(By::Score, false))
}

pub(super) fn zrevrangebyscore(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::decided(By::Score, true))
}

pub(super) fn zrangebylex(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::decided(By::Lex, false))
}

pub(super) fn zrevrangebylex(cx: &mut Context, args: Args) -> Outcome {
    read(cx, args, Options::decided(By::Lex, true))
}

pub(super) fn zcount(cx: &mut Context, args: Args) -> Outcome {
    count(cx, args, By::Score)
}

pub(super) fn zlexcount(cx: &mut Context, args: Args) -> Outcome {
    count(cx, args, By::Lex)
}

pub(super) fn zremrangebyrank(cx: &mut Context, args: Args) -> Outcome {
    remove(cx, args, By::Rank)
}

pub(super) fn zremrangebyscore(cx: &mut Context, args: Args) -> Outcome {
    remove(cx, args, By::Score)
}

pub(super) fn zremrangebylex(cx: &mut Context, args: Args) -> Outcome {
    remove(cx, args, By::Lex)
}
