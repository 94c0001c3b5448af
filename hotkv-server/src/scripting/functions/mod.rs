//! Function libraries.
//!
//! The engine's metadata holds their sources, so they are logged and replicated like any data. What is
//! compiled here is a cache, which every command refreshes before it looks.

mod commands;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use hotkv_core::AnyStore;
use hotkv_core::rdb::{dump_libraries, parse_libraries};

pub(crate) use self::commands::FAMILY;
use super::bridge::Pinned;
use super::header;
use super::libs::register::Declaration;
use super::vm::{Entry, Vm};
use crate::dispatch::{Failure, Outcome};

const METADATA_KEY: &str = "functions";
/// How long a library's code may take to declare its functions.
const LOAD_TIMEOUT: Duration = Duration::from_millis(500);
/// A stored library has met that limit once, perhaps on a faster or quieter machine.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Library {
    name: String,
    source: Vec<u8>,
    functions: Vec<Declaration>,
    callbacks: Pinned,
}

type ByName = BTreeMap<String, Arc<Library>>;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub libraries: usize,
    pub functions: usize,
}

#[derive(Default)]
pub(super) struct Libraries {
    /// The version of the metadata that this reflects.
    version: Option<u64>,
    installed: ByName,
    /// Each function's library and place in it, by its name in lower case.
    functions: HashMap<Vec<u8>, (Arc<Library>, usize)>,
    /// Every library whose callbacks are pinned, installed or not.
    compiled: Vec<Arc<Library>>,
}

impl Libraries {
    pub fn counts(&self) -> Counts {
        Counts { libraries: self.installed.len(), functions: self.functions.len() }
    }

    fn find(&self, name: &[u8]) -> Option<(&Declaration, Entry)> {
        let (library, index) =
            self.functions.get(name).or_else(|| self.functions.get(&name.to_ascii_lowercase()))?;
        Some((&library.functions[*index], Entry::Function(library.callbacks, index + 1)))
    }

    /// Catches up with the store, after a restart or a change that came from a primary. A library
    /// whose source is unchanged keeps its state.
    pub fn refresh(&mut self, vm: &mut Vm, store: &AnyStore) -> Outcome {
        let version = store.metadata_version();
        if self.version == Some(version) {
            return Ok(());
        }
        let sources = store
            .metadata(METADATA_KEY)?
            .map_or(Ok(Vec::new()), |stored| parse_libraries(&stored))?;
        self.change(vm, |libraries, vm| {
            let mut stored = ByName::new();
            for source in sources {
                let (name, _) = header::parse_library(&source)?;
                let library =
                    match libraries.installed.get(&name).filter(|library| library.source == source)
                    {
                        Some(library) => Arc::clone(library),
                        None => libraries.compile(vm, &source, RELOAD_TIMEOUT)?,
                    };
                stored.insert(name, library);
            }
            libraries.install(stored, |_| Ok(version))
        })
    }

    /// Adds a library and returns its name.
    fn load(
        &mut self,
        vm: &mut Vm,
        store: &AnyStore,
        source: &[u8],
        replace: bool,
    ) -> Outcome<String> {
        let (name, _) = header::parse_library(source)?;
        if !replace && self.installed.contains_key(&name) {
            return Err(Failure::new(format!("Library '{name}' already exists")));
        }
        self.change(vm, |libraries, vm| {
            let mut wanted = libraries.installed.clone();
            wanted.insert(name.clone(), libraries.compile(vm, source, LOAD_TIMEOUT)?);
            libraries.save(store, wanted)
        })?;
        Ok(name)
    }

    /// Stores the libraries of an imported file, once they have all compiled.
    #[cfg(feature = "cli")]
    pub fn import(&mut self, vm: &mut Vm, store: &AnyStore, sources: &[Vec<u8>]) -> Outcome {
        let mut wanted = ByName::new();
        for source in sources {
            let library = self.compile(vm, source, RELOAD_TIMEOUT).map_err(|failure| {
                let header = source.split(|&byte| byte == b'\n').next().unwrap_or_default();
                Failure::new(format!("{:?}: {}", Failure::excerpt(header), failure.message()))
            })?;
            wanted.insert(library.name.clone(), library);
        }
        self.save(store, wanted)
    }

