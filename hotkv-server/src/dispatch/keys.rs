//! Which words of a request are keys. Positions count from the command's name, which is 0.

use hotkv_core::number;

use crate::resp::Args;

/// Finds the keys of a whole request, or gives `None` if it is malformed.
pub(crate) type Finder = fn(Args) -> Option<Vec<usize>>;

/// Where a command's keys are: a fixed range, as COMMAND reports it, and any that move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys {
    /// 0 if there is no fixed key.
    pub(crate) first: i16,
    /// Counted from the end if negative: -1 is the last word.
    pub(crate) last: i16,
    pub(crate) step: i16,
    movable: Option<Movable>,
}

#[derive(Clone, Copy, Debug)]
enum Movable {
    CountedAt(usize),
    FoundBy(Finder),
}

impl Keys {
    pub(crate) const NONE: Self = Self::range(0, 0, 0);
    /// The first argument.
    pub(crate) const ONE: Self = Self::range(1, 1, 1);
    /// The first argument of a subcommand.
    pub(crate) const SUBCOMMAND: Self = Self::range(2, 2, 1);
    /// The first two arguments.
    pub(crate) const TWO: Self = Self::range(1, 2, 1);
    /// Every argument.
    pub(crate) const ALL: Self = Self::range(1, -1, 1);
    /// Every argument but the last, which is a timeout.
    pub(crate) const BEFORE_TIMEOUT: Self = Self::range(1, -2, 1);

    pub(crate) const fn range(first: i16, last: i16, step: i16) -> Self {
        Self { first, last, step, movable: None }
    }

    /// Adds the keys that follow their own count, which stands at `position`.
    pub(crate) const fn and_counted_at(self, position: usize) -> Self {
        Self { movable: Some(Movable::CountedAt(position)), ..self }
    }

    /// Adds the keys that only a look at the arguments can find.
    pub(crate) const fn and_found_by(self, finder: Finder) -> Self {
        Self { movable: Some(Movable::FoundBy(finder)), ..self }
    }

    pub(crate) fn are_movable(&self) -> bool {
        self.movable.is_some()
    }

    pub(crate) fn are_none(&self) -> bool {
        self.first == 0 && !self.are_movable()
    }

    /// Visits [the keys](Self::of) until one fails, and none of a malformed request.
    #[cfg(feature = "cluster")]
    #[inline]
    pub(crate) fn try_each<E>(
        &self,
        request: &Args,
        mut visit: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.are_movable() || self.step > 1 {
            std::hint::cold_path();
            return self.of(request).into_iter().flatten().try_for_each(visit);
        }
        (self.first as usize..self.end(request))
            .filter_map(|at| request.get(at))
            .try_for_each(&mut visit)
    }

    /// The position after the last fixed key.
    #[inline]
    fn end(&self, request: &Args) -> usize {
        match self.last {
            0 => 0,
            1.. => self.last as usize + 1,
            ..0 => (request.len() + 1).saturating_add_signed(self.last.into()),
        }
    }

    /// The keys of a request that suits the command's arity, or `None` if it is malformed.
    pub(crate) fn of<'a>(
        &self,
        request: &Args<'a>,
    ) -> Option<impl Iterator<Item = &'a [u8]> + use<'a>> {
        let (counted, found) = match self.movable {
            None => (0..0, Vec::new()),
            Some(Movable::FoundBy(finder)) => (0..0, finder(request.clone())?),
            Some(Movable::CountedAt(position)) => {
                let count = usize::try_from(number::parse_i64(request.get(position)?)?).ok()?;
                let last = position.checked_add(count).filter(|&last| last < request.len())?;
                (position + 1..last + 1, Vec::new())
            }
        };
        let fixed = (self.first as usize..self.end(request)).step_by(self.step.max(1) as usize);
        let request = request.clone();
        Some(fixed.chain(counted).chain(found).filter_map(move |position| request.get(position)))
    }
}
