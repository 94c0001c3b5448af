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
    let public = count_public(command, request.clone().take(kept));
    let show = |(index, word): (usize, &'a [u8])| match word.split_at_checked(extent.bytes_per_word)
    {
        _ if index >= public => REDACTED.into(),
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

/// How many of the first words are surely no part of a password. One that was not quoted has any
/// number of words, so nothing is shown after a word that announces one or that is out of place.
fn count_public<'a>(command: &Command, request: impl Iterator<Item = &'a [u8]>) -> usize {
    let fits: fn(&[&[u8]], usize) -> bool = match command.name {
        "auth" => return 1,
        "config|set" => |words, index| index % 2 == 1 || setting(words[index]).is_some(),
        "hello" => |words, index| match index {
            1 => matches!(words[1], [b'0'..=b'9']),
            _ => index % 2 == 1 || is_any(words[index], &["setname"]),
        },
        "migrate" => |words, index| {
            let is_key = || words[6..index].iter().any(|word| is_any(word, &["keys"]));
            index < 6 || is_any(words[index], &["copy", "replace", "keys"]) || is_key()
        },
        _ => return usize::MAX,
    };
    let words = Vec::from_iter(request);
    let end = (command.name_words()..words.len()).find_map(|index| match words[index] {
        word if is_any(word, &["auth", "auth2"]) => Some(index + 1),
        word if setting(word).is_some_and(Setting::is_secret) => Some(index + 1),
        _ => (!fits(&words, index)).then_some(index),
    });
    end.unwrap_or(usize::MAX)
}

fn setting(name: &[u8]) -> Option<&'static Setting> {
    Setting::named(str::from_utf8(name).ok()?)
}

fn is_any(word: &[u8], keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}
