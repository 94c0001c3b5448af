//! The `#!lua` line of a script or a library, and the flags that code can declare.

use crate::dispatch::{Failure, Outcome};
use crate::resp::{ArgsBuf, words};

pub(super) const BAD_NAME: &str = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// Something that a script declares about itself.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    NoWrites,
    AllowOom,
    AllowStale,
    NoCluster,
    AllowCrossSlot,
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags(u8);

impl Flags {
    const NAMES: [(Flag, &str); 5] = [
        (Flag::NoWrites, "no-writes"),
        (Flag::AllowOom, "allow-oom"),
        (Flag::AllowStale, "allow-stale"),
        (Flag::NoCluster, "no-cluster"),
        (Flag::AllowCrossSlot, "allow-cross-slot-keys"),
    ];

    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u8 != 0
    }

    /// Adds the flag called `name`, if there is one.
    pub fn with_named(self, name: &[u8]) -> Option<Self> {
        let (flag, _) = Self::NAMES.into_iter().find(|(_, known)| known.as_bytes() == name)?;
        Some(Self(self.0 | 1 << flag as u8))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.into_iter().filter(move |(flag, _)| self.has(*flag)).map(|(_, name)| name)
    }
}

/// Splits an EVAL script into its flags, if it has a shebang, and its code.
pub(super) fn parse_script(source: &[u8]) -> Outcome<(Option<Flags>, &[u8])> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let (shebang, code) = split(source).ok_or_else(|| Failure::new("Invalid script shebang"))?;
    let mut words = shebang.args();
    let engine = words.next().unwrap_or_default();
    if engine != b"#!lua" {
        return Err(quoting("Unexpected engine in script shebang", engine));
    }
    let mut flags = Flags::default();
    for option in words {
        let names = option
            .strip_prefix(b"flags=")
            .ok_or_else(|| quoting("Unknown lua shebang option", option))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags = flags
                .with_named(name)
                .ok_or_else(|| quoting("Unexpected flag in script shebang", name))?;
        }
    }
    Ok((Some(flags), code))
}

/// Splits a library into its name and its code.
pub(super) fn parse_library(source: &[u8]) -> Outcome<(String, &[u8])> {
    let source =
        source.strip_prefix(b"#!").ok_or_else(|| Failure::new("Missing library metadata"))?;
    let (shebang, code) = split(source).ok_or_else(|| Failure::new("Invalid library metadata"))?;
    let mut words = shebang.args();
    let engine =
        if source.first().is_some_and(u8::is_ascii_whitespace) { None } else { words.next() };
    let mut name = None;
    for option in words {
        let Some((_, value)) =
            option.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
        else {
            return Err(quoting("Invalid metadata value given", option));
        };
        if name.replace(value).is_some() {
            return Err(Failure::new(
                "Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or_else(|| Failure::new("Library name was not given"))?;
    let name = valid_name(name).ok_or_else(|| Failure::new(BAD_NAME))?;
    match engine.unwrap_or_default() {
        engine if engine.eq_ignore_ascii_case(b"lua") => Ok((name, code)),
        engine => Err(Failure::new(format!("Engine '{}' not found", Failure::excerpt(engine)))),
    }
}

/// The name of a library or a function, if it is a proper one.
pub(super) fn valid_name(name: &[u8]) -> Option<String> {
    let is_valid =
        !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid.then(|| String::from_utf8_lossy(name).into_owned())
}

/// The words of the first line, and the rest. That keeps the line break, so that line numbers hold.
fn split(source: &[u8]) -> Option<(ArgsBuf, &[u8])> {
    let (line, code) = source.split_at(source.iter().position(|&byte| byte == b'\n')?);
    let mut shebang = ArgsBuf::default();
    words::split(line, &mut shebang).ok()?;
    Some((shebang, code))
}

fn quoting(problem: &str, word: &[u8]) -> Failure {
    Failure::new(format!("{problem}: {}", Failure::excerpt(word)))
}
