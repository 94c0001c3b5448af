//! SORT and SORT_RO.

use hotkv_core::Sort;

use super::prelude::*;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "generic", commands: &[
    Command::new("sort", -2, &[Write, DenyOom], Keys::ONE.and_found_by(find_destination), sort, "Sorts the elements of a list, set or sorted set, and can store the result."),
    Command::new("sort_ro", -2, &[ReadOnly], Keys::ONE, sort, "SORT without STORE."),
]};

fn sort(cx: &mut Context, mut args: Args) -> Outcome {
    let key = args.bytes()?;
    let (mut sort, mut get, mut destination) = (Sort::default(), Vec::new(), None);
    while let Some(option) = args.option() {
        match &*option {
            b"asc" => sort.descending = false,
            b"desc" => sort.descending = true,
            b"alpha" => sort.alpha = true,
            b"limit" if args.len() >= 2 => {
                sort.offset = args.integer()?.max(0).try_into().unwrap_or(usize::MAX);
                sort.count = args.integer()?.try_into().unwrap_or(usize::MAX);
            }
            b"by" => {
                // A later pattern replaces an earlier one, but cannot turn sorting back on.
                let constant = sort.by.filter(|earlier| !earlier.contains(&b'*'));
                sort.by = constant.or(Some(args.bytes()?));
            }
            b"get" => get.push(args.bytes()?),
            b"store" if cx.command.has(Write) => destination = Some(args.bytes()?),
            _ => return Err(Failure::syntax()),
        }
    }
    sort.get = &get;
    if sort.reads_other_keys() && cx.session.config.cluster_enabled {
        return Err(Failure::new("BY and GET patterns of SORT are denied in cluster mode."));
    }
    match destination {
        Some(destination) => cx.reply(cx.store.sort_store(destination, key, sort)?),
        None => cx.reply(cx.store.sort(key, sort)?),
    }
}

/// The position of the key after the last STORE, if there is one.
fn find_destination(mut request: Args) -> Option<Vec<usize>> {
    let words = request.len();
    request.split_off(2)?;
    let mut destination = None;
    while let Some(option) = request.option() {
        match &*option {
            b"store" if request.next().is_some() => destination = Some(words - request.len() - 1),
            b"by" | b"get" => _ = request.next(),
            _ => {}
        }
    }
    Some(destination.into_iter().collect())
}
