//! A request as others may see it: without its passwords, and cut to size.

use std::borrow::Cow;

use crate::config::Setting;
use crate::dispatch::Command;
use crate::resp::Args;

const REDACTED: &[u8] = b"(redacted)";

/// How much of a request is shown.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) words: usize,
    pub(super) bytes_per_word: usize,
}

pub(super) fn words<'a>(
    command: &Command,
    request: &Args<'a>,
    extent: Extent,
) -> Vec<Cow<'a, [u8]>> {
    let count = request.len();
    let kept = if count > extent.words { extent.words - 1 } else { count };
    let show = |(index, word): (usize, &'a [u8])| match word.split_at_checked(extent.bytes_per_word)
    {
        _ if is_secret(command, request, index) => REDACTED.into(),
        Some((start, rest @ [_, ..])) => {
            [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat().into()
        }
        _ => word.into(),
    };
    let mut words: Vec<_> = request.clone().take(kept).enumerate().map(show).collect();
    if kept < count {
        words.push(format!("... ({} more arguments)", count - kept).into_bytes().into());
    }
    words
}

/// It goes by the words before, and not by the command's grammar, so that a password in a malformed
/// request is hidden too.
fn is_secret(command: &Command, request: &Args, index: usize) -> bool {
    let before = |distance| index.checked_sub(distance).and_then(|index| request.get(index));
    let follows = |keyword: &str, distance| {
        before(distance).is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
    };
    match command.name {
        "auth" => index > 0,
        "hello" => follows("auth", 1) || follows("auth", 2),
        "migrate" => follows("auth", 1) || follows("auth2", 1) || follows("auth2", 2),
        // An unknown name may be a secret setting misspelt, or one that only Redis has.
        "config|set" => before(1).filter(|_| index > 2).is_some_and(|name| {
            let setting = str::from_utf8(name).ok().and_then(Setting::named);
            setting.map_or(index % 2 == 1, Setting::is_secret)
        }),
        _ => false,
    }
}
