//! The reply writer. Handlers say what a value is, and it picks the RESP2 or RESP3 spelling.

use bytes::Bytes;
use hotkv_core::number::FloatBuffer;

use super::Encode;
use super::splices::{Splices, WORTH_SPLICING};

/// The version of the protocol that a connection speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// A buffer of encoded replies.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub(crate) bytes: Vec<u8>,
    pub(crate) protocol: Protocol,
    /// What `bytes` leaves out. Only a buffer that goes straight to a socket leaves anything out.
    pub(crate) splices: Splices,
    may_splice: bool,
}

impl Reply {
    pub(crate) fn for_socket() -> Self {
        Self { may_splice: true, ..Self::default() }
    }

    /// How many bytes it stands for.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.splices.bytes()
    }

    /// Takes back all that was written since `bytes` was this long.
    pub(crate) fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
        self.splices.drop_after(length);
    }

    #[inline]
    pub(crate) fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Writes any value that has one obvious shape.
    #[inline]
    pub(crate) fn put(&mut self, value: impl Encode) {
        value.encode(self);
    }

    /// Writes an array of all the `items`.
    #[inline]
    pub(crate) fn list<I>(&mut self, items: I)
    where
        I: IntoIterator<Item: Encode, IntoIter: ExactSizeIterator>,
    {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.put(item));
    }

    /// Writes one name and value of a map.
    pub(crate) fn field(&mut self, name: &str, value: impl Encode) {
        self.put(name);
        self.put(value);
    }

    #[inline]
    pub(crate) fn ok(&mut self) {
        self.bytes.extend_from_slice(b"+OK\r\n");
    }

    /// Writes a simple string.
    pub(crate) fn status(&mut self, text: &str) {
        self.simple(b'+', text.as_bytes());
    }

    /// Writes a reply that is one line, of the kind that `marker` stands for.
    pub(crate) fn simple(&mut self, marker: u8, text: &[u8]) {
        self.bytes.push(marker);
        self.line(text);
    }

    /// Writes an error whose first word is `code`.
    pub(crate) fn error(&mut self, code: &str, message: &str) {
        self.bytes.push(b'-');
        self.one_line(code.as_bytes());
        self.bytes.push(b' ');
        self.line(message.as_bytes());
    }

    #[inline]
    pub(crate) fn integer(&mut self, value: i64) {
        match u64::try_from(value) {
            Ok(value) => self.number(b':', value),
            Err(_) => self.spelled(b':', itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    #[inline]
    pub(crate) fn unsigned(&mut self, value: u64) {
        self.number(b':', value);
    }

    #[inline]
    pub(crate) fn bulk(&mut self, value: &[u8]) {
        self.number(b'$', value.len() as u64);
        self.bytes.reserve(value.len() + 2);
        self.bytes.extend_from_slice(value);
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Like [`Self::bulk`], but may keep a large value, as `share` gives it, and not copy it.
    #[inline]
    pub(crate) fn bulk_or_share(&mut self, value: &[u8], share: impl FnOnce() -> Bytes) {
        if value.len() >= WORTH_SPLICING && self.may_splice {
            self.splice(share());
        } else {
            self.bulk(value);
        }
    }

    #[cold]
    fn splice(&mut self, value: Bytes) {
        self.number(b'$', value.len() as u64);
        self.splices.push(self.bytes.len(), value);
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Writes one string, made of several.
    #[inline]
    pub(crate) fn bulk_of(&mut self, parts: &[&[u8]]) {
        self.number(b'$', parts.iter().map(|part| part.len() as u64).sum());
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Writes a double, which RESP2 carries in a bulk string.
    pub(crate) fn double(&mut self, value: f64) {
        let mut buffer = FloatBuffer::new();
        let text = buffer.format(value);
        if self.is_resp3() {
            self.spelled(b',', text);
        } else {
            self.bulk(text);
        }
    }

    /// Writes text for people to read, which RESP3 clients print without quoting.
    pub(crate) fn text(&mut self, text: &str) {
        self.verbatim(*b"txt", text.as_bytes());
    }

    /// Writes text with the name of its format, which RESP2 leaves out.
    pub(crate) fn verbatim(&mut self, format: [u8; 3], text: &[u8]) {
        if self.is_resp3() {
            self.number(b'=', text.len() as u64 + 4);
            self.bytes.extend_from_slice(&format);
            self.bytes.push(b':');
            self.bytes.extend_from_slice(text);
            self.bytes.extend_from_slice(b"\r\n");
        } else {
            self.bulk(text);
        }
    }

    /// Writes the absence of a string.
    pub(crate) fn null(&mut self) {
        self.bytes.extend_from_slice(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    /// Writes the absence of an array.
    pub(crate) fn null_array(&mut self) {
        self.bytes.extend_from_slice(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    /// Starts an array. Its `length` items must follow.
    #[inline]
    pub(crate) fn array(&mut self, length: usize) {
        self.number(b'*', length as u64);
    }

    /// Starts a set, which is an array in RESP2.
    pub(crate) fn set(&mut self, length: usize) {
        self.number(if self.is_resp3() { b'~' } else { b'*' }, length as u64);
    }

    /// Starts a frame that is not the reply to a request, which is an array in RESP2.
    pub(crate) fn push(&mut self, length: usize) {
        self.number(if self.is_resp3() { b'>' } else { b'*' }, length as u64);
    }

    /// Starts a map, which is a flat array of names and values in RESP2.
    pub(crate) fn map(&mut self, pairs: usize) {
        if self.is_resp3() {
            self.number(b'%', pairs as u64);
        } else {
            self.array(pairs * 2);
        }
    }

    #[inline]
    fn number(&mut self, marker: u8, value: u64) {
        let digit = |value: u64| b'0' + value as u8;
        // Fixed sizes compile to plain stores, and nearly every length is this small.
        match value {
            0..10 => self.bytes.extend_from_slice(&[marker, digit(value), b'\r', b'\n']),
            10..100 => {
                let line = [marker, digit(value / 10), digit(value % 10), b'\r', b'\n'];
                self.bytes.extend_from_slice(&line);
            }
            _ => self.long_number(marker, value),
        }
    }

    fn long_number(&mut self, marker: u8, value: u64) {
        self.spelled(marker, itoa::Buffer::new().format(value).as_bytes());
    }

    fn spelled(&mut self, marker: u8, number: &[u8]) {
        self.bytes.push(marker);
        self.bytes.extend_from_slice(number);
        self.bytes.extend_from_slice(b"\r\n");
    }

    fn line(&mut self, text: &[u8]) {
        self.one_line(text);
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Errors quote what clients sent, which must not be able to end the line and forge a reply.
    fn one_line(&mut self, text: &[u8]) {
        let flatten = |byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
        self.bytes.extend(text.iter().copied().map(flatten));
    }
}
