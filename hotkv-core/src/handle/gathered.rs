use std::ops::{Deref, DerefMut};

/// Arguments gathered before locking, because an iterator is the user's code: it may be slow,
/// panic, or use the database.
///
/// The usual single argument needs no allocation, and unlike with a `SmallVec` the compiler sees
/// through collecting it.
pub(crate) enum Gathered<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> Gathered<T> {
    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        if self.is_empty() { *self = Self::One(item) } else { self.push_another(item) }
    }

    fn push_another(&mut self, item: T) {
        *self = match std::mem::take(self) {
            Self::One(first) => Self::Many(vec![first, item]),
            Self::Many(mut items) => {
                items.push(item);
                Self::Many(items)
            }
        };
    }
}

impl<T> Default for Gathered<T> {
    #[inline]
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T> Extend<T> for Gathered<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T> FromIterator<T> for Gathered<T> {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items = items.into_iter();
        let Some(first) = items.next() else { return Self::default() };
        let Some(second) = items.next() else { return Self::One(first) };
        Self::Many([first, second].into_iter().chain(items).collect())
    }
}

impl<T> Deref for Gathered<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

impl<T> DerefMut for Gathered<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::One(item) => std::slice::from_mut(item),
            Self::Many(items) => items,
        }
    }
}

impl<'a, T> IntoIterator for &'a Gathered<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
