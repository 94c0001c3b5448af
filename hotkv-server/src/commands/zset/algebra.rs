//! The commands that combine sorted sets.

use hotkv_core::number::parse_f64;
use hotkv_core::{Aggregate, Weighting};

use super::reply_members;
use crate::commands::prelude::*;

const AGGREGATES: &[(&str, Aggregate)] =
    &[("sum", Aggregate::Sum), ("min", Aggregate::Min), ("max", Aggregate::Max)];

/// A group of options that only some of the commands take.
#[derive(PartialEq)]
enum Takes {
    Weighting,
    WithScores,
    Limit,
}

/// `numkeys key [key ...]` and the options after them.
#[derive(Default)]
struct Request<'a> {
    keys: Args<'a>,
    weights: Vec<f64>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
}

impl<'a> Request<'a> {
    fn parse(cx: &Context, mut args: Args<'a>, takes: &[Takes]) -> Outcome<Self> {
        let count = usize::try_from(args.integer()?).ok().filter(|&count| count > 0);
        let count = count.ok_or_else(|| {
            let name = cx.command.name;
            Failure::new(format!("at least 1 input key is needed for '{name}' command"))
        })?;
        let keys = args.split_off(count).ok_or_else(Failure::syntax)?;
        let mut request = Self { keys, ..Self::default() };
        if let Err(bad_option) = request.parse_options(args, takes) {
            // Redis checks the types of the keys first.
            cx.store.zintercard(request.keys, Some(0))?;
            return Err(bad_option);
        }
        Ok(request)
    }

    fn parse_options(&mut self, mut args: Args, takes: &[Takes]) -> Outcome {
        while let Some(option) = args.option() {
            match &*option {
                b"weights" if takes.contains(&Takes::Weighting) => {
                    let weights = args.split_off(self.keys.len()).ok_or_else(Failure::syntax)?;
                    let weights = weights.map(parse_f64).collect::<Option<_>>();
                    self.weights =
                        weights.ok_or_else(|| Failure::new("weight value is not a float"))?;
                }
                b"aggregate" if takes.contains(&Takes::Weighting) => {
                    self.aggregate = args.choice(AGGREGATES)?;
                }
                b"withscores" if takes.contains(&Takes::WithScores) => self.with_scores = true,
                b"limit" if takes.contains(&Takes::Limit) => {
                    self.limit = args.integer_or(0..=i64::MAX, "LIMIT can't be negative")?;
                }
                _ => return Err(Failure::syntax()),
            }
        }
        Ok(())
    }

    fn weighting(&self) -> Weighting<'_> {
        Weighting { weights: &self.weights, aggregate: self.aggregate }
    }
}

pub(super) fn zunion(cx: &mut Context, args: Args) -> Outcome {
    let request = Request::parse(cx, args, &[Takes::Weighting, Takes::WithScores])?;
    let members = cx.store.zunion(request.keys.clone(), request.weighting())?;
    reply_members(cx, &members, request.with_scores)
}

pub(super) fn zinter(cx: &mut Context, args: Args) -> Outcome {
    let request = Request::parse(cx, args, &[Takes::Weighting, Takes::WithScores])?;
    let members = cx.store.zinter(request.keys.clone(), request.weighting())?;
    reply_members(cx, &members, request.with_scores)
}

pub(super) fn zdiff(cx: &mut Context, args: Args) -> Outcome {
    let request = Request::parse(cx, args, &[Takes::WithScores])?;
    reply_members(cx, &cx.store.zdiff(request.keys)?, request.with_scores)
}

pub(super) fn zunionstore(cx: &mut Context, mut args: Args) -> Outcome {
    let (destination, request) = (args.bytes()?, Request::parse(cx, args, &[Takes::Weighting])?);
    cx.reply(cx.store.zunionstore(destination, request.keys.clone(), request.weighting())?)
}

pub(super) fn zinterstore(cx: &mut Context, mut args: Args) -> Outcome {
    let (destination, request) = (args.bytes()?, Request::parse(cx, args, &[Takes::Weighting])?);
    cx.reply(cx.store.zinterstore(destination, request.keys.clone(), request.weighting())?)
}

pub(super) fn zdiffstore(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(cx.store.zdiffstore(args.bytes()?, Request::parse(cx, args, &[])?.keys)?)
}

pub(super) fn zintercard(cx: &mut Context, args: Args) -> Outcome {
    let Request { keys, limit, .. } = Request::parse(cx, args, &[Takes::Limit])?;
    cx.reply(cx.store.zintercard(keys, (limit > 0).then_some(limit))?)
}
