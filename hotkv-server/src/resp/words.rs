//! Lines of words with quotes and escapes: the syntax of inline commands and configuration files.

use std::fmt::Write;

use super::ArgsBuf;

/// A quote that is never closed, or is followed by something other than a space.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct UnbalancedQuotes;

/// Appends the words of `line` to `words`.
pub(crate) fn split(mut line: &[u8], words: &mut ArgsBuf) -> Result<(), UnbalancedQuotes> {
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Ok(());
        }
        line = words.push_with(|word| read_word(line, word))?;
    }
}

/// Moves one word from the front of `line` to `word`, and returns the rest of the line.
fn read_word<'a>(line: &'a [u8], word: &mut Vec<u8>) -> Result<&'a [u8], UnbalancedQuotes> {
    let ends_bare_part = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'\'');
    let (bare, rest) = line.split_at(line.iter().position(ends_bare_part).unwrap_or(line.len()));
    word.extend_from_slice(bare);
    let &[quote @ (b'"' | b'\''), ref quoted @ ..] = rest else { return Ok(rest) };

    let mut rest = quoted;
    loop {
        let (byte, after) = match (quote, rest) {
            (_, []) => return Err(UnbalancedQuotes),
            (_, [first, after @ ..]) if *first == quote => {
                let ends_word = after.first().is_none_or(u8::is_ascii_whitespace);
                return if ends_word { Ok(after) } else { Err(UnbalancedQuotes) };
            }
            (b'"', [b'\\', escaped, after @ ..]) => unescape(*escaped, after),
            (b'\'', [b'\\', b'\'', after @ ..]) => (b'\'', after),
            (_, [first, after @ ..]) => (*first, after),
        };
        word.push(byte);
        rest = after;
    }
}

/// The byte that a backslash and `escaped` stand for, and what follows the escape.
fn unescape(escaped: u8, after: &[u8]) -> (u8, &[u8]) {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    match (escaped, after) {
        (b'x', [high, low, rest @ ..]) => match hex(high).zip(hex(low)) {
            Some((high, low)) => ((high * 16 + low) as u8, rest),
            None => (escaped, after),
        },
        (b'n', _) => (b'\n', after),
        (b'r', _) => (b'\r', after),
        (b't', _) => (b'\t', after),
        (b'b', _) => (0x08, after),
        (b'a', _) => (0x07, after),
        _ => (escaped, after),
    }
}

/// Spells `word` in printable ASCII, so that [`split`] reads it back as one word.
pub(crate) fn quote(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\#".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return String::from_utf8_lossy(word).into_owned();
    }
    let mut quoted = String::from('"');
    for byte in word {
        let _ = write!(quoted, "{}", byte.escape_ascii());
    }
    quoted + "\""
}
