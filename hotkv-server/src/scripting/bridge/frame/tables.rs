//! Reading and writing tables. No method calls a metamethod, so none runs the script's code.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::{Lua, Slot};

impl Lua<'_> {
    /// Pushes `table[position]`.
    #[inline]
    pub fn push_item(&mut self, table: Slot, position: usize) -> Slot {
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_rawgeti_(self.raw, self.table_index(table), position as c_int) };
        self.pushed()
    }

    /// Pushes `table[name]`.
    #[inline]
    pub fn push_field(&mut self, table: Slot, name: &str) -> Slot {
        let field = self.push_string(name);
        // SAFETY: the slot holds a table, and the value takes the key's place.
        unsafe { ffi::lua_rawget_(self.raw, self.table_index(table)) };
        field
    }

    /// Pops a value into `table[position]`.
    #[inline]
    pub fn set_item(&mut self, table: Slot, position: usize) {
        self.top -= self.require(1);
        // SAFETY: the slot holds a table, and there is a value to pop.
        unsafe { ffi::lua_rawseti_(self.raw, self.table_index(table), position as c_int) };
    }

    /// Pops a value and the key below it into the table.
    #[inline]
    pub fn set_entry(&mut self, table: Slot) {
        self.top -= self.require(2);
        // SAFETY: the slot holds a table, and there are two values to pop.
        unsafe { ffi::lua_rawset(self.raw, self.table_index(table)) };
    }

    /// Sets `table[name]` to the value that `push` pushes.
    #[inline]
    pub fn set_field(&mut self, table: Slot, name: &str, push: impl FnOnce(&mut Self) -> Slot) {
        self.push_string(name);
        push(self);
        self.set_entry(table);
    }

    pub fn count_entries(&mut self, table: Slot) -> usize {
        let mut count = 0;
        self.all_entries(table, |_, _, _| {
            count += 1;
            true
        });
        count
    }

    /// Shows `visit` each key and value until it returns false, and says whether it saw them all.
    /// It must leave the stack as it finds it.
    #[inline]
    pub fn all_entries(
        &mut self,
        table: Slot,
        mut visit: impl FnMut(&mut Self, Slot, Slot) -> bool,
    ) -> bool {
        let key = self.push_nil();
        loop {
            self.require(1);
            // SAFETY: the slot holds a table. The key on top is popped, and replaced by the next
            // key and its value if there is one.
            if unsafe { ffi::lua_next(self.raw, self.table_index(table)) } == 0 {
                self.top -= 1;
                return true;
            }
            let value = self.pushed();
            if !visit(self, key, value) {
                self.pop(2);
                return false;
            }
            self.pop(1);
        }
    }

    #[inline]
    fn table_index(&self, table: Slot) -> c_int {
        // SAFETY: any positive index may be inspected.
        if unsafe { ffi::lua_type(self.raw, table.0) } != ffi::LUA_TTABLE {
            self.raise("internal error: not a table");
        }
        table.0
    }
}
