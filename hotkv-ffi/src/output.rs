//! Handing results to C, and taking them back.

use std::any::Any;
use std::ptr::NonNull;
use std::time::Duration;

use hotkv_core::Bytes;

use crate::input::hkv_slice;
use crate::result::hkv_result::HKV_NULL_POINTER;
use crate::result::{Result, boundary, hkv_result};

/// Runs `body` and stores its result. It checks `output` first, so that nothing is taken from a
/// queue with nowhere to go.
#[inline]
pub(crate) unsafe fn give<T>(output: *mut T, body: impl FnOnce() -> Result<T>) -> hkv_result {
    boundary(|| {
        NonNull::new(output).ok_or(HKV_NULL_POINTER)?.write(body()?);
        Ok(())
    })
}

/// Like [`give`], for a result that the caller may decline.
#[inline]
pub(crate) unsafe fn offer<T>(output: *mut T, body: impl FnOnce() -> Result<T>) -> hkv_result {
    boundary(|| body().map(|value| store_unless_null(output, value)))
}

#[inline]
pub(crate) unsafe fn store_unless_null<T>(output: *mut T, value: T) {
    if !output.is_null() {
        output.write(value);
    }
}

#[inline]
pub(crate) fn new_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

#[inline]
pub(crate) unsafe fn free_handle<T>(handle: *mut T) {
    boundary(|| {
        drop(NonNull::new(handle).map(|handle| Box::from_raw(handle.as_ptr())));
        Ok(())
    });
}

/// An array that C reads directly, followed by the data that it points into.
#[repr(C)]
struct Listing<V> {
    view: V,
    _owner: Box<dyn Any>,
}

/// `items` may point into the heap data of `owner`. `view` wraps their address and count.
pub(crate) fn new_listing<T: 'static, V>(
    items: Vec<T>,
    owner: impl Any,
    view: impl FnOnce(*const T, usize) -> V,
) -> *mut V {
    let view = view(items.as_ptr(), items.len());
    new_handle(Listing { view, _owner: Box::new((items, owner)) }).cast()
}

pub(crate) unsafe fn free_listing<V>(view: *mut V) {
    free_handle(view.cast::<Listing<V>>());
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Elements of a list, or keys.
#[repr(C)]
pub struct hkv_values {
    /// The array.
    pub items: *const hkv_slice,
    /// Its length.
    pub count: usize,
}

impl hkv_values {
    pub(crate) fn new(values: Vec<Bytes>) -> *mut Self {
        let items = values.iter().map(|value| hkv_slice::of(value)).collect();
        new_listing(items, values, |items, count| Self { items, count })
    }
}

/// Frees values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hkv_values_free(values: *mut hkv_values) {
    free_listing(values);
}
