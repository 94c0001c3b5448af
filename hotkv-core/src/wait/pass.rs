//! The order in which the lines of one key are served.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::registry::Place;

/// The next place of each line, taken in order of arrival.
#[derive(Default)]
pub(super) struct Pass {
    /// Holds the place while there is just one, so that the usual pass does not allocate.
    only: Option<Place>,
    several: BinaryHeap<Reverse<Place>>,
}

impl Pass {
    #[inline]
    pub(super) fn push(&mut self, place: Place) {
        if self.only.is_none() && self.several.is_empty() {
            self.only = Some(place);
        } else {
            self.several.extend(self.only.take().into_iter().chain([place]).map(Reverse));
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Place> {
        self.only.take().or_else(|| self.several.pop().map(|Reverse(place)| place))
    }
}
