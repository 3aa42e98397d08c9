//! A request, and its `Authorization` header.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha1::Sha1;
use sha2::Sha256;
use ureq::http::Method;

use super::account::Keys;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub(super) struct Request<'a> {
    pub method: Method,
    /// Below the endpoint's own path, which is not signed.
    pub path: String,
    parameters: Vec<(&'static str, String)>,
    /// Named in lower case.
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(method: Method, path: String) -> Self {
        Self { method, path, parameters: Vec::new(), headers: Vec::new(), body: &[] }
    }

    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.parameters.push((name, value.to_string()));
        self.parameters.sort();
        self
    }

    pub fn maybe(self, name: &'static str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |request, value| request.with(name, value))
    }

    pub fn flag(self, name: &'static str) -> Self {
        self.with(name, "")
    }

    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self.headers.sort();
        self
    }

    pub fn body(self, content_type: &'static str, body: &'a [u8]) -> Self {
        Self { body, ..self.header("content-type", content_type) }
    }

    /// The path and query as they are sent.
    pub fn target(&self) -> String {
        self.resource(|value| utf8_percent_encode(value, RESERVED).to_string())
    }

    fn resource(&self, escape: fn(&str) -> String) -> String {
        let mut resource = self.path.clone();
        for (i, (name, value)) in self.parameters.iter().enumerate() {
            resource.extend([
                if i == 0 { "?" } else { "&" },
                name,
                if value.is_empty() { "" } else { "=" },
                &escape(value),
            ]);
        }
        resource
    }

    /// Version 4 if a region is given, otherwise version 2.
    pub fn authorization(&self, keys: &Keys, region: Option<&str>, now: DateTime<Utc>) -> String {
        let content_type = self
            .headers
            .iter()
            .find(|(name, _)| *name == "content-type")
            .map_or("", |(_, value)| value);
        let mut text = format!("{}\n\n{content_type}\n{}\n", self.method, http_date(now));
        for (name, value) in self.headers.iter().filter(|(name, _)| name.starts_with("x-odps-")) {
            text.extend([name, ":", value, "\n"]);
        }
        text += &self.resource(str::to_owned);

        let (credential, key) = match region {
            None => (keys.id.clone(), keys.secret.clone().into_bytes()),
            Some(region) => {
                let scope =
                    [&now.format("%Y%m%d").to_string(), region, "odps", "aliyun_v4_request"];
                let first = format!("aliyun_v4{}", keys.secret).into_bytes();
                let key = scope.iter().fold(first, |key, step| mac::<Hmac<Sha256>>(&key, step));
                (format!("{}/{}", keys.id, scope.join("/")), key)
            }
        };
        format!("ODPS {credential}:{}", BASE64_STANDARD.encode(mac::<Hmac<Sha1>>(&key, &text)))
    }
}

pub(super) fn http_date(time: DateTime<Utc>) -> String {
    time.format("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

fn mac<M: Mac + KeyInit>(key: &[u8], text: &str) -> Vec<u8> {
    let mac = M::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values were made by PyODPS 0.13.3.
    #[test]
    fn signatures_equal_those_of_pyodps() {
        let keys = Keys { id: "testid".into(), secret: "testsecret".into(), token: None };
        let now = "2024-09-30T08:00:00Z".parse().unwrap();
        let table = |method| {
            Request::new(method, "/projects/p/tables/t".into()).header("x-odps-tunnel-version", "6")
        };
        let discover = Request::new(Method::GET, "/projects/p/tunnel".into()).flag("service");
        let read = (table(Method::GET)
            .with("downloadid", "D1")
            .flag("data")
            .flag("arrow")
            .with("rowrange", "(0,100)"))
        .with("columns", "a,b")
        .with("partition", "ds=1,hh=02")
        .header("odps-tunnel-date-transform", "v1");
        let write = (table(Method::PUT)
            .with("uploadid", "U1")
            .with("blockid", 0)
            .flag("arrow")
            .with("partition", "ds=1"))
        .body("application/octet-stream", b"unsigned")
        .header("content-encoding", "deflate");
        assert_eq!(
            write.target(),
            "/projects/p/tables/t?arrow&blockid=0&partition=ds%3D1&uploadid=U1"
        );
        for (request, v2, v4) in [
            (discover, "Cmmo/OTvaqE0AOucHDlVGdMYoHg=", "k7MmO03VZGvl9iKsRcthdJQUO7U="),
            (read, "VU5Dq9E1fSrFKz6KHjMKKe4CuQo=", "6U2bowTP+yw36hwC2IscK9Xy5qk="),
            (write, "MDC6luzFRvb6+z72tS24p2BloGk=", "MTvKtO/GGa5gRhzP/RMCipjICJw="),
        ] {
            assert_eq!(request.authorization(&keys, None, now), format!("ODPS testid:{v2}"));
            let expected = format!("ODPS testid/20240930/cn-hangzhou/odps/aliyun_v4_request:{v4}");
            assert_eq!(request.authorization(&keys, Some("cn-hangzhou"), now), expected);
        }
    }
}
