//! The C functions behind an [`Operator`]. Each trusts its arguments to be as the header says.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use arrow_array::StructArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};

use crate::abi::{self, Message};
use crate::{Feature, Operator, Result};

impl abi::Library {
    #[doc(hidden)]
    pub const fn of(operators: &'static [abi::Operator]) -> Self {
        let (n_operators, operators) = (operators.len() as u32, operators.as_ptr());
        Self { abi_version: abi::VERSION, n_operators, operators }
    }
}

impl abi::Operator {
    #[doc(hidden)]
    pub const fn of<T: Operator>(name_with_nul: &'static str) -> Self {
        assert!(CStr::from_bytes_with_nul(name_with_nul.as_bytes()).is_ok());
        Self {
            name: name_with_nul.as_ptr().cast(),
            create: Some(create::<T>),
            process: Some(process::<T>),
            destroy: Some(destroy::<T>),
        }
    }
}

unsafe extern "C" fn create<T: Operator>(
    feature: &abi::Feature,
    instance: &mut *mut c_void,
    readings: *mut u8,
    error: &mut Message,
) -> i32 {
    let (inputs, is_sequence) = (feature.n_inputs as usize, feature.is_sequence != 0);
    // SAFETY: the JSON is a C string, and there is a reading for each input.
    let (json, readings) =
        unsafe { (CStr::from_ptr(feature.json), std::slice::from_raw_parts_mut(readings, inputs)) };
    guarded(error, || {
        let json = serde_json::from_slice(json.to_bytes())?;
        let operator = T::create(&Feature { json, inputs, is_sequence })?;
        for (input, reading) in readings.iter_mut().enumerate() {
            *reading = operator.reading(input) as u8;
        }
        *instance = Box::into_raw(Box::new(operator)).cast();
        Ok(())
    })
}

unsafe extern "C" fn process<T: Operator>(
    instance: *mut c_void,
    inputs_schema: &FFI_ArrowSchema,
    inputs: &mut FFI_ArrowArray,
    result_schema: &mut FFI_ArrowSchema,
    result: &mut FFI_ArrowArray,
    error: &mut Message,
) -> i32 {
    guarded(error, || {
        // The inputs are moved out, since the operator may keep them or return one of them.
        let inputs = std::mem::replace(inputs, FFI_ArrowArray::empty());
        // SAFETY: `create` made the instance, and the inputs are valid and match their schema.
        let (operator, inputs) =
            unsafe { (&*instance.cast::<T>(), from_ffi(inputs, inputs_schema)?) };
        let column = operator.process(StructArray::from(inputs).columns())?;
        (*result, *result_schema) = to_ffi(&column.to_data())?;
        Ok(())
    })
}

unsafe extern "C" fn destroy<T>(instance: *mut c_void) {
    // SAFETY: `create` boxed the instance, and this is its last use.
    let operator = unsafe { Box::from_raw(instance.cast::<T>()) };
    // There is nobody left to tell of a panic.
    let _ = caught(|| drop(operator));
}

/// Turns an error or a panic into a status and a message.
fn guarded(error: &mut Message, work: impl FnOnce() -> Result<()>) -> i32 {
    let Err(message) = caught(|| work().map_err(|cause| cause.to_string())).flatten() else {
        return 0;
    };
    let end = message.floor_char_boundary(error.len() - 1);
    error[..end].copy_from_slice(&message.as_bytes()[..end]);
    error[end] = 0;
    1
}

/// Gives a panic's message and place, and keeps them off standard error.
fn caught<T>(work: impl FnOnce() -> T) -> std::result::Result<T, String> {
    thread_local!(static CATCHING: Cell<bool> = const { Cell::new(false) });
    thread_local!(static PANIC: Cell<Option<String>> = const { Cell::new(None) });
    static HOOK: Once = Once::new();
    // A shared library has a standard library of its own, so this is not the host's hook.
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location().filter(|_| CATCHING.get()) {
            Some(place) => {
                let cause = panic.payload_as_str().unwrap_or("no message");
                PANIC.set(Some(format!("a panic at {place}: {cause}")));
            }
            None => usual(panic),
        }));
    });
    CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(false);
    let panic = PANIC.take();
    outcome.map_err(|_| panic.unwrap_or_else(|| "a panic".into()))
}
