//! A failed exchange with MaxCompute, and whether another attempt could succeed.

use std::fmt::{self, Display};
use std::io;

use serde_json::Value;

use crate::Error;

pub(crate) type Outcome<T> = Result<T, Fault>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Lasting,
    Passing,
    /// The quota is busy, which can last much longer than an outage.
    Throttled,
    /// The run was cancelled.
    Unwanted,
}

#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(super) kind: Kind,
    /// The service's name for it, or empty.
    pub(super) code: String,
    pub(super) message: String,
}

/// A gateway may answer with a whole web page.
const LONGEST_QUOTE: usize = 300;

impl Fault {
    pub(crate) fn lasting(cause: impl Display) -> Self {
        Self { kind: Kind::Lasting, code: String::new(), message: cause.to_string() }
    }

    pub(super) fn passing(cause: impl Display) -> Self {
        Self { kind: Kind::Passing, ..Self::lasting(cause) }
    }

    /// Reads a refusal, which is XML from the service, JSON from the tunnel and anything from a gateway.
    pub(super) fn refusal(status: u16, request_id: Option<&str>, body: &str) -> Self {
        let json = serde_json::from_str::<Value>(body).ok();
        let xml = roxmltree::Document::parse(body).ok();
        let field = |name: &str| match (&json, &xml) {
            (Some(json), _) => json[name].as_str(),
            (_, Some(xml)) => super::service::text(xml.root(), name),
            _ => None,
        };
        let code = field("Code").unwrap_or_default();
        let kind = match (code, status) {
            ("TableModified" | "NoSuchDownload" | "NoSuchUpload" | "StatusConflict", _) => {
                Kind::Lasting
            }
            ("FlowExceeded" | "SlotExceeded" | "QPSExceeded", _) | (_, 429) => Kind::Throttled,
            ("CorruptedDataStream", _) | (_, 408 | 500..) => Kind::Passing,
            _ => Kind::Lasting,
        };
        let text = field("Message")
            .map_or_else(|| body.trim().chars().take(LONGEST_QUOTE).collect(), str::to_owned);
        let said: Vec<&str> = [code, &text].into_iter().filter(|part| !part.is_empty()).collect();
        let id = request_id
            .or(field("RequestId"))
            .map(|id| format!(", request id {id}"))
            .unwrap_or_default();
        let message = format!("{} (HTTP {status}{id})", said.join(": ")).trim_start().to_owned();
        Self { kind, code: code.to_owned(), message }
    }

    pub(super) fn is_lasting(&self) -> bool {
        matches!(self.kind, Kind::Lasting | Kind::Unwanted)
    }

    pub(super) fn is_absence(&self) -> bool {
        matches!(self.code.as_str(), "NoSuchObject" | "NoSuchTable" | "NoSuchPartition")
    }

    pub(crate) fn at(self, place: impl Display) -> Error {
        match self.kind {
            Kind::Unwanted => Error::Interrupted,
            _ => Error::Table { place: place.to_string(), message: self.message },
        }
    }

    pub(super) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }
}

/// Arrow's decoder can panic on a malformed batch, and a thread that dies must still report.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Fault::lasting("a batch is malformed")))
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// A reply that breaks off or arrives damaged.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::passing(error)
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::{
            ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Protocol, Timeout,
        };
        match &error {
            // How rustls reports a certificate that it does not trust.
            Io(cause)
                if cause.kind() == io::ErrorKind::InvalidData
                    && cause.to_string().contains("certificate") =>
            {
                Self::lasting(cause)
            }
            Io(cause) => Self::passing(cause),
            Timeout(_) | HostNotFound | ConnectionFailed | ConnectProxyFailed(_) | Protocol(_) => {
                Self::passing(error)
            }
            _ => Self::lasting(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_read_in_every_form() {
        let xml = "<Error><Code>NoSuchObject</Code><Message>gone</Message><RequestId>R1</RequestId></Error>";
        let json = r#"{"Code": "SlotExceeded", "Message": "busy"}"#;
        let modified = r#"{"Code": "TableModified", "Message": "changed"}"#;
        for (status, id, body, kind, message) in [
            (404, None, xml, Kind::Lasting, "NoSuchObject: gone (HTTP 404, request id R1)"),
            (
                403,
                Some("R2"),
                json,
                Kind::Throttled,
                "SlotExceeded: busy (HTTP 403, request id R2)",
            ),
            (500, None, modified, Kind::Lasting, "TableModified: changed (HTTP 500)"),
            (502, None, "<html><p>Bad gateway", Kind::Passing, "<html><p>Bad gateway (HTTP 502)"),
            (408, None, "", Kind::Passing, "(HTTP 408)"),
        ] {
            let fault = Fault::refusal(status, id, body);
            assert_eq!((fault.kind, fault.message.as_str()), (kind, message));
        }
    }
}
