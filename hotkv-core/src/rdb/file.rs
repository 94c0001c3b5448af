//! The outline of a file: a header, keys among other items, and a checksum.

use std::io::Read;

use bytes::Bytes;

use super::Summary;
use super::error::{Flaw, ImportError, Result, ensure};
use super::input::Input;
use super::value::{Values, module_name};
use crate::engine::{Engine, Locked};
use crate::number::parse_i64;
use crate::types::string::MAX_LEN;

/// That of Redis 7.0. Older files have encodings that no later Redis writes.
pub(super) const OLDEST_VERSION: u16 = 10;
/// That of Redis 8.8.
const NEWEST_VERSION: u16 = 14;
/// That of Valkey 9.0 and 9.1, which has its own header and gives some tags another meaning.
const VALKEY_VERSION: u16 = 80;

// The tags of items. Any other is the type of a key.
const KEY_METADATA: u8 = 243;
const VALKEY_SLOT_IMPORT: u8 = 243;
const SLOT_SIZES: u8 = 244;
pub(super) const FUNCTION: u8 = 245;
const MODULE_STATE: u8 = 247;
const IDLE_TIME: u8 = 248;
const FREQUENCY: u8 = 249;
const PROPERTY: u8 = 250;
const TABLE_SIZES: u8 = 251;
const EXPIRY: u8 = 252;
const DATABASE: u8 = 254;
const END: u8 = 255;

/// Fills an empty engine that nobody else uses yet.
pub(super) fn load(file: &mut dyn Read, engine: &Engine) -> crate::Result<Summary, ImportError> {
    let mut locked = engine.lock_any().map_err(|error| ImportError {
        offset: 0,
        key: None,
        flaw: error.into(),
    })?;
    let mut loader = Loader {
        input: Input::new(file, MAX_LEN),
        values: Values::new(locked.now()),
        summary: Summary::default(),
        database: 0,
        key: Vec::new(),
        is_in_key: false,
    };
    let outcome = loader.read_header().and_then(|()| loader.read_items(&mut locked));
    locked.finish();
    let Loader { input, summary, database, key, is_in_key, .. } = loader;
    outcome.map(|()| summary).map_err(|flaw| ImportError {
        offset: input.offset(),
        key: is_in_key.then(|| (database, Bytes::from(key))),
        flaw,
    })
}

struct Loader<'a> {
    input: Input<'a>,
    values: Values,
    summary: Summary,
    database: u64,
    key: Vec<u8>,
    is_in_key: bool,
}

/// What the items before a key have said about it.
#[derive(Default)]
struct Preface {
    expiry: Option<i64>,
    has_module_metadata: bool,
}

impl Loader<'_> {
    fn read_header(&mut self) -> Result<()> {
        let header: [u8; 9] = self.input.array()?;
        let version_after = |magic: &[u8]| -> Option<u16> {
            str::from_utf8(header.strip_prefix(magic)?).ok()?.parse().ok()
        };
        let complaint = match (version_after(b"REDIS"), version_after(b"VALKEY")) {
            (Some(OLDEST_VERSION..=NEWEST_VERSION), _) => return Ok(()),
            (_, Some(VALKEY_VERSION)) => {
                self.values.is_valkey = true;
                return Ok(());
            }
            (Some(version @ ..OLDEST_VERSION), _) => format!(
                "RDB version {version} is older than Redis 7.0; load the file into Redis 7 and \
                 save it again"
            ),
            (Some(version), _) | (_, Some(version)) => {
                format!("RDB version {version} is newer than Redis 8.8 and Valkey 9.1")
            }
            (None, None) => "it is not an RDB file of Redis or Valkey".into(),
        };
        Err(Flaw::Unsupported(complaint))
    }

    fn read_items(&mut self, locked: &mut Locked<'_>) -> Result<()> {
        let mut preface = Preface::default();
        loop {
            match self.input.byte()? {
                END => return self.input.finish(),
                DATABASE => self.database = self.input.number()?,
                EXPIRY => preface.expiry = Some(self.input.time()?),
                PROPERTY => self.read_property()?,
                FUNCTION => self.summary.libraries.push(self.input.string(&mut Vec::new())?.into()),
                MODULE_STATE => {
                    let name = module_name(self.input.number()?);
                    self.skip_module_data()?;
                    if self.summary.modules.last() != Some(&name) {
                        self.summary.modules.push(name);
                    }
                }
                VALKEY_SLOT_IMPORT if self.values.is_valkey => {
                    return Err(Flaw::Unsupported(
                        "it was saved while slots were moving in; save it again afterwards".into(),
                    ));
                }
                KEY_METADATA => {
                    for _ in 0..self.input.number()? {
                        let _class: [u8; 4] = self.input.array()?;
                        self.skip_module_data()?;
                        preface.has_module_metadata = true;
                    }
                }
                FREQUENCY => _ = self.input.byte()?,
                IDLE_TIME => self.skip_numbers(1)?,
                TABLE_SIZES => self.skip_numbers(2)?,
                SLOT_SIZES => self.skip_numbers(3)?,
                tag => {
                    self.input.string(&mut self.key)?;
                    self.is_in_key = true;
                    self.read_key(tag, std::mem::take(&mut preface), locked)?;
                    self.is_in_key = false;
                }
            }
        }
    }

    fn read_property(&mut self) -> Result<()> {
        let (mut name, mut value) = (Vec::new(), Vec::new());
        match (self.input.string(&mut name)?, self.input.string(&mut value)?) {
            (b"ctime", seconds) => {
                self.summary.saved_at = parse_i64(seconds).and_then(|it| it.try_into().ok());
            }
            (b"aof-base", b"1") => {
                return Err(Flaw::Unsupported(
                    "it is only the start of an append-only log, and lacks the later writes; have \
                     Redis SAVE, and import that file"
                        .into(),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_key(&mut self, tag: u8, preface: Preface, locked: &mut Locked<'_>) -> Result<()> {
        if preface.has_module_metadata {
            return Err(Flaw::Unsupported("a module has attached data to it".into()));
        }
        let engine = locked.engine();
        let database = engine.database(self.database.try_into().unwrap_or(usize::MAX));
        let database = database.map_err(|_| {
            Flaw::Unsupported(format!("\"databases\" is set to only {}", engine.databases()))
        })?;
        let is_live = preface.expiry.is_none_or(|expiry| expiry >= locked.now());
        let Some(value) = self.values.read(tag, &mut self.input)?.filter(|_| is_live) else {
            self.summary.expired_keys += 1;
            return Ok(());
        };
        let key = engine.hasher.key(database, &self.key);
        ensure(locked.entry(key).is_none(), "a key occurs twice")?;
        locked.put(key, value, preface.expiry)?;
        self.summary.keys += 1;
        Ok(())
    }

    fn skip_numbers(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.input.number().map(drop))
    }

    /// Each value that a module saves follows a number that tells its type.
    fn skip_module_data(&mut self) -> Result<()> {
        loop {
            match self.input.number()? {
                0 => return Ok(()),
                1 | 2 => self.skip_numbers(1)?,
                3 => _ = self.input.array::<4>()?,
                4 => _ = self.input.array::<8>()?,
                5 => _ = self.input.string(&mut Vec::new())?,
                _ => return Err(Flaw::Damaged("a module's data is malformed")),
            }
        }
    }
}
