//! SORT: ordering the elements of a list, set or sorted set, by themselves or by other keys.

use std::cmp::Ordering;
use std::ops::Range;

use bytes::Bytes;

use crate::engine::Locked;
use crate::keyspace::{Key, Value};
use crate::number::parse_f64;
use crate::types::list::List;
use crate::{Access, End, Error, Result, Store};

/// What [`Store::sort`] does. The default gives all the elements, in rising order as numbers.
///
/// A pattern names a value for each element: `weight:*` is the string key with the element in
/// place of the first `*`, `job:*->priority` is a field of a hash, and `#` is the element itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort<'a> {
    /// A pattern for the values to compare. A missing value counts as 0, or comes before any text.
    /// With a pattern that has no `*`, elements stay in the order in which they are stored.
    pub by: Option<&'a [u8]>,
    /// Patterns for the values to give in place of each element.
    pub get: &'a [&'a [u8]],
    /// Compare bytes instead of numbers.
    pub alpha: bool,
    /// Put the highest first.
    pub descending: bool,
    /// How many of the sorted elements to pass over.
    pub offset: usize,
    /// How many elements to keep at most.
    pub count: usize,
}

impl Default for Sort<'_> {
    fn default() -> Self {
        Self { by: None, get: &[], alpha: false, descending: false, offset: 0, count: usize::MAX }
    }
}

impl Sort<'_> {
    /// Whether a pattern names keys besides the one that is sorted.
    pub fn reads_other_keys(&self) -> bool {
        self.by.iter().chain(self.get).any(|pattern| pattern.contains(&b'*'))
    }

    /// The positions to keep, among `len` sorted elements.
    fn window(&self, len: usize) -> Range<usize> {
        self.offset.min(len)..self.offset.saturating_add(self.count).min(len)
    }

    /// Sorts `items` just enough to return those in the window.
    fn select<T>(&self, mut items: Vec<T>, order: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
        let window = self.window(items.len());
        if window.end < items.len() {
            items.select_nth_unstable_by(window.end, &order);
            items.truncate(window.end);
        }
        if 0 < window.start && window.start < items.len() {
            items.select_nth_unstable_by(window.start, &order);
        }
        items.drain(..window.start);
        items.sort_unstable_by(order);
        items
    }

    fn directed(&self, order: Ordering) -> Ordering {
        if self.descending { order.reverse() } else { order }
    }
}

