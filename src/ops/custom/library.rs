//! From a shared library's bytes to its operators' functions.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::CStr;
use std::io::Write;
use std::sync::Mutex;

use featgen_operator::abi;
use libloading::os::unix;
use sha2::{Digest, Sha256};

use crate::resources::Resource;

const HOW_TO_PORT: &str = "PyFG's C++ libraries cannot be loaded: port the operator to \
     featgen_operator.h or the crate featgen-operator, as docs/custom-operators.md shows";

/// One operator's entry points. They stay valid, because no library is ever unloaded: its threads,
/// thread-local destructors and arrays can outlive any pipeline.
#[derive(Clone, Copy)]
pub struct Functions {
    pub create: abi::Create,
    pub process: abi::Process,
    pub destroy: Option<abi::Destroy>,
}

#[derive(Clone)]
pub struct Library {
    operators: BTreeMap<String, Functions>,
}

impl Resource for Library {
    /// Of its code, only what runs is ever paged in.
    fn memory(&self) -> usize {
        0
    }
}

impl Library {
    /// Equal bytes are loaded once in a process, however many pipelines it makes.
    pub fn load(bytes: &[u8]) -> Result<Self, String> {
        static LOADED: Mutex<BTreeMap<[u8; 32], Library>> = Mutex::new(BTreeMap::new());
        let digest = Sha256::digest(bytes).into();
        // The lock is only tried: one that a fork caught held would never be released.
        if let Some(known) = LOADED.try_lock().ok().and_then(|all| all.get(&digest).cloned()) {
            return Ok(known);
        }
        let library = Self::list(entry_point(bytes)?)?;
        if let Ok(mut all) = LOADED.try_lock() {
            all.insert(digest, library.clone());
        }
        Ok(library)
    }

    fn list(entry_point: abi::EntryPoint) -> Result<Self, String> {
        // SAFETY: every version of the interface returns a table that starts with its number.
        let table = unsafe { entry_point() };
        match unsafe { table.cast::<u32>().as_ref() } {
            Some(&abi::VERSION) => {}
            Some(version) => {
                return Err(format!(
                    "it was built for version {version} of the operator interface, and this featgen has \
                     version {}; rebuild it with this featgen's header or SDK",
                    abi::VERSION
                ));
            }
            None => return Err(format!("{}() returned NULL", abi::ENTRY_POINT)),
        }
        // SAFETY: this version's table holds that many operators, whose names are C strings.
        let abi::Library { n_operators, operators, .. } = unsafe { &*table };
        let operator = |at| {
            let &abi::Operator { name, create, process, destroy } =
                unsafe { operators.as_ref().and_then(|_| operators.add(at).as_ref()) }?;
            let name = unsafe { CStr::from_ptr(name.as_ref().map(|_| name)?) };
            let functions = Functions { create: create?, process: process?, destroy };
            Some((name.to_string_lossy().into_owned(), functions))
        };
        let operators = (0..*n_operators as usize).map(operator).collect::<Option<_>>();
        Ok(Self { operators: operators.ok_or("an operator lacks its name, create or process")? })
    }

    /// The error completes "the library ...".
    pub fn operator(&self, name: &str) -> Result<Functions, String> {
        self.operators.get(name).copied().ok_or_else(|| {
            let names: Vec<String> =
                self.operators.keys().map(|name| format!("`{name}`")).collect();
            format!("has no operator `{name}`; it has {}", names.join(", "))
        })
    }
}

/// A copy is loaded, never the file: a worker has only the bytes, and for a path that it has met
/// before, the system's loader would give the old code of a library that was since rebuilt.
fn entry_point(bytes: &[u8]) -> Result<abi::EntryPoint, String> {
    let foreign = || format!("not a featgen operator library. {HOW_TO_PORT}");
    if is_cut_short(bytes) {
        return Err("the file is cut short; copy or build it again".into());
    }
    // Loading runs a library's code, so one that cannot be ours is not loaded.
    memchr::memmem::find(bytes, abi::ENTRY_POINT.as_bytes()).ok_or_else(foreign)?;
    let copy = tempfile::Builder::new()
        .prefix("featgen-operator-")
        .tempfile()
        .and_then(|mut copy| copy.write_all(bytes).map(|()| copy))
        .map_err(|cause| format!("cannot copy it to the temporary directory (TMPDIR): {cause}"))?;
    // SAFETY: the config names this code to be run. With RTLD_NOW an absent symbol is an error
    // here, and not the end of the process in mid-run.
    let library =
        unsafe { unix::Library::open(Some(copy.path()), unix::RTLD_NOW | unix::RTLD_LOCAL) }
            .map_err(|error| {
                let cause = error.source().map_or(error.to_string(), ToString::to_string);
                format!("cannot load its copy in the temporary directory (TMPDIR): {cause}")
            })?;
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: the header declares this symbol's type.
    unsafe { library.get(abi::ENTRY_POINT) }.map(|symbol| *symbol).map_err(|_| foreign())
}

/// Whether a 64-bit ELF file ends before its section table does. The loader would die of SIGBUS.
fn is_cut_short(bytes: &[u8]) -> bool {
    let field = |at: usize, width: usize| {
        let digits = bytes.get(at..at + width)?.iter().rev();
        Some(digits.fold(0, |number, &byte| number << 8 | u128::from(byte)))
    };
    let end = || Some(field(0x28, 8)? + field(0x3a, 2)? * field(0x3c, 2)?);
    bytes.starts_with(b"\x7fELF\x02\x01") && end().is_none_or(|end| end > bytes.len() as u128)
}
