//! The native libraries that scripts can call.

pub(super) mod cjson;
mod cmsgpack;
pub(super) mod random;
pub(super) mod redis;
pub(super) mod register;
mod structs;

use super::bridge::{Lua, Slot, Value};

/// Pushes the table from which `sandbox.lua` takes everything that is written in Rust.
pub(super) fn push_natives(lua: &mut Lua<'_>) -> Slot {
    let natives = lua.push_table(0, 8);
    lua.set_field(natives, "redis", redis::push_library);
    lua.set_field(natives, "cjson", cjson::push_library);
    lua.set_field(natives, "cmsgpack", cmsgpack::push_library);
    lua.set_field(natives, "struct", structs::push_library);
    set_native(lua, natives, "random", random::random);
    set_native(lua, natives, "randomseed", random::randomseed);
    set_native(lua, natives, "register_function", register::register_function);
    natives
}

fn set_native<F>(lua: &mut Lua<'_>, table: Slot, name: &str, native: F)
where
    F: Fn(&mut Lua<'_>) -> usize + Copy + 'static,
{
    lua.set_field(table, name, |lua| lua.push_native(native));
}

/// The keys of a table that has only positive whole numbers for keys.
#[derive(Default)]
struct Positions {
    count: usize,
    highest: usize,
}

impl Positions {
    fn of(lua: &mut Lua<'_>, table: Slot) -> Option<Self> {
        let mut positions = Self::default();
        let only_positions = lua.all_entries(table, |lua, key, _| match lua.get(key) {
            Value::Number(key) if key >= 1.0 && key == f64::from(key as i32) => {
                positions.count += 1;
                positions.highest = positions.highest.max(key as usize);
                true
            }
            _ => false,
        });
        only_positions.then_some(positions)
    }
}

/// Appends each entry of a table with `encode`, in the order of the encoded bytes.
///
/// LuaJIT's own order differs from process to process. Scripts use encoded tables as members of sets
/// and lists, so equal tables must give equal bytes.
fn encode_entries_in_order(
    lua: &mut Lua<'_>,
    table: Slot,
    out: &mut Vec<u8>,
    mut encode: impl FnMut(&mut Lua<'_>, Slot, Slot, &mut Vec<u8>),
) {
    let start = out.len();
    let mut entries = Vec::new();
    lua.all_entries(table, |lua, key, value| {
        let from = out.len();
        encode(lua, key, value, out);
        entries.push(from..out.len());
        true
    });
    if !entries.is_sorted_by_key(|entry| &out[entry.clone()]) {
        entries.sort_unstable_by_key(|entry| &out[entry.clone()]);
        let end = out.len();
        entries.iter().for_each(|entry| out.extend_from_within(entry.clone()));
        out.drain(start..end);
    }
}
