//! The calls into a library, and how threads share what it creates.

use std::ffi::{CStr, CString, c_void};
use std::sync::{Mutex, OnceLock};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, to_ffi};
use arrow_data::ArrayData;
use featgen_operator::abi;

use super::library::Functions;
use crate::ops::Setup;

pub enum Trouble {
    /// The operator reported this.
    Failed(String),
    /// Completes "the operator ...".
    Broken(String),
}

/// What an operator is told of its feature.
pub struct Description {
    json: CString,
    /// Each key, then its value.
    keys: Vec<CString>,
    inputs: usize,
    is_sequence: bool,
}

impl Description {
    pub fn of(setup: &Setup) -> Self {
        let mut json = setup.keys.json.clone();
        // These can come from a group, which the operator does not see.
        if let Some(sequence) = setup.sequence {
            json["is_sequence"] = true.into();
            json["sequence_delim"] = sequence.delimiter.clone().into();
            if sequence.limit < usize::MAX {
                json["sequence_length"] = sequence.limit.into();
            }
        }
        let quoted = |value: &serde_json::Value| {
            CString::new(value.to_string()).expect("JSON escapes U+0000")
        };
        let pairs = json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let pair = |(key, value): (&String, &serde_json::Value)| {
            let bare = value.as_str().and_then(|text| CString::new(text).ok());
            Some([CString::new(key.as_str()).ok()?, bare.unwrap_or_else(|| quoted(value))])
        };
        Self {
            keys: pairs.filter_map(pair).flatten().collect(),
            json: quoted(&json),
            inputs: setup.sources.len(),
            is_sequence: setup.sequence.is_some(),
        }
    }
}

/// One feature's instances: a single one if it is shared, and otherwise as many as have run at once.
pub struct Instances {
    description: Description,
    is_shared: bool,
    first: Instance,
}

impl Instances {
    /// Also gives the reading that the operator chose for each input.
    pub fn new(
        functions: Functions,
        description: Description,
        is_shared: bool,
    ) -> Result<(Self, Vec<u8>), String> {
        let (first, readings) = Instance::create(functions, &description)?;
        Ok((Self { description, is_shared, first }, readings))
    }

    /// No thread waits for another, so a fork in mid-call costs the child one instance at most.
    pub fn process(
        &self,
        inputs: &ArrayData,
    ) -> Result<(FFI_ArrowArray, FFI_ArrowSchema), Trouble> {
        let mut instance = &self.first;
        loop {
            let turn = instance.busy.try_lock();
            if self.is_shared || turn.is_ok() {
                return instance.process(inputs).map_err(Trouble::Failed);
            }
            instance = match instance.next.get() {
                Some(next) => next,
                None => {
                    let (next, _) = Instance::create(instance.functions, &self.description)
                        .map_err(Trouble::Broken)?;
                    instance.next.get_or_init(|| Box::new(next))
                }
            };
        }
    }
}

struct Instance {
    functions: Functions,
    state: *mut c_void,
    busy: Mutex<()>,
    next: OnceLock<Box<Instance>>,
}

// SAFETY: the header lets any thread call an instance, and `Instances` lets calls overlap only
// where the config says that they may.
unsafe impl Send for Instance {}
unsafe impl Sync for Instance {}

impl Instance {
    fn create(functions: Functions, description: &Description) -> Result<(Self, Vec<u8>), String> {
        let keys = description.keys.iter().map(|text| text.as_ptr());
        let keys: Vec<_> = keys.chain([std::ptr::null()]).collect();
        let feature = abi::Feature {
            json: description.json.as_ptr(),
            keys: keys.as_ptr(),
            n_inputs: description.inputs as i64,
            is_sequence: description.is_sequence.into(),
        };
        let (mut state, mut readings) = (std::ptr::null_mut(), vec![0; description.inputs]);
        // SAFETY: the arguments are as the header says, and outlive the call.
        checked(|error| unsafe {
            (functions.create)(&feature, &mut state, readings.as_mut_ptr(), error)
        })
        .map_err(|why| format!("could not be created: {why}"))?;
        Ok((Self { functions, state, busy: Mutex::default(), next: OnceLock::new() }, readings))
    }

    fn process(&self, inputs: &ArrayData) -> Result<(FFI_ArrowArray, FFI_ArrowSchema), String> {
        let (mut inputs, types) = to_ffi(inputs).expect("the interface has every type of input");
        let (mut result, mut schema) = (FFI_ArrowArray::empty(), FFI_ArrowSchema::empty());
        // SAFETY: as in `create`. Dropping the Arrow structs releases those that are not yet released.
        checked(|error| unsafe {
            (self.functions.process)(
                self.state,
                &types,
                &mut inputs,
                &mut schema,
                &mut result,
                error,
            )
        })?;
        Ok((result, schema))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.functions.destroy {
            // SAFETY: `create` gave this state, and nothing uses it any more.
            unsafe { destroy(self.state) }
        }
    }
}

/// Lends a call the buffer for its message.
fn checked(call: impl FnOnce(&mut abi::Message) -> i32) -> Result<(), String> {
    let mut message = [0; size_of::<abi::Message>()];
    let status = call(&mut message);
    match CStr::from_bytes_until_nul(&message).map_or(&message[..], CStr::to_bytes) {
        _ if status == 0 => Ok(()),
        [] => Err(format!("status {status}, with no message")),
        text => Err(String::from_utf8_lossy(text).into_owned()),
    }
}