#[derive(Clone, Copy)]
enum Pattern<'a> {
    Element,
    Nothing,
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    fn new(text: &'a [u8]) -> Self {
        let Some(star) = text.iter().position(|&byte| byte == b'*') else {
            return if text == b"#" { Self::Element } else { Self::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        // An arrow with nothing after it is part of the key.
        match rest.windows(3).position(|window| window.starts_with(b"->")) {
            Some(at) => Self::Key { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }
}

/// One run of a sort.
struct Sorter<'a, 'e> {
    locked: &'a mut Locked<'e>,
    source: Key<'a>,
    sort: Sort<'a>,
    /// Reused for the names that patterns make.
    name: Vec<u8>,
}

impl Sorter<'_, '_> {
    /// `repeatable` forbids the arbitrary order of a set.
    fn run(mut self, repeatable: bool) -> Result<Vec<Option<Bytes>>> {
        let mut elements = self.elements(repeatable)?;
        match self.sort.by.map_or(Pattern::Element, Pattern::new) {
            _ if self.keeps_stored_order() => {}
            by if self.sort.alpha => elements = self.sort_as_text(elements, by),
            by => elements = self.sort_as_numbers(elements, by)?,
        }
        if self.sort.get.is_empty() {
            return Ok(elements.into_iter().map(Some).collect());
        }
        let patterns: Vec<_> = self.sort.get.iter().copied().map(Pattern::new).collect();
        let mut values = Vec::new();
        for element in &elements {
            values.extend(patterns.iter().map(|&pattern| self.look_up(pattern, element)));
        }
        Ok(values)
    }

    fn keeps_stored_order(&self) -> bool {
        self.sort.by.is_some_and(|pattern| !pattern.contains(&b'*'))
    }

    /// All the elements, or just those in the window if they are not to be sorted.
    fn elements(&mut self, repeatable: bool) -> Result<Vec<Bytes>> {
        let keeps_order = self.keeps_stored_order();
        let reversed = keeps_order && self.sort.descending;
        let Some(entry) = self.locked.entry(self.source) else { return Ok(Vec::new()) };
        let wanted = |len| match self.sort.window(len) {
            _ if !keeps_order => 0..len,
            window if reversed => len - window.end..len - window.start,
            window => window,
        };
        let mut elements = match &entry.value {
            Value::List(list) => list.range(wanted(list.len())),
            Value::SortedSet(set) => {
                set.range(wanted(set.len())).map(|entry| entry.member.to_bytes()).collect()
            }
            Value::Set(set) if keeps_order && repeatable => {
                self.sort = Sort { by: None, alpha: true, ..self.sort };
                return Ok(set.iter().map(|member| member.to_bytes()).collect());
            }
            Value::Set(set) => {
                set.range(wanted(set.len())).map(|member| member.to_bytes()).collect()
            }
            _ => return Err(Error::WrongType),
        };
        if reversed {
            elements.reverse();
        }
        Ok(elements)
    }

    /// Elements that tie stay in their stored order.
    fn sort_as_text(&mut self, elements: Vec<Bytes>, by: Pattern<'_>) -> Vec<Bytes> {
        let sort = self.sort;
        if matches!(by, Pattern::Element) {
            return sort.select(elements, |a, b| sort.directed(a.cmp(b)));
        }
        let items = elements.iter().map(|element| self.look_up(by, element)).zip(0..).collect();
        let order = |a: &(_, usize), b: &(_, usize)| {
            sort.directed(Ord::cmp(&a.0, &b.0)).then(a.1.cmp(&b.1))
        };
        sort.select(items, order).into_iter().map(|(_, index)| elements[index].clone()).collect()
    }

    /// Elements that tie are compared as text.
    fn sort_as_numbers(&mut self, elements: Vec<Bytes>, by: Pattern<'_>) -> Result<Vec<Bytes>> {
        let weigh = |element: Bytes| {
            let weight = match by {
                Pattern::Element => parse_weight(&element)?,
                _ => parse_weight(&self.look_up(by, &element).unwrap_or_default())?,
            };
            Ok((weight, element))
        };
        let items = elements.into_iter().map(weigh).collect::<Result<_>>()?;
        let sorted = self.sort.select(items, |a: &(f64, Bytes), b| {
            self.sort.directed(a.partial_cmp(b).expect("a weight is never NaN"))
        });
        Ok(sorted.into_iter().map(|(_, element)| element).collect())
    }

    /// A key of the wrong type counts as missing.
    fn look_up(&mut self, pattern: Pattern<'_>, element: &Bytes) -> Option<Bytes> {
        let (prefix, suffix, field) = match pattern {
            Pattern::Element => return Some(element.clone()),
            Pattern::Nothing => return None,
            Pattern::Key { prefix, suffix, field } => (prefix, suffix, field),
        };
        self.name.clear();
        [prefix, element, suffix].iter().for_each(|part| self.name.extend_from_slice(part));
        let key = self.locked.engine().hasher.key(self.source.database, &self.name);
        match (&self.locked.entry(key)?.value, field) {
            (Value::String(text), None) => Some(text.to_bytes()),
            (Value::Hash(hash), Some(field)) => hash.get(field).map(Bytes::copy_from_slice),
            _ => None,
        }
    }
}

fn parse_weight(text: &[u8]) -> Result<f64> {
    // Redis reads a weight as a C string.
    let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
    let weight = if text.is_empty() { Some(0.0) } else { parse_f64(text.trim_ascii_start()) };
    weight.ok_or(Error::InvalidArgument("One or more scores can't be converted into double"))
}

impl<A: Access> Store<A> {
    /// The elements of a list, set or sorted set, in the order that `sort` asks for. An item is
    /// `None` where a pattern in [`Sort::get`] finds nothing.
    ///
    /// ```
    /// use hotkv_core::{Db, Sort};
    ///
    /// let db = Db::in_memory();
    /// db.rpush("jobs", ["a", "b"])?;
    /// db.hset("job:a", [("cost", "30")])?;
    /// db.hset("job:b", [("cost", "4")])?;
    /// let cheapest = db.sort("jobs", Sort { by: Some(b"job:*->cost"), count: 1, ..Sort::default() })?;
    /// assert_eq!(cheapest, [Some("b".into())]);
    /// # Ok::<(), hotkv_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a value to compare as a number is not one. Patterns can name
    /// any key, so in a transaction they need [`atomically_any`](Self::atomically_any).
    #[doc(alias = "sort_ro")]
    pub fn sort(&self, key: impl AsRef<[u8]>, sort: Sort<'_>) -> Result<Vec<Option<Bytes>>> {
        let repeatable = self.is_transaction();
        self.run_sort([key.as_ref()], sort, |locked, [source]| {
            Sorter { locked, source, sort, name: Vec::new() }.run(repeatable)
        })
    }

    /// Replaces `destination` with a list of the results of [`sort`](Self::sort), and returns its
    /// length. Missing values become empty elements.
    pub fn sort_store(
        &self,
        destination: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
        sort: Sort<'_>,
    ) -> Result<usize> {
        self.run_sort(
            [destination.as_ref(), key.as_ref()],
            sort,
            |locked, [destination, source]| {
                let values = Sorter { locked, source, sort, name: Vec::new() }.run(true)?;
                let mut list = List::default();
                for value in &values {
                    list.push(End::Right, value.as_deref().unwrap_or_default());
                }
                locked.store(destination, list)?;
                Ok(values.len())
            },
        )
    }

    fn run_sort<const N: usize, R>(
        &self,
        keys: [&[u8]; N],
        sort: Sort<'_>,
        operation: impl FnOnce(&mut Locked<'_>, [Key<'_>; N]) -> Result<R>,
    ) -> Result<R> {
        if sort.reads_other_keys() {
            self.run_any(|locked| operation(locked, keys.map(|key| self.key(key))))
        } else {
            self.run_on(keys, operation)
        }
    }
}
