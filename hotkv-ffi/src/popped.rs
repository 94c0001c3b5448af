//! What every pop and move gives.

use hotkv_core::{
    AnyStore, Bytes, Moved, Outcome, Popped, PoppedMany, PoppedMember, PoppedMembers, Scored, Wait,
};
use smallvec::SmallVec;

use crate::db::{hkv_db, store};
use crate::input::{hkv_slice, slices};
use crate::output::{free_handle, give, new_handle};
use crate::result::hkv_result::{self, HKV_NOT_FOUND, HKV_NULL_POINTER, HKV_TIMED_OUT};
use crate::result::{Result, boundary};
use crate::wait::{Answer, Outputs};

/// One or more elements or members that were taken from one key. Its accessors give an empty
/// slice or zero for NULL, and for an index that is out of range.
pub struct hkv_popped {
    key: SmallVec<[u8; 32]>,
    items: Items,
}

enum Items {
    One(Scored),
    Many(Vec<Scored>),
}

#[inline]
fn unscored(member: Bytes) -> Scored {
    Scored { member, score: 0.0 }
}

impl From<Scored> for hkv_popped {
    fn from(scored: Scored) -> Self {
        Self { key: SmallVec::new(), items: Items::One(scored) }
    }
}

impl From<Bytes> for hkv_popped {
    fn from(value: Bytes) -> Self {
        unscored(value).into()
    }
}

impl From<Popped> for hkv_popped {
    #[inline]
    fn from(Popped { key, value }: Popped) -> Self {
        Self { key: key[..].into(), items: Items::One(unscored(value)) }
    }
}

impl From<Moved> for hkv_popped {
    fn from(Moved { source, value }: Moved) -> Self {
        Popped { key: source, value }.into()
    }
}

impl From<PoppedMany> for hkv_popped {
    fn from(PoppedMany { key, values }: PoppedMany) -> Self {
        Self { key: key[..].into(), items: Items::Many(values.into_iter().map(unscored).collect()) }
    }
}

impl From<PoppedMember> for hkv_popped {
    #[inline]
    fn from(PoppedMember { key, member, score }: PoppedMember) -> Self {
        Self { key: key[..].into(), items: Items::One(Scored { member, score }) }
    }
}

impl From<PoppedMembers> for hkv_popped {
    fn from(PoppedMembers { key, members }: PoppedMembers) -> Self {
        Self { key: key[..].into(), items: Items::Many(members) }
    }
}

impl<T: Into<hkv_popped>> Answer for Option<T>
where
    Self: Outcome,
{
    #[inline]
    fn fits(outputs: Outputs) -> bool {
        !outputs.popped.is_null()
    }

    #[inline]
    unsafe fn deliver(self, outputs: Outputs) -> Result {
        outputs.popped.write(new_handle(self.ok_or(HKV_TIMED_OUT)?.into()));
        Ok(())
    }
}

/// The body of a pop that does not wait.
#[inline]
pub(crate) unsafe fn pop<T: Into<hkv_popped>>(
    popped: *mut *mut hkv_popped,
    take: impl FnOnce() -> Result<Option<T>>,
) -> hkv_result {
    give(popped, || Ok(new_handle(take()?.ok_or(HKV_NOT_FOUND)?.into())))
}

/// The body of a pop that waits for one element or member. A busy queue has one ready, which
/// `take` gets from the first key for less than it costs to make a `Wait`.
#[inline(always)]
pub(crate) unsafe fn take_or_block<T: Into<hkv_popped>, W: Answer>(
    (db, keys, count): (*mut hkv_db, *const hkv_slice, usize),
    popped: *mut *mut hkv_popped,
    take: impl FnOnce(&AnyStore<'_>, &[u8]) -> hotkv_core::Result<Option<T>>,
    wait: impl FnOnce(&AnyStore<'_>, &mut dyn Iterator<Item = &[u8]>) -> Wait<W>,
) -> hkv_result {
    boundary(|| {
        if popped.is_null() {
            return Err(HKV_NULL_POINTER.into());
        }
        let (store, mut keys) = (store(db)?, slices(keys, count)?.peekable());
        // With a log, finding nothing waits for the disk, and must not delay joining the line. In
        // a transaction, all the keys must be checked.
        if !(store.is_durable() || store.is_transaction())
            && let Some(&first) = keys.peek()
            && let Some(taken) = take(&store, first)?
        {
            let mut handle = Box::new(taken.into());
            handle.key.extend_from_slice(first);
            popped.write(Box::into_raw(handle));
            return Ok(());
        }
        wait(&store, &mut keys).wait()?.deliver(Outputs::popped(popped))
    })
}

#[inline]
unsafe fn items<'a>(popped: *const hkv_popped) -> &'a [Scored] {
    match popped.as_ref().map(|popped| &popped.items) {
        Some(Items::One(item)) => std::slice::from_ref(item),
        Some(Items::Many(items)) => items,
        None => &[],
    }
}

#[inline]
unsafe fn value(popped: *const hkv_popped, index: usize) -> hkv_slice {
    hkv_slice::of(items(popped).get(index).map_or(&[], |item| &item.member))
}

#[inline]
unsafe fn score(popped: *const hkv_popped, index: usize) -> f64 {
    items(popped).get(index).map_or(0.0, |item| item.score)
}

/// The key that it was taken from. Only functions that take an array of keys fill it in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_key(popped: *const hkv_popped) -> hkv_slice {
    hkv_slice::of(popped.as_ref().map_or(&[], |popped| &popped.key))
}

/// The first element or member.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_value(popped: *const hkv_popped) -> hkv_slice {
    value(popped, 0)
}

/// The score of the first member, or 0 for an element of a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_score(popped: *const hkv_popped) -> f64 {
    score(popped, 0)
}

/// How many elements or members were taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_count(popped: *const hkv_popped) -> usize {
    items(popped).len()
}

/// An element or member, in the order of their taking.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_value_at(popped: *const hkv_popped, index: usize) -> hkv_slice {
    value(popped, index)
}

/// The score of a member, in the order of their taking.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_score_at(popped: *const hkv_popped, index: usize) -> f64 {
    score(popped, index)
}

/// Frees what was popped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_popped_free(popped: *mut hkv_popped) {
    free_handle(popped);
}
