//! From a script's result to a reply.

use super::bridge::{Lua, Slot, Value};
use super::session::{ScriptError, check_output_size};
use crate::resp::Reply;

/// Deeper tables are answered with an error in their place. That also ends cycles.
const MAX_DEPTH: usize = 1000;

/// Writes the value in `slot`, and returns the errors among what it wrote.
pub(super) fn write_reply(lua: &mut Lua<'_>, slot: Slot, out: &mut Reply) -> Vec<ScriptError> {
    let script_speaks_resp3 = lua.session().reply.borrow().is_resp3();
    let start = out.bytes.len();
    let mut writer =
        Writer { out, start, script_speaks_resp3, max_depth: MAX_DEPTH, errors: Vec::new() };
    writer.value(lua, slot, 0);
    writer.errors
}

struct Writer<'a> {
    out: &'a mut Reply,
    start: usize,
    script_speaks_resp3: bool,
    max_depth: usize,
    errors: Vec<ScriptError>,
}

impl Writer<'_> {
    fn value(&mut self, lua: &mut Lua<'_>, slot: Slot, depth: usize) {
        check_output_size(lua, self.out.bytes.len() - self.start + size_of_val(&self.errors[..]));
        match lua.get(slot) {
            Value::String(text) => self.out.bulk(text),
            Value::Number(number) => self.out.integer(number as i64),
            Value::Boolean(value) if self.script_speaks_resp3 => self.boolean(value),
            Value::Boolean(true) => self.out.integer(1),
            Value::Table if depth < self.max_depth && lua.descend() => {
                self.table(lua, slot, depth + 1)
            }
            Value::Table => self.too_deep(),
            _ => self.out.null(),
        }
    }

    fn table(&mut self, lua: &mut Lua<'_>, table: Slot, depth: usize) {
        // One pass finds the length and, nearly always, that no field gives the table a special meaning.
        let (mut length, mut in_order, mut has_names) = (0, true, false);
        lua.all_entries(table, |lua, key, _| {
            match lua.get(key) {
                Value::Number(position) if position == (length + 1) as f64 => length += 1,
                Value::String(_) => has_names = true,
                _ => in_order = false,
            }
            true
        });
        if has_names && self.special(lua, table, depth) {
            return;
        }
        while !in_order && has_item(lua, table, length + 1) {
            length += 1;
        }
        self.out.array(length);
        for position in 1..=length {
            let item = lua.push_item(table, position);
            self.value(lua, item, depth);
            lua.pop(1);
        }
    }

    /// Writes a table whose field names another kind of reply, and says whether it was one.
    fn special(&mut self, lua: &mut Lua<'_>, table: Slot, depth: usize) -> bool {
        if let Some(error) = ScriptError::from_table(lua, table) {
            self.error(error);
            return true;
        }
        ["ok", "double", "big_number", "verbatim_string", "map", "set"].into_iter().any(|name| {
            let field = lua.push_field(table, name);
            let mut written = true;
            match (name, lua.get(field)) {
                ("ok", Value::String(text)) => self.out.simple(b'+', text),
                ("double", Value::Number(number)) => self.out.double(number),
                ("big_number", Value::String(digits)) => self.big_number(digits),
                ("verbatim_string", Value::Table) => written = self.verbatim(lua, field),
                ("map", Value::Table) => self.entries(lua, field, true, depth),
                ("set", Value::Table) => self.entries(lua, field, false, depth),
                _ => written = false,
            }
            lua.pop(1);
            written
        })
    }

    fn boolean(&mut self, value: bool) {
        match self.out.is_resp3() {
            true => self.out.simple(b'#', if value { b"t" } else { b"f" }),
            false => self.out.put(value),
        }
    }

    fn big_number(&mut self, digits: &[u8]) {
        let flatten = |&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte };
        match self.out.is_resp3() {
            true => self.out.simple(b'(', digits),
            false => self.out.bulk(&digits.iter().map(flatten).collect::<Vec<_>>()),
        }
    }

    fn verbatim(&mut self, lua: &mut Lua<'_>, table: Slot) -> bool {
        let (format, text) = (lua.push_field(table, "format"), lua.push_field(table, "string"));
        let written = match (lua.get(format), lua.get(text)) {
            (Value::String(format), Value::String(text)) => {
                self.out.verbatim(std::array::from_fn(|at| *format.get(at).unwrap_or(&b' ')), text);
                true
            }
            _ => false,
        };
        lua.pop(2);
        written
    }

    fn entries(&mut self, lua: &mut Lua<'_>, table: Slot, is_map: bool, depth: usize) {
        let count = lua.count_entries(table);
        if is_map {
            self.out.map(count)
        } else {
            self.out.set(count)
        }
        lua.all_entries(table, |lua, key, value| {
            self.value(lua, key, depth);
            if is_map {
                self.value(lua, value, depth);
            }
            true
        });
    }

    /// No further table is opened, since a cycle with two branches would double at every level.
    #[cold]
    fn too_deep(&mut self) {
        self.max_depth = 0;
        self.error(ScriptError::new("reached lua stack limit"));
    }

    fn error(&mut self, error: ScriptError) {
        self.out.simple(b'-', &error.message);
        self.errors.push(error);
    }
}

fn has_item(lua: &mut Lua<'_>, table: Slot, position: usize) -> bool {
    let item = lua.push_item(table, position);
    let found = lua.get(item) != Value::Nil;
    lua.pop(1);
    found
}
