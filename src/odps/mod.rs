//! MaxCompute's protocol: the service that knows tables and runs SQL, and the tunnel that moves rows.
//!
//! The protocol has no published specification. This follows the vendor's open clients.

mod account;
mod client;
mod columns;
mod download;
mod fault;
mod framing;
mod messages;
mod name;
mod retry;
mod service;
mod sign;
mod sql;
mod tunnel;
mod types;
mod upload;

pub(crate) use client::{Client, Notify};
pub(crate) use columns::{Column, Description, Layout};
pub(crate) use download::Download;
pub(crate) use fault::{Fault, without_panic};
pub(crate) use framing::{Block, Encoding};
pub(crate) use messages::encode;
pub(crate) use name::{Address, Partition};
pub use sql::create_table_sql;
pub use types::{arrow_type, sql_type};
pub(crate) use upload::Upload;
