//! Replies, and the notation in which tests spell them (see `tests/cases/README.md`).

use std::fmt;
use std::io::{self, BufRead};

/// One reply, with every distinction that the wire makes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Status(String),
    Error(String),
    Integer(i64),
    /// As it was spelled.
    Double(String),
    Boolean(bool),
    BigNumber(String),
    Bulk(Vec<u8>),
    /// With its `txt:` prefix.
    Verbatim(Vec<u8>),
    NullBulk,
    NullArray,
    Null,
    Array(Vec<Value>),
    Set(Vec<Value>),
    Push(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Value {
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let malformed = || io::Error::other(format!("malformed reply {}", line.escape_ascii()));
        let [marker, rest @ .., b'\r', b'\n'] = line.as_slice() else { return Err(malformed()) };
        let text = String::from_utf8_lossy(rest).into_owned();
        let length = text.parse::<usize>().map_err(|_| malformed());
        let mut items =
            |count| (0..count).map(|_| Self::read(input)).collect::<io::Result<Vec<_>>>();
        Ok(match (marker, text.as_str()) {
            (b'$', "-1") => Self::NullBulk,
            (b'*', "-1") => Self::NullArray,
            (b'_', "") => Self::Null,
            (b'#', "t" | "f") => Self::Boolean(text == "t"),
            (b'+', _) => Self::Status(text),
            (b'-', _) => Self::Error(text),
            (b',', _) => Self::Double(text),
            (b'(', _) => Self::BigNumber(text),
            (b':', _) => Self::Integer(text.parse().map_err(|_| malformed())?),
            (b'*', _) => Self::Array(items(length?)?),
            (b'~', _) => Self::Set(items(length?)?),
            (b'>', _) => Self::Push(items(length?)?),
            (b'%', _) => {
                let flat = items(length? * 2)?;
                Self::Map(flat.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
            }
            (b'$' | b'=', _) => {
                let mut bytes = vec![0; length? + 2];
                input.read_exact(&mut bytes)?;
                if bytes.split_off(bytes.len() - 2) != b"\r\n" {
                    return Err(malformed());
                }
                if *marker == b'$' { Self::Bulk(bytes) } else { Self::Verbatim(bytes) }
            }
            _ => return Err(malformed()),
        })
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        let Self::Integer(value) = self else { panic!("{self} is not an integer") };
        *value
    }

    /// The text of any kind of string, or of an error.
    #[track_caller]
    pub fn text(&self) -> String {
        match self {
            Self::Status(text) | Self::Error(text) => text.clone(),
            Self::Bulk(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            Self::Verbatim(bytes) => String::from_utf8_lossy(&bytes[4..]).into_owned(),
            _ => panic!("{self} is not text"),
        }
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) => items,
            _ => panic!("{self} has no items"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join =
            |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Status(text) if text.chars().all(char::is_alphanumeric) => write!(out, "+{text}"),
            Self::Status(text) => write!(out, "+{}", quoted(text.as_bytes())),
            Self::Error(text) => write!(out, "-{}", quoted(text.as_bytes())),
            Self::Integer(value) => write!(out, ":{value}"),
            Self::Double(text) => write!(out, "double({text})"),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::BigNumber(text) => write!(out, "big({text})"),
            Self::Bulk(bytes) => write!(out, "{}", quoted(bytes)),
            Self::Verbatim(bytes) => write!(out, "={}", quoted(bytes)),
            Self::NullBulk => write!(out, "nil-bulk"),
            Self::NullArray => write!(out, "nil-array"),
            Self::Null => write!(out, "null"),
            Self::Array(items) => write!(out, "[{}]", join(items)),
            Self::Set(items) => write!(out, "~[{}]", join(items)),
            Self::Push(items) => write!(out, ">[{}]", join(items)),
            Self::Map(pairs) => {
                let pairs: Vec<_> =
                    pairs.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                write!(out, "{{{}}}", pairs.join(", "))
            }
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Compares with the notation: `assert_eq!(client.run("LLEN jobs"), ":2")`.
impl PartialEq<&str> for Value {
    fn eq(&self, notation: &&str) -> bool {
        self.to_string().as_str() == *notation
    }
}

fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\u{byte:04x}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}
