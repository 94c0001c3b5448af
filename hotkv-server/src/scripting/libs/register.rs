//! `redis.register_function`.

use super::redis::raise_error;
use crate::scripting::bridge::{Lua, Pinned, Slot, Value};
use crate::scripting::header::{BAD_NAME, Flags, valid_name};

/// The most functions that one library may declare.
const MAX_FUNCTIONS: usize = 10_000;

/// A function as its library declared it.
pub struct Declaration {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
}

/// What the library that is loading has declared so far.
pub struct Loading {
    pub declared: Vec<Declaration>,
    /// An array with the callback of each declaration.
    pub callbacks: Pinned,
}

pub(super) fn register_function(lua: &mut Lua<'_>) -> usize {
    if let Err(problem) = register(lua) {
        raise_error(lua, problem);
    }
    0
}

fn register(lua: &mut Lua<'_>) -> Result<(), &'static str> {
    let mut loading = lua.session().loading.borrow_mut();
    let loading = loading
        .as_mut()
        .ok_or("redis.register_function can only be called on FUNCTION LOAD command")?;
    let callbacks = lua.push_pinned(loading.callbacks);
    let callback = lua.push_nil();
    let mut given = Given::default();
    match (lua.argument_count(), lua.argument(1)) {
        (1, Value::Table) => given.read_named(lua, callback)?,
        (1, _) => {
            return Err(
                "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
            );
        }
        (2, name) => {
            given.name = Some(
                text(name).ok_or("first argument to redis.register_function must be a string")?,
            );
            if lua.argument(2) != Value::Function {
                return Err("second argument to redis.register_function must be a function");
            }
            lua.push_copy(lua.slot(2));
            lua.replace(callback);
        }
        _ => return Err("wrong number of arguments to redis.register_function"),
    }
    let name = given.name.ok_or("redis.register_function must get a function name argument")?;
    if lua.get(callback) != Value::Function {
        return Err("redis.register_function must get a callback argument");
    }
    let name = valid_name(&name).ok_or(BAD_NAME)?;
    if loading.declared.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
        return Err("Function already exists in the library");
    }
    if loading.declared.len() == MAX_FUNCTIONS {
        return Err("Too many functions in the library");
    }
    lua.set_item(callbacks, loading.declared.len() + 1);
    loading.declared.push(Declaration { name, description: given.description, flags: given.flags });
    Ok(())
}

#[derive(Default)]
struct Given {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    flags: Flags,
}

impl Given {
    fn read_named(&mut self, lua: &mut Lua<'_>, callback: Slot) -> Result<(), &'static str> {
        let mut outcome = Ok(());
        lua.all_entries(lua.slot(1), |lua, key, value| {
            outcome = self.read_one(lua, key, value, callback);
            outcome.is_ok()
        });
        outcome
    }

    fn read_one(
        &mut self,
        lua: &mut Lua<'_>,
        key: Slot,
        value: Slot,
        callback: Slot,
    ) -> Result<(), &'static str> {
        let key = text(lua.get(key))
            .ok_or("named argument key given to redis.register_function is not a string")?;
        match (&key.to_ascii_lowercase()[..], lua.get(value)) {
            (b"function_name", name) => {
                self.name = Some(text(name).ok_or(
                    "function_name argument given to redis.register_function must be a string",
                )?);
            }
            (b"description", description) => {
                self.description = Some(text(description).ok_or(
                    "description argument given to redis.register_function must be a string",
                )?);
            }
            (b"callback", Value::Function) => {
                lua.push_copy(value);
                lua.replace(callback);
            }
            (b"callback", _) => {
                return Err(
                    "callback argument given to redis.register_function must be a function",
                );
            }
            (b"flags", Value::Table) => {
                self.flags = read_flags(lua, value).ok_or("unknown flag given")?
            }
            (b"flags", _) => {
                return Err(
                    "flags argument to redis.register_function must be a table representing function flags",
                );
            }
            _ => return Err("unknown argument given to redis.register_function"),
        }
        Ok(())
    }
}

fn read_flags(lua: &mut Lua<'_>, table: Slot) -> Option<Flags> {
    let mut flags = Flags::default();
    for position in 1.. {
        let item = lua.push_item(table, position);
        let (is_end, name) = (lua.get(item) == Value::Nil, text(lua.get(item)));
        lua.pop(1);
        if is_end {
            break;
        }
        flags = flags.with_named(&name?.to_ascii_lowercase())?;
    }
    Some(flags)
}

fn text(value: Value<'_>) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => Some(text.to_vec()),
        Value::Number(number) => Some(number.to_string().into_bytes()),
        _ => None,
    }
}
