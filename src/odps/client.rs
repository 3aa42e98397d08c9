//! Signed HTTP, with retries.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use ureq::http::{Method, Response};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::account::{Account, variable};
use super::fault::{Fault, Kind, Outcome};
use super::retry::{Backoff, SILENCE};
use super::sign::{Request, http_date};

/// Told of waits that a user would otherwise wonder at.
pub(crate) type Notify = Arc<dyn Fn(&str) + Send + Sync>;

const WORTH_TELLING: Duration = Duration::from_millis(500);
const CONNECTING: Duration = Duration::from_secs(10);
/// How soon a waiting thread notices that its work is no longer wanted.
const NAP: Duration = Duration::from_millis(100);
/// What an endpoint that knows no v4 signatures says, in lower case.
const WANTS_V2: [&str; 4] =
    ["odps-0410051", "invalid or missing", "need ak v3 support", "accesskey acl denied"];

pub(crate) struct Client {
    pub(super) account: Account,
    /// The most to use at once in each direction.
    pub connections: usize,
    agent: Agent,
    notify: Notify,
    only_v2: AtomicBool,
    cancel: Arc<AtomicBool>,
    stopped: AtomicBool,
}

/// The text of a successful reply.
pub(super) struct Reply {
    pub location: Option<String>,
    pub text: String,
}

impl Client {
    pub(crate) fn from_env(
        connections: usize,
        cancel: Arc<AtomicBool>,
        notify: Notify,
    ) -> Outcome<Arc<Self>> {
        let account = Account::from_env()?;
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would carry the STS token to another host.
            .max_redirects(0)
            .user_agent(concat!("featgen/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECTING))
            .timeout_connect(Some(CONNECTING))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE))
            .max_idle_connections(connections.saturating_mul(2))
            .max_idle_connections_per_host(connections.saturating_mul(2))
            .tls_config(TlsConfig::builder().root_certs(authorities()?).build());
        let agent = config.build().new_agent();
        Ok(Arc::new(Self {
            account,
            connections,
            agent,
            notify,
            only_v2: false.into(),
            cancel,
            stopped: false.into(),
        }))
    }

    /// Makes every thread that uses this client give up at its next step.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub(super) fn check_wanted(&self) -> Outcome<()> {
        if self.stopped.load(Relaxed) || self.cancel.load(Relaxed) {
            return Err(Fault { kind: Kind::Unwanted, ..Fault::lasting("the run has stopped") });
        }
        Ok(())
    }

    /// Asks the service, as against the tunnel, until it answers.
    pub(super) fn ask(&self, request: &Request) -> Outcome<Reply> {
        self.retry(|_| {
            let send = |region| self.send(&self.account.endpoint, request, region);
            let region = self.account.region.as_deref().filter(|_| !self.only_v2.load(Relaxed));
            let response = match send(region) {
                Err(fault)
                    if region.is_some()
                        && WANTS_V2.iter().any(|s| fault.message.to_lowercase().contains(s)) =>
                {
                    self.only_v2.store(true, Relaxed);
                    send(None)
                }
                other => other,
            };
            Reply::read(response?)
        })
    }

    /// One attempt, signed afresh.
    pub(super) fn send(
        &self,
        endpoint: &str,
        request: &Request,
        region: Option<&str>,
    ) -> Outcome<Response<Body>> {
        self.check_wanted()?;
        let (keys, now) = (&self.account.keys, chrono::Utc::now());
        let mut head = ureq::http::Request::builder()
            .method(&request.method)
            .uri(format!("{endpoint}{}", request.target()))
            .header("date", http_date(now))
            .header("authorization", request.authorization(keys, region, now));
        let token = keys.token.as_deref().map(|token| ("authorization-sts-token", token));
        for (name, value) in request.headers.iter().copied().chain(token) {
            head = head.header(name, value);
        }
        let sent = match request.method {
            Method::GET => head.body(()).map(|request| self.agent.run(request)),
            _ => head.body(request.body).map(|request| self.agent.run(request)),
        };
        let response = (sent.map_err(ureq::Error::from).flatten())
            .map_err(|error| Fault::from(error).reworded(|cause| format!("{endpoint}: {cause}")))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, id) = (response.status().as_u16(), header(&response, "x-odps-request-id"));
        let text = Reply::read(response)?.text;
        Err(Fault::refusal(status, id.as_deref(), &keys.hide(&text)))
    }

    /// Repeats `attempt` while that may help. An attempt that makes progress resets the backoff that it is lent.
    pub(super) fn retry<T>(
        &self,
        mut attempt: impl FnMut(&mut Backoff) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut backoff = Backoff::default();
        loop {
            let fault = match attempt(&mut backoff) {
                Err(fault) if !fault.is_lasting() => fault,
                settled => return settled,
            };
            let Some(wait) = backoff.fail(fault.kind, Instant::now()) else {
                let fault = fault.reworded(|cause| {
                    format!("{cause}; gave up after {} attempts", backoff.failures())
                });
                return Err(Fault { kind: Kind::Lasting, ..fault });
            };
            if fault.kind == Kind::Throttled {
                (self.notify)(&format!(
                    "MaxCompute is throttling; trying again for up to 30 minutes: {fault}"
                ));
            } else if wait >= WORTH_TELLING {
                (self.notify)(&format!(
                    "trying MaxCompute again in {:.0} s: {fault}",
                    wait.as_secs_f64()
                ));
            }
            self.pause(wait)?;
        }
    }

    /// Repeats `look` until it finds what it waits for. How long work may take is for the service to say.
    pub(super) fn poll<T>(&self, mut look: impl FnMut() -> Outcome<Option<T>>) -> Outcome<T> {
        let mut wait = Duration::from_millis(20);
        loop {
            if let Some(found) = look()? {
                return Ok(found);
            }
            self.pause(wait)?;
            wait = (wait * 2).min(Duration::from_secs(2));
        }
    }

    /// Waits for another thread's result, unless the run stops. `None` means that the thread has ended.
    pub(crate) fn receive<T>(&self, results: &Receiver<T>) -> Outcome<Option<T>> {
        loop {
            match results.recv_timeout(NAP) {
                Err(RecvTimeoutError::Timeout) => self.check_wanted()?,
                received => return Ok(received.ok()),
            }
        }
    }

    fn pause(&self, wait: Duration) -> Outcome<()> {
        let end = Instant::now() + wait;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.check_wanted()?;
            std::thread::sleep(left.min(NAP));
        }
        Ok(())
    }
}

impl Reply {
    pub fn read(response: Response<Body>) -> Outcome<Self> {
        let (location, mut bytes) = (header(&response, "location"), Vec::new());
        response.into_body().into_reader().read_to_end(&mut bytes)?;
        Ok(Self { location, text: String::from_utf8_lossy(&bytes).into_owned() })
    }
}

pub(super) fn header(response: &Response<Body>, name: &str) -> Option<String> {
    response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned)
}

/// Private clouds have certificate authorities of their own.
fn authorities() -> Outcome<RootCerts> {
    let Some(path) = variable("SSL_CERT_FILE") else { return Ok(RootCerts::WebPki) };
    let pem = std::fs::read(&path)
        .map_err(|e| Fault::lasting(format!("cannot read SSL_CERT_FILE, {path}: {e}")))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(certificates.into())
}
