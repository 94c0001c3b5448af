//! Checking and borrowing what C passes in.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::{MaybeUninit, transmute_copy};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use hotkv_core::Timeout;

use crate::result::hkv_result::HKV_NULL_POINTER;
use crate::result::{Failure, Result};

/// A timeout that waits as long as it takes.
pub const HKV_FOREVER: u64 = 0;

/// A timeout that takes what is there and does not wait.
pub const HKV_NO_WAIT: u64 = 9_223_372_036_854_775_808;

/// Any bytes: a key, a value or a name. `hkv_str` makes one from a C string.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hkv_slice {
    /// The first byte. It may be NULL if there is none.
    pub data: *const c_void,
    /// How many bytes there are.
    pub len: usize,
}

impl hkv_slice {
    #[inline]
    pub(crate) fn of(bytes: &[u8]) -> Self {
        // Even an empty slice can be passed to `memcpy` and `printf`.
        let data = if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr().cast() };
        Self { data, len: bytes.len() }
    }

    #[inline]
    pub(crate) unsafe fn get<'a>(self) -> Result<&'a [u8]> {
        array(self.data.cast(), self.len)
    }

    /// `None` for a zeroed slice, which is how options leave one out.
    pub(crate) unsafe fn optional<'a>(self) -> Result<Option<&'a [u8]>> {
        Ok(Some(self.get()?).filter(|_| !self.data.is_null()))
    }
}

#[inline]
pub(crate) unsafe fn borrow<'a, T>(pointer: *const T) -> Result<&'a T> {
    Ok(pointer.as_ref().ok_or(HKV_NULL_POINTER)?)
}

#[inline]
pub(crate) unsafe fn array<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        Ok(&[])
    } else if items.is_null() {
        Err(HKV_NULL_POINTER.into())
    } else if count > isize::MAX.unsigned_abs() / size_of::<T>() {
        Err(Failure::invalid("a length is larger than any array"))
    } else {
        Ok(std::slice::from_raw_parts(items, count))
    }
}

/// Converts an array, all of which is checked first so that a bad item changes nothing.
#[inline]
pub(crate) unsafe fn each<'a, T: 'a, U>(
    items: *const T,
    count: usize,
    convert: impl Fn(&'a T) -> Result<U>,
) -> Result<impl ExactSizeIterator<Item = U>> {
    let items = array(items, count)?;
    items.iter().try_for_each(|item| convert(item).map(drop))?;
    Ok(items.iter().map(move |item| convert(item).ok().expect("it converted a moment ago")))
}

#[inline]
pub(crate) unsafe fn slices<'a>(
    items: *const hkv_slice,
    count: usize,
) -> Result<impl Iterator<Item = &'a [u8]>> {
    each(items, count, |slice| slice.get())
}

/// Copies options, for which all zeroes must be valid and mean the defaults.
pub(crate) unsafe fn or_defaults<T: Copy>(options: *const T) -> T {
    options.as_ref().copied().unwrap_or_else(|| std::mem::zeroed())
}

/// Looks up the meaning of a C enum. It comes as `MaybeUninit`, which the header shows as the enum
/// itself, because C can pass any number and Rust must not assume otherwise.
#[inline]
pub(crate) unsafe fn choose<E, T, const N: usize>(
    choice: MaybeUninit<E>,
    meanings: [(E, T); N],
) -> Result<T> {
    const { assert!(size_of::<E>() == size_of::<u32>()) };
    let number: u32 = transmute_copy(&choice);
    let chosen = meanings.into_iter().find(|(name, _)| transmute_copy::<E, u32>(name) == number);
    Ok(chosen.ok_or_else(|| Failure::invalid("an enum has none of its allowed values"))?.1)
}

pub(crate) unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    borrow(text)?;
    match CStr::from_ptr(text).to_bytes() {
        [] => Err(Failure::invalid("the folder's name is empty")),
        bytes => Ok(Path::new(OsStr::from_bytes(bytes))),
    }
}

#[inline]
pub(crate) fn timeout(millis: u64) -> Timeout {
    match millis {
        HKV_FOREVER => Timeout::Never,
        HKV_NO_WAIT => Timeout::Now,
        _ => Timeout::After(Duration::from_millis(millis)),
    }
}

/// Zero stands for `None` in limits and options.
pub(crate) fn nonzero<T: Default + PartialEq>(number: T) -> Option<T> {
    (number != T::default()).then_some(number)
}
