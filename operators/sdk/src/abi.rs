//! The declarations of `featgen_operator.h`, which documents them. featgen's host uses these too.

use std::ffi::{c_char, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

pub const VERSION: u32 = 1;
pub const ENTRY_POINT: &str = "featgen_library";

pub type Message = [u8; 1024];
pub type EntryPoint = unsafe extern "C" fn() -> *const Library;
pub type Create = unsafe extern "C" fn(&Feature, &mut *mut c_void, *mut u8, &mut Message) -> i32;
pub type Process = unsafe extern "C" fn(
    *mut c_void,
    &FFI_ArrowSchema,
    &mut FFI_ArrowArray,
    &mut FFI_ArrowSchema,
    &mut FFI_ArrowArray,
    &mut Message,
) -> i32;
pub type Destroy = unsafe extern "C" fn(*mut c_void);

#[repr(C)]
pub struct Feature {
    pub json: *const c_char,
    pub keys: *const *const c_char,
    pub n_inputs: i64,
    pub is_sequence: i32,
}

#[repr(C)]
pub struct Operator {
    pub name: *const c_char,
    pub create: Option<Create>,
    pub process: Option<Process>,
    pub destroy: Option<Destroy>,
}

#[repr(C)]
pub struct Library {
    pub abi_version: u32,
    pub n_operators: u32,
    pub operators: *const Operator,
}
