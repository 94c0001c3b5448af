//! Replies, kept exact enough that equal values had equal bytes.

use std::fmt;
use std::io::{self, BufRead};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    /// A type byte and the rest of its line: status, error, number, boolean or any kind of null.
    Line(u8, Vec<u8>),
    /// A type byte and a counted string.
    Bulk(u8, Vec<u8>),
    /// A type byte and the elements. A map's keys and values alternate.
    Aggregate(u8, Vec<Reply>),
    /// Why nothing came: the server crashed, hung or broke the protocol.
    Missing(String),
}

impl Reply {
    pub(super) fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let [kind, ref text @ .., b'\r', b'\n'] = line[..] else {
            return Err(io::Error::other(format!("not a reply: \"{}\"", line.escape_ascii())));
        };
        match (kind, String::from_utf8_lossy(text).parse::<usize>()) {
            (b'$' | b'=', Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                input.read_exact(&mut bytes)?;
                let text = bytes.strip_suffix(b"\r\n").ok_or(io::ErrorKind::InvalidData)?;
                Ok(Self::Bulk(kind, text.to_vec()))
            }
            (b'*' | b'~' | b'>' | b'%', Ok(len)) => {
                let len = if kind == b'%' { len * 2 } else { len };
                let items = (0..len).map(|_| Self::read(input)).collect::<Result<_, _>>()?;
                Ok(Self::Aggregate(kind, items))
            }
            _ => Ok(Self::Line(kind, text.to_vec())),
        }
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Line(b'-', _))
    }

    /// The bytes of a line or a bulk string; none for an aggregate.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Line(_, text) | Self::Bulk(_, text) => text,
            Self::Aggregate(..) | Self::Missing(_) => &[],
        }
    }

    pub fn integer(&self) -> Option<i64> {
        let Self::Line(b':', digits) = self else { return None };
        str::from_utf8(digits).ok()?.parse().ok()
    }

    /// The elements of an aggregate; none for anything else.
    pub fn items(&mut self) -> &mut [Self] {
        match self {
            Self::Aggregate(_, items) => items,
            _ => &mut [],
        }
    }

    /// Sorts an aggregate in runs of `width` elements: 1 for a set, 2 for fields and values.
    pub fn sort(&mut self, width: usize) {
        if let Self::Aggregate(_, items) = self {
            let mut runs: Vec<_> = items.chunks(width).collect();
            runs.sort();
            *items = runs.concat();
        }
    }

    /// Forgets every string and number, and keeps types, lengths of aggregates and nulls.
    pub fn mask(&mut self) {
        match self {
            Self::Bulk(_, text) | Self::Line(b':' | b',', text) => *text = b"?".to_vec(),
            Self::Aggregate(_, items) => items.iter_mut().for_each(Self::mask),
            Self::Line(..) | Self::Missing(_) => {}
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(kind, text) => write!(f, "{}{}", *kind as char, text.escape_ascii()),
            Self::Bulk(kind, text) => write!(f, "{}\"{}\"", *kind as char, text.escape_ascii()),
            Self::Missing(why) => write!(f, "no reply: {why}"),
            Self::Aggregate(kind, items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "{}[{}]", *kind as char, items.join(", "))
            }
        }
    }
}
