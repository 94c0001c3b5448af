//! Redis's glob patterns, as used by KEYS, SCAN and PSUBSCRIBE.
//!
//! | Pattern | Matches |
//! |---|---|
//! | `*` | any run of bytes |
//! | `?` | any one byte |
//! | `[abx-z]`, `[^abx-z]` | one byte in, or not in, the class |
//! | `\*` | the byte after the backslash |
//!
//! Every pattern is valid: an unclosed class ends with the pattern, and a final backslash stands
//! for itself. Matching allocates nothing and takes O(pattern × text) time at worst.

/// Whether the whole of `text` matches `pattern`.
///
/// As in Redis's KEYS, the empty text matches only the patterns `""` and `"*"`.
///
/// ```
/// use hotkv_core::glob;
///
/// assert!(glob::matches(b"jobs:[a-f]*", b"jobs:eu"));
/// assert!(!glob::matches(b"jobs:?", b"jobs:eu"));
/// ```
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    matches_folded(pattern, text, |byte| byte)
}

/// Like [`matches()`], but ASCII letters match in either case.
pub fn matches_ignore_case(pattern: &[u8], text: &[u8]) -> bool {
    matches_folded(pattern, text, |byte| byte.to_ascii_lowercase())
}

fn matches_folded(mut pattern: &[u8], mut text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> bool {
    if text.is_empty() {
        return matches!(pattern, b"" | b"*");
    }
    // What follows the latest star, and the text to try it on next. Earlier stars need no retry,
    // because the latest one can absorb whatever they would.
    let mut retry = None;
    while let [byte, after_byte @ ..] = text {
        if let [b'*', after_star @ ..] = pattern {
            if after_star.is_empty() {
                return true;
            }
            pattern = after_star;
            retry = Some((after_star, after_byte));
        } else if let Some(rest) = match_byte(pattern, fold(*byte), fold) {
            (pattern, text) = (rest, after_byte);
        } else if let Some((after_star, next_text)) = retry {
            (pattern, text) = (after_star, next_text);
            retry = next_text.get(1..).map(|later| (after_star, later));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of the pattern, if its first item matches `byte`.
fn match_byte(pattern: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> Option<&[u8]> {
    let (matched, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte, fold);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte, fold),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (fold(*literal) == byte, rest),
    };
    matched.then_some(rest)
}

/// Whether the class holds `byte`, and the pattern after the class.
fn search_class(mut class: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        found |= (fold(*from)..=fold(*to)).contains(&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_rules_of_redis() {
        for (pattern, matching, other) in [
            ("h?llo", "hello", "hllo"),
            ("h*llo", "hllo", "hellos"),
            ("*ab*abc", "xabababc", "xabc"),
            ("a**", "a", "b"),
            ("**", "a", ""),
            ("", "", "a"),
            ("h[ae]llo", "hallo", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("[c-a]", "b", "d"),
            ("[a-]", "^", "-"),
            ("[ab", "b", "["),
            ("[^", "x", "xy"),
            (r"[\]]", "]", r"\"),
            (r"\*", "*", "a"),
            (r"a\", r"a\", "a"),
        ] {
            assert!(matches(pattern.as_bytes(), matching.as_bytes()), "{pattern} {matching}");
            assert!(!matches(pattern.as_bytes(), other.as_bytes()), "{pattern} {other}");
        }
        assert!(matches(b"*", b""));
    }

    #[test]
    fn case_is_folded_only_on_request() {
        assert!(matches_ignore_case(b"MAX[A-N]*y", b"maxmemorY"));
        assert!(!matches(b"MAX*", b"maxmemory"));
    }

    #[test]
    fn many_stars_take_neither_stack_nor_exponential_time() {
        let text = vec![b'a'; 100_000];
        let pattern = b"a*".repeat(50_000);
        assert!(matches(&pattern, &text));
        assert!(!matches(&[&pattern[..], b"b"].concat(), &text));
    }
}
