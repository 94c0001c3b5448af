//! The glob matcher retries only its latest star. It must agree with one that tries everything.

#![no_main]

use hotkv_core::glob;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    let split = input.iter().position(|&byte| byte == b'\n').unwrap_or(input.len());
    let (pattern, text) = (&input[..split], input.get(split + 1..).unwrap_or_default());
    let expected = matches_exhaustively(pattern, text);
    assert_eq!(glob::matches(pattern, text), expected);

    let ignoring_case = glob::matches_ignore_case(pattern, text);
    assert_eq!(ignoring_case, glob::matches_ignore_case(pattern, &text.to_ascii_uppercase()));
    if !input.iter().any(u8::is_ascii_uppercase) {
        assert_eq!(ignoring_case, expected);
    }
});

/// Tracks every length of text that the pattern so far can match.
fn matches_exhaustively(mut pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() {
        return pattern.is_empty() || pattern == b"*";
    }
    let mut lengths = vec![0];
    while let (Some(&shortest), Some(first)) = (lengths.first(), take(&mut pattern)) {
        if first == b'*' {
            lengths = (shortest..=text.len()).collect();
        } else {
            let accepted = accepted_bytes(first, &mut pattern);
            lengths.retain(|&at| text.get(at).is_some_and(|&byte| accepted[usize::from(byte)]));
            lengths.iter_mut().for_each(|length| *length += 1);
        }
    }
    lengths.contains(&text.len())
}

/// Reads the rest of the item that begins with `first`.
fn accepted_bytes(first: u8, pattern: &mut &[u8]) -> [bool; 256] {
    let mut accepted = [first == b'?'; 256];
    if first != b'[' {
        accepted[usize::from(unescape(first, pattern))] = true;
        return accepted;
    }
    let is_negated = pattern.starts_with(b"^") && take(pattern).is_some();
    while let Some(from) = take(pattern).filter(|&byte| byte != b']') {
        if from != b'\\'
            && let [b'-', to, rest @ ..] = *pattern
        {
            accepted[usize::from(from.min(*to))..=usize::from(from.max(*to))].fill(true);
            *pattern = rest;
        } else {
            accepted[usize::from(unescape(from, pattern))] = true;
        }
    }
    accepted.map(|is_listed| is_listed != is_negated)
}

fn unescape(byte: u8, pattern: &mut &[u8]) -> u8 {
    if byte == b'\\' { take(pattern).unwrap_or(byte) } else { byte }
}

fn take(pattern: &mut &[u8]) -> Option<u8> {
    pattern.split_off_first().copied()
}
