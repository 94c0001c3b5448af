//! Names for streams of records, by which two databases tell whether they have diverged.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use crate::journal::Position;
use crate::{Error, Result};

/// A replica that has missed more forks than this needs a full copy.
const MAX_BRANCHES: usize = 32;
/// The end of the branch that is still being written.
const OPEN: Position = Position::MAX;
const MALFORMED: Error = Error::InvalidArgument("the replication history is malformed");

/// The branches that a database's records have come down.
///
/// A branch has a random id and only ever one writer: each start as a primary, and each promotion,
/// forks a new one. A database that has never been replicated has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(Vec<Branch>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Branch {
    id: u128,
    /// Where this history left it.
    end: Position,
}

impl History {
    /// The id of the present branch.
    pub fn id(&self) -> Option<u128> {
        self.0.last().map(|branch| branch.id)
    }

    /// The id of the branch before it, and the offset at which that was left.
    pub fn parent(&self) -> Option<(u128, u64)> {
        self.0.iter().nth_back(1).map(|branch| (branch.id, branch.end))
    }

    /// Whether both go back to the same first primary.
    pub fn is_related_to(&self, other: &Self) -> bool {
        self.0.first().zip(other.0.first()).is_some_and(|(ours, theirs)| ours.id == theirs.id)
    }

    /// Whether both have the same records up to `offset`.
    pub(crate) fn agrees_with(&self, other: &Self, offset: Position) -> bool {
        let covers = |branch: &&Branch| branch.end >= offset;
        let is_shared = |ours: &Branch| other.0.iter().filter(covers).any(|it| it.id == ours.id);
        self.0.iter().filter(covers).any(is_shared)
    }

    /// This history, continued from `offset` on a new branch.
    pub(crate) fn forked_at(&self, offset: Position) -> Self {
        // A replica learns of its primary's forks before it gets to them.
        let cut = |branch: &Branch| Branch { end: branch.end.min(offset), ..*branch };
        let mut branches: Vec<_> = self.0.iter().map(cut).collect();
        if branches.len() == MAX_BRANCHES {
            // The first one stays, to tell relatives by.
            branches.remove(1);
        }
        let random = || u128::from(RandomState::new().hash_one(offset));
        branches.push(Branch { id: random() << 64 | random(), end: OPEN });
        Self(branches)
    }
}

/// As `id:end,id:end,id`, oldest first.
impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|branch| match branch.end {
            OPEN => write!(f, "{:x}", branch.id),
            end => write!(f, "{:x}:{end},", branch.id),
        })
    }
}

impl FromStr for History {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let branch = |text: &str| {
            let (id, end) = match text.split_once(':') {
                Some((id, end)) => (id, parse_offset(end)?),
                None => (text, OPEN),
            };
            Some(Branch { id: u128::from_str_radix(id, 16).ok()?, end })
        };
        let branches = text.split_terminator(',').take(MAX_BRANCHES + 1).map(branch);
        let branches: Vec<_> = branches.collect::<Option<_>>().ok_or(MALFORMED)?;
        let is_in_place = |(index, branch): (usize, &Branch)| {
            (branch.end == OPEN) == (index + 1 == branches.len())
        };
        let is_valid =
            branches.len() <= MAX_BRANCHES && branches.iter().enumerate().all(is_in_place);
        is_valid.then_some(Self(branches)).ok_or(MALFORMED)
    }
}

/// How far a database has come, and by which way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The way.
    pub history: History,
    /// The bytes of all the records so far.
    pub offset: u64,
}

/// As `offset@history`.
impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.offset, self.history)
    }
}

impl FromStr for Standing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (offset, history) = text.split_once('@').ok_or(MALFORMED)?;
        Ok(Self { offset: parse_offset(offset).ok_or(MALFORMED)?, history: history.parse()? })
    }
}

/// The limit leaves room for every later record.
fn parse_offset(text: &str) -> Option<Position> {
    text.parse().ok().filter(|offset| *offset < 1 << 62)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn histories_agree_up_to_the_first_fork_between_them() {
        let first = History::default().forked_at(0);
        let (left, right) = (first.forked_at(100), first.forked_at(70));
        assert!(first.agrees_with(&first, 500));
        assert!(left.agrees_with(&first, 100) && !left.agrees_with(&first, 101));
        assert!(left.agrees_with(&right, 70) && !right.agrees_with(&left, 71));
        assert!(!History::default().agrees_with(&History::default(), 0));
    }

    #[test]
    fn a_fork_disowns_what_it_never_reached() {
        let first = History::default().forked_at(0);
        let early = first.forked_at(100).forked_at(40);
        assert!(early.agrees_with(&first, 40) && !early.agrees_with(&first, 41));
    }

    #[test]
    fn a_long_history_stays_bounded_and_related() {
        let first = History::default().forked_at(0);
        let last = (1..100).fold(first.clone(), |history, offset| history.forked_at(offset));
        assert_eq!(last.0.len(), MAX_BRANCHES);
        assert!(last.is_related_to(&first));
        assert!(!last.is_related_to(&History::default().forked_at(0)));
        let standing = Standing { history: last, offset: 123 };
        assert_eq!(standing.to_string().parse(), Ok(standing));
    }

    #[test]
    fn malformed_text_is_refused() {
        assert_eq!("0@".parse(), Ok(Standing::default()));
        let too_long = format!("1@{}a", "a:1,".repeat(MAX_BRANCHES));
        for text in ["", "1", "-1@a", "1@x", "1@a,b", "1@a:1", "9223372036854775808@a", &too_long] {
            assert_eq!(text.parse::<Standing>(), Err(MALFORMED), "{text}");
        }
    }
}
