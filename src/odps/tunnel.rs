//! What downloads and uploads share: the requests about one partition, and the state of a session.

use std::sync::Arc;

use serde::Deserialize;
use ureq::Body;
use ureq::http::{Method, Response};

use super::client::{Client, Reply};
use super::columns::Description;
use super::fault::Outcome;
use super::name::Address;
use super::service::unreadable;
use super::sign::Request;

pub(super) struct Tunnel {
    pub client: Arc<Client>,
    endpoint: String,
    address: Address,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Session {
    #[serde(rename = "DownloadID", alias = "UploadID")]
    pub id: String,
    status: String,
    pub record_count: Option<i64>,
    /// Left as it came, since it means nothing until the session is ready.
    schema: serde_json::Value,
    pub uploaded_block_list: Option<Vec<StoredBlock>>,
}

#[derive(Deserialize)]
pub(super) struct StoredBlock {
    #[serde(rename = "BlockID")]
    pub id: u64,
}

impl Session {
    pub fn status(&self) -> String {
        self.status.to_lowercase()
    }

    pub fn table(&self) -> Outcome<Description> {
        Description::deserialize(&self.schema).map_err(unreadable)
    }
}

impl Tunnel {
    pub fn new(client: &Arc<Client>, address: &Address) -> Outcome<Self> {
        Ok(Self {
            client: client.clone(),
            endpoint: client.tunnel_endpoint(&address.table.project)?,
            address: address.clone(),
        })
    }

    pub fn request<'a>(&self, method: Method) -> Request<'a> {
        let Address { table, partition } = &self.address;
        let schema =
            table.schema.as_ref().map(|schema| format!("/schemas/{schema}")).unwrap_or_default();
        Request::new(method, format!("/projects/{}{schema}/tables/{}", table.project, table.table))
            .with("curr_project", &table.project)
            .maybe("partition", partition.for_tunnel())
            .maybe("quotaName", self.client.account.quota.as_ref())
            .header("x-odps-tunnel-version", "6")
            .header("odps-tunnel-date-transform", "v1")
    }

    /// One attempt. The tunnel is always signed with version 2.
    pub fn send(&self, request: &Request) -> Outcome<Response<Body>> {
        self.client.send(&self.endpoint, request, None)
    }

    pub fn session(&self, request: &Request) -> Outcome<Session> {
        let reply = self.client.retry(|_| Reply::read(self.send(request)?))?;
        serde_json::from_str(&reply.text).map_err(unreadable)
    }
}
