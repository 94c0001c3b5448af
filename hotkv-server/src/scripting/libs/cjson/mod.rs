//! `cjson`, with the behaviour and messages of Lua CJSON 2.1.0.
//!
//! No JSON crate fits: scripts pass strings that are not UTF-8, numbers that only `strtod` reads, and
//! they match on the messages.

mod decode;
mod encode;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::set_native;
use crate::scripting::bridge::{Lua, Slot, Value};

/// How many results of `cjson.new()` may have their settings changed in one run.
const MAX_CONFIGURED: usize = 1024;
const ANY_DEPTH: RangeInclusive<usize> = 1..=i32::MAX as usize;
const ANY_COUNT: RangeInclusive<usize> = 0..=i32::MAX as usize;

#[derive(Clone, Copy, PartialEq)]
enum InvalidNumbers {
    Refuse,
    Spell,
    AsNull,
}

#[derive(Clone, Copy)]
struct Settings {
    sparse_as_object: bool,
    sparse_ratio: usize,
    sparse_safe: usize,
    encode_max_depth: usize,
    decode_max_depth: usize,
    precision: usize,
    /// Reported back to scripts; the buffer looks after itself.
    keep_buffer: bool,
    encode_invalid_numbers: InvalidNumbers,
    decode_invalid_numbers: bool,
}

impl Settings {
    const DEFAULT: Self = Self {
        sparse_as_object: false,
        sparse_ratio: 2,
        sparse_safe: 10,
        encode_max_depth: 1000,
        decode_max_depth: 1000,
        precision: 14,
        keep_buffer: true,
        encode_invalid_numbers: InvalidNumbers::Refuse,
        decode_invalid_numbers: true,
    };

    /// The settings of the instance whose function is running.
    #[inline]
    fn current(lua: &Lua<'_>) -> Self {
        let changed = lua.session().json.changed.borrow();
        if changed.is_empty() {
            return Self::DEFAULT;
        }
        changed.get(&lua.tag()).copied().unwrap_or(Self::DEFAULT)
    }
}

/// The settings of `cjson` and of each `cjson.new()`, by the tag on their functions.
#[derive(Default)]
pub struct Instances {
    created: Cell<u64>,
    changed: RefCell<BTreeMap<u64, Settings>>,
}

impl Instances {
    pub fn forget_settings(&self) {
        if !self.changed.borrow().is_empty() {
            self.changed.take();
        }
    }
}

pub(super) fn push_library(lua: &mut Lua<'_>) -> Slot {
    let created = &lua.session().json.created;
    let tag = created.replace(created.get() + 1);
    let library = lua.push_table(0, 16);
    macro_rules! set_tagged {
        ($($name:literal => $native:expr,)*) => {
            $(lua.set_field(library, $name, |lua| lua.push_tagged_native($native, tag));)*
        };
    }
    set_tagged! {
        "encode" => encode::encode,
        "decode" => decode::decode,
        "encode_sparse_array" => |lua| configure(lua, 3, |lua, settings| {
            switch(lua, &mut settings.sparse_as_object);
            integer(lua, 2, &mut settings.sparse_ratio, ANY_COUNT);
            integer(lua, 3, &mut settings.sparse_safe, ANY_COUNT);
        }),
        "encode_max_depth" => |lua| configure(lua, 1, |lua, settings| {
            integer(lua, 1, &mut settings.encode_max_depth, ANY_DEPTH);
        }),
        "decode_max_depth" => |lua| configure(lua, 1, |lua, settings| {
            integer(lua, 1, &mut settings.decode_max_depth, ANY_DEPTH);
        }),
        "encode_number_precision" => |lua| configure(lua, 1, |lua, settings| {
            integer(lua, 1, &mut settings.precision, 1..=14);
        }),
        "encode_keep_buffer" => |lua| configure(lua, 1, |lua, settings| {
            switch(lua, &mut settings.keep_buffer);
        }),
        "encode_invalid_numbers" => |lua| configure(lua, 1, |lua, settings| {
            invalid_numbers(lua, &mut settings.encode_invalid_numbers);
        }),
        "decode_invalid_numbers" => |lua| configure(lua, 1, |lua, settings| {
            switch(lua, &mut settings.decode_invalid_numbers);
        }),
    }
    set_native(lua, library, "new", |lua| {
        push_library(lua);
        1
    });
    lua.set_field(library, "null", Lua::push_null);
    lua.set_field(library, "_NAME", |lua| lua.push_string("cjson"));
    lua.set_field(library, "_VERSION", |lua| lua.push_string("2.1.0"));
    library
}

/// Runs a function that takes `count` optional settings and returns their values.
fn configure(lua: &mut Lua<'_>, count: usize, change: fn(&mut Lua<'_>, &mut Settings)) -> usize {
    if lua.argument_count() > count {
        lua.raise_argument(count + 1, "found too many arguments");
    }
    let mut settings = Settings::current(lua);
    change(lua, &mut settings);
    let changed = &lua.session().json.changed;
    if changed.borrow().len() >= MAX_CONFIGURED {
        lua.raise("too many cjson instances");
    }
    changed.borrow_mut().insert(lua.tag(), settings);
    count
}

fn integer(lua: &mut Lua<'_>, argument: usize, setting: &mut usize, range: RangeInclusive<usize>) {
    *setting = match usize::try_from(lua.optional_integer(argument, *setting as i64)) {
        Ok(value) if range.contains(&value) => value,
        _ => {
            let problem = format!("expected integer between {} and {}", range.start(), range.end());
            lua.raise_argument(argument, &problem)
        }
    };
    lua.push_number(*setting as f64);
}

fn switch(lua: &mut Lua<'_>, setting: &mut bool) {
    *setting = on_or_off(lua).unwrap_or(*setting);
    lua.push_boolean(*setting);
}

fn invalid_numbers(lua: &mut Lua<'_>, setting: &mut InvalidNumbers) {
    if lua.argument(1) == Value::String(b"null") {
        *setting = InvalidNumbers::AsNull;
    } else if let Some(on) = on_or_off(lua) {
        *setting = if on { InvalidNumbers::Spell } else { InvalidNumbers::Refuse };
    }
    match *setting {
        InvalidNumbers::AsNull => lua.push_string("null"),
        other => lua.push_boolean(other == InvalidNumbers::Spell),
    };
}

fn on_or_off(lua: &Lua<'_>) -> Option<bool> {
    match lua.argument(1) {
        Value::Nil => None,
        Value::Boolean(on) => Some(on),
        Value::String(b"on") => Some(true),
        Value::String(b"off") => Some(false),
        _ => lua
            .raise_argument(1, &format!("invalid option '{}'", lua.check_string(1).escape_ascii())),
    }
}

fn check_one_argument(lua: &Lua<'_>) {
    if lua.argument_count() != 1 {
        lua.raise_argument(1, "expected 1 argument");
    }
}
