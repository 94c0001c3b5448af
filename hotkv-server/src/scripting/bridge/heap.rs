//! Lua's memory: counting it, limiting it, and reusing small blocks.
//!
//! Blocks come from LuaJIT's own allocator, which keeps addresses within the 47 bits that its values
//! hold. It merges and splits them on every call, while a script frees and asks for the same few
//! sizes of closure, table and string on every run. So small blocks wait on lists by exact size.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use mlua_sys as ffi;

/// Lua's objects come in multiples of this size.
const STEP: usize = 4;
const LARGEST_SPARE: usize = 512;
/// The lists are emptied when they hold this much.
const MAX_SPARE_BYTES: usize = 4 << 20;

/// The start of a spare block, which holds the next one of its size.
type Link = *mut c_void;

pub(super) struct Heap {
    /// LuaJIT's allocator and its data.
    pub source: (ffi::lua_Alloc, *mut c_void),
    /// The bytes that Lua holds.
    pub used: Cell<usize>,
    pub limit: Cell<usize>,
    spares: [Cell<Link>; LARGEST_SPARE / STEP + 1],
    spare_bytes: Cell<usize>,
}

impl Heap {
    /// # Safety
    /// `source` is the allocator of an interpreter that lives for as long as this is used.
    pub unsafe fn new(source: (ffi::lua_Alloc, *mut c_void), used: usize) -> Self {
        Self {
            source,
            used: Cell::new(used),
            limit: Cell::new(usize::MAX),
            spares: [const { Cell::new(ptr::null_mut()) }; _],
            spare_bytes: Cell::new(0),
        }
    }

    /// Allocates, resizes or frees as a `lua_Alloc` does, and refuses growth past the limit.
    ///
    /// # Safety
    /// `block` is null, or a live block of this heap with at least `old_size` bytes.
    #[inline]
    pub unsafe fn resize(&self, block: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        let used = self.used.get() - old_size + size;
        if size > old_size && used > self.limit.get() {
            return ptr::null_mut();
        }
        // SAFETY: a block on a list is ours alone, aligned, and large enough for a link and for the
        // size of its list. Any other request goes unchanged to the allocator that owns the blocks.
        let resized = unsafe {
            match (block.is_null(), size) {
                (true, _) if let Some(spare) = self.take_spare(size) => spare,
                (false, 0) if let Some(list) = self.list(old_size) => {
                    block.cast::<Link>().write(list.replace(block));
                    self.spare_bytes.set(self.spare_bytes.get() + old_size);
                    if self.spare_bytes.get() > MAX_SPARE_BYTES {
                        self.release_spares();
                    }
                    ptr::null_mut()
                }
                _ => (self.source.0)(self.source.1, block, old_size, size),
            }
        };
        if size == 0 || !resized.is_null() {
            self.used.set(used);
        }
        resized
    }

    /// Gives the spare blocks back, so that they keep no memory from the system.
    #[cold]
    pub fn release_spares(&self) {
        for size in (0..=LARGEST_SPARE).step_by(STEP) {
            while let Some(block) = self.take_spare(size) {
                // SAFETY: the block came from this allocator, and nothing else refers to it.
                unsafe { (self.source.0)(self.source.1, block, size, 0) };
            }
        }
    }

    #[inline]
    fn list(&self, size: usize) -> Option<&Cell<Link>> {
        let fits = size >= size_of::<Link>() && size.is_multiple_of(STEP);
        self.spares.get(size / STEP).filter(|_| fits)
    }

    #[inline]
    fn take_spare(&self, size: usize) -> Option<*mut c_void> {
        let list = self.list(size).filter(|list| !list.get().is_null())?;
        self.spare_bytes.set(self.spare_bytes.get() - size);
        // SAFETY: `resize` wrote the link when it put the block on the list.
        Some(list.replace(unsafe { list.get().cast::<Link>().read() }))
    }
}