    fn delete(&mut self, vm: &mut Vm, store: &AnyStore, name: &[u8]) -> Outcome {
        let mut wanted = self.installed.clone();
        wanted
            .remove(&*String::from_utf8_lossy(name))
            .ok_or_else(|| Failure::new("Library not found"))?;
        self.change(vm, |libraries, _| libraries.save(store, wanted))
    }

    fn flush(&mut self, vm: &mut Vm, store: &AnyStore) -> Outcome {
        self.change(vm, |libraries, _| libraries.save(store, ByName::new()))?;
        vm.collect_garbage();
        Ok(())
    }

    fn dump(&self) -> Vec<u8> {
        encode(&self.installed)
    }

    fn restore(
        &mut self,
        vm: &mut Vm,
        store: &AnyStore,
        payload: &[u8],
        policy: Policy,
    ) -> Outcome {
        let sources = parse_libraries(payload)?;
        self.change(vm, |libraries, vm| {
            let mut wanted =
                if policy == Policy::Flush { ByName::new() } else { libraries.installed.clone() };
            for source in sources {
                let library = libraries.compile(vm, &source, LOAD_TIMEOUT)?;
                if let Some(old) = wanted.insert(library.name.clone(), library)
                    && policy != Policy::Replace
                {
                    return Err(Failure::new(format!("Library {} already exists", old.name)));
                }
            }
            libraries.save(store, wanted)
        })
    }

    /// Makes a change, then releases the libraries that it replaced, or compiled in vain.
    fn change(
        &mut self,
        vm: &mut Vm,
        change: impl FnOnce(&mut Self, &mut Vm) -> Outcome,
    ) -> Outcome {
        let outcome = change(self, vm);
        let unused = self.compiled.extract_if(.., |library| Arc::strong_count(library) == 1);
        vm.release(unused.map(|library| library.callbacks));
        outcome
    }

    fn compile(&mut self, vm: &mut Vm, source: &[u8], timeout: Duration) -> Outcome<Arc<Library>> {
        let (name, code) = header::parse_library(source)?;
        let (functions, callbacks) = vm.load_library(code, timeout)?;
        let library = Arc::new(Library { name, source: source.to_vec(), functions, callbacks });
        self.compiled.push(Arc::clone(&library));
        Ok(library)
    }

    fn save(&mut self, store: &AnyStore, wanted: ByName) -> Outcome {
        self.install(wanted, |wanted| {
            store.set_metadata(
                METADATA_KEY,
                (!wanted.is_empty()).then(|| encode(wanted)).as_deref(),
            )?;
            Ok(store.metadata_version())
        })
    }

    /// Replaces all the libraries, unless two functions share a name or `store` fails.
    fn install(&mut self, wanted: ByName, store: impl FnOnce(&ByName) -> Outcome<u64>) -> Outcome {
        let mut functions = HashMap::new();
        for library in wanted.values() {
            for (index, Declaration { name, .. }) in library.functions.iter().enumerate() {
                if functions
                    .insert(name.to_ascii_lowercase().into_bytes(), (Arc::clone(library), index))
                    .is_some()
                {
                    return Err(Failure::new(format!("Function {name} already exists")));
                }
            }
        }
        self.version = Some(store(&wanted)?);
        (self.installed, self.functions) = (wanted, functions);
        Ok(())
    }
}

/// What FUNCTION RESTORE does with the libraries that are there.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Append,
    Replace,
    Flush,
}

fn encode(libraries: &ByName) -> Vec<u8> {
    dump_libraries(libraries.values().map(|library| &library.source[..]))
}
