//! The arguments of a request, borrowed or owned.

use std::ops::Range;

/// A cursor over arguments that stay where they were read. Cloning it is free.
#[derive(Clone, Debug, Default)]
pub(crate) struct Args<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Args<'a> {
    /// Every span must lie within `bytes`.
    #[inline]
    pub(super) fn new(bytes: &'a [u8], spans: &'a [Range<usize>]) -> Self {
        Self { bytes, spans }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The argument `index` places ahead, without consuming anything.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| &self.bytes[span.clone()])
    }

    /// Consumes the next `count` arguments and returns them, if there are that many.
    #[inline]
    pub(crate) fn split_off(&mut self, count: usize) -> Option<Self> {
        let (front, rest) = self.spans.split_at_checked(count)?;
        self.spans = rest;
        Some(Self::new(self.bytes, front))
    }
}

impl<'a> Iterator for Args<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.spans.split_off_first().map(|span| &self.bytes[span.clone()])
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.spans.len(), Some(self.spans.len()))
    }
}

impl DoubleEndedIterator for Args<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.spans.split_off_last().map(|span| &self.bytes[span.clone()])
    }
}

impl ExactSizeIterator for Args<'_> {}

/// Arguments that outlive the read buffer, packed into one allocation.
#[derive(Debug, Default)]
pub(crate) struct ArgsBuf {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl ArgsBuf {
    pub(crate) fn args(&self) -> Args<'_> {
        Args::new(&self.bytes, &self.spans)
    }

    pub(crate) fn push(&mut self, argument: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(argument));
    }

    /// Adds one argument, made of whatever `write` appends.
    pub(crate) fn push_with<R>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let start = self.bytes.len();
        let result = write(&mut self.bytes);
        self.spans.push(start..self.bytes.len());
        result
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// The bytes in use.
    pub(crate) fn footprint(&self) -> usize {
        self.bytes.len() + size_of_val(self.spans.as_slice())
    }
}
