//! Reading the commands and the expected replies of a step.

use crate::support::Value;

type Command = Vec<Vec<u8>>;

/// The commands of a step, and the text after its arrow. `resolve` gives the value of an `@name`.
pub fn commands(
    mut text: &str,
    mut resolve: impl FnMut(&str) -> String,
) -> (Vec<Command>, Option<&str>) {
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    while !text.is_empty() && !text.starts_with("-> ") {
        let (word, rest) = split_quoted(text).or(text.split_once(' ')).unwrap_or((text, ""));
        text = rest.trim_start();
        match word.split_at(1) {
            (";", "") => commands.push(std::mem::take(&mut words)),
            ("@", name) => words.push(resolve(name).into_bytes()),
            ("\"", rest) => words.push(unescape(&rest[..rest.len() - 1])),
            _ => words.push(word.into()),
        }
    }
    commands.push(words);
    (commands, text.strip_prefix("-> "))
}

/// If `pattern` begins with something that `value` matches, returns the rest of it.
pub fn strip_match<'a>(pattern: &'a str, value: &Value) -> Option<&'a str> {
    if let Some(rest) = pattern.strip_prefix('?') {
        return Some(rest);
    }
    let comma =
        |rest: &'a str, index| if index == 0 { Some(rest) } else { rest.strip_prefix(", ") };
    match value {
        Value::Integer(_) if pattern.starts_with(":?") => Some(&pattern[2..]),
        Value::Array(items) => {
            let strip = |rest, (index, item)| strip_match(comma(rest, index)?, item);
            items.iter().enumerate().try_fold(pattern.strip_prefix('[')?, strip)?.strip_prefix(']')
        }
        Value::Map(pairs) => {
            let strip = |rest, (index, (key, value)): (usize, &(Value, Value))| {
                strip_match(strip_match(comma(rest, index)?, key)?.strip_prefix(": ")?, value)
            };
            pairs.iter().enumerate().try_fold(pattern.strip_prefix('{')?, strip)?.strip_prefix('}')
        }
        _ => {
            let spelled = value.to_string();
            let quoted = split_quoted(pattern.trim_start_matches(['-', '+', '=']));
            match quoted.and_then(|(_, rest)| rest.strip_prefix("...")) {
                Some(rest) => {
                    let beginning = &pattern[..pattern.len() - rest.len() - "\"...".len()];
                    spelled.starts_with(beginning).then_some(rest)
                }
                None => pattern.strip_prefix(&spelled),
            }
        }
    }
}

/// Splits off the quoted string that `text` begins with, quotes included.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    let end = text.strip_prefix('"')?.find(|letter| {
        let is_end = letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_end
    })?;
    Some(text.split_at(end + 2))
}

fn unescape(text: &str) -> Vec<u8> {
    let mut letters = text.chars();
    let next = || {
        Some(match letters.next()? {
            '\\' => match letters.next()? {
                'n' => b'\n',
                'r' => b'\r',
                't' => b'\t',
                'u' => {
                    u8::from_str_radix(&letters.by_ref().take(4).collect::<String>(), 16).unwrap()
                }
                other => other as u8,
            },
            other => other as u8,
        })
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn a_pattern_matches_only_what_it_describes() {
    let reply = Value::read(&mut &b"*3\r\n:12\r\n-ERR no such key\r\n*-1\r\n"[..]).unwrap();
    let matches = |pattern| strip_match(pattern, &reply) == Some("");
    for right in ["?", r#"[:12, -"ERR no such key", nil-array]"#, r#"[:?, -"ERR no"..., ?]"#] {
        assert!(matches(right), "{right}");
    }
    for wrong in
        ["[?, ?]", "[?, ?, ?, ?]", "[:1, ?, ?]", "[:123, ?, ?]", "[?, :?, ?]", "[?, ?, nil-bulk]"]
    {
        assert!(!matches(wrong), "{wrong}");
    }
    for wrong in [r#"[?, -"ERR no", ?]"#, r#"[?, -"ERR yes"..., ?]"#, r#"[?, "ERR no"..., ?]"#] {
        assert!(!matches(wrong), "{wrong}");
    }
}
