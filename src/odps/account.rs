//! Keys and endpoints, from the variables and the file that MaxCompute's other clients read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ureq::http::Uri;

use super::fault::{Fault, Outcome};

const ID: &str = "ALIBABA_CLOUD_ACCESS_KEY_ID";
const SECRET: &str = "ALIBABA_CLOUD_ACCESS_KEY_SECRET";
const TOKEN: &str = "ALIBABA_CLOUD_SECURITY_TOKEN";
const ENDPOINT: &str = "ODPS_ENDPOINT";
const TUNNEL: &str = "ODPS_TUNNEL_ENDPOINT";
const FILE: &str = "ODPS_CONFIG_FILE_PATH";
const HOME_FILE: &str = ".odps_config.ini";

/// Has no `Debug`, so that it cannot be printed.
pub(super) struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

impl Keys {
    /// A server may quote the request in its refusal.
    pub fn hide(&self, text: &str) -> String {
        self.token
            .iter()
            .fold(text.replace(&self.secret, "***"), |text, token| text.replace(token, "***"))
    }
}

pub(super) struct Account {
    pub keys: Keys,
    pub endpoint: String,
    pub tunnel: Option<String>,
    pub region: Option<String>,
    /// Runs the DDL, in place of the table's own project.
    pub project: Option<String>,
    pub quota: Option<String>,
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Account {
    pub fn from_env() -> Outcome<Self> {
        Self::find(variable, std::env::home_dir())
    }

    fn find(variable: impl Fn(&str) -> Option<String>, home: Option<PathBuf>) -> Outcome<Self> {
        let named = variable(FILE)
            .map(|path| File::read(Path::new(&path)))
            .transpose()?
            .unwrap_or_default();
        let usual = home.map(|home| home.join(HOME_FILE)).filter(|path| path.exists());
        let usual = usual.map(|path| File::read(&path)).transpose()?.unwrap_or_default();
        let setting =
            |key, name| named.get(key).or_else(|| variable(name)).or_else(|| usual.get(key));

        let of_variables = || {
            pair([variable(ID), variable(SECRET)], variable(TOKEN), [ID, SECRET], "the environment")
        };
        let keys = named.keys().or_else(of_variables).or_else(|| usual.keys());
        let keys = keys.ok_or_else(|| {
            missing(&format!("{ID} and {SECRET}"), "`access_id` and `access_key`")
        })??;
        let endpoint =
            setting("end_point", ENDPOINT).ok_or_else(|| missing(ENDPOINT, "`end_point`"))?;
        let endpoint = checked_url(&endpoint, ENDPOINT)?;
        Ok(Self {
            keys,
            tunnel: variable(TUNNEL).map(|url| checked_url(&url, TUNNEL)).transpose()?,
            region: variable("ODPS_REGION_NAME").or_else(|| region_of(&endpoint)),
            project: setting("project_name", "ODPS_PROJECT_NAME"),
            quota: variable("QUOTA_NAME"),
            endpoint,
        })
    }
}

fn missing(variables: &str, keys: &str) -> Fault {
    Fault::lasting(format!(
        "set {variables}, or put {keys} in ~/{HOME_FILE} or in the file that {FILE} names"
    ))
}

/// Half a pair is a mistake, never a reason to look in the next place.
fn pair(
    values: [Option<String>; 2],
    token: Option<String>,
    names: [&str; 2],
    place: &str,
) -> Option<Outcome<Keys>> {
    match values {
        [None, None] => None,
        [Some(id), Some(secret)] => Some(Ok(Keys { id, secret, token })),
        [id, _] => {
            let [present, absent] = if id.is_some() { names } else { [names[1], names[0]] };
            Some(Err(Fault::lasting(format!("{place} has {present} but no {absent}"))))
        }
    }
}

pub(super) fn checked_url(url: &str, name: &str) -> Outcome<String> {
    match url.parse::<Uri>() {
        Ok(uri) if matches!(uri.scheme_str(), Some("http" | "https")) => {
            Ok(url.trim_end_matches('/').to_owned())
        }
        _ => Err(Fault::lasting(format!(
            "{name} must be a URL that begins with https:// or http://, not `{url}`"
        ))),
    }
}

fn region_of(endpoint: &str) -> Option<String> {
    let label = endpoint.split_once("://service.")?.1.split(['.', '/', ':']).next()?;
    let region = label.trim_end_matches("-vpc").trim_end_matches("-internal");
    region.contains('-').then(|| region.to_owned())
}

#[derive(Default)]
struct File {
    path: String,
    values: HashMap<String, String>,
}

impl File {
    fn read(path: &Path) -> Outcome<Self> {
        let bytes = std::fs::read(path)
            .map_err(|e| Fault::lasting(format!("cannot read {}: {e}", path.display())))?;
        let values = (encoding_rs::UTF_8.decode(&bytes).0.lines())
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
            .collect();
        Ok(Self { path: path.display().to_string(), values })
    }

    fn get(&self, key: &str) -> Option<String> {
        self.values.get(key).filter(|value| !value.is_empty()).cloned()
    }

    fn keys(&self) -> Option<Outcome<Keys>> {
        let names = ["access_id", "access_key"];
        pair(names.map(|name| self.get(name)), None, names, &self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(variables: &[(&str, &str)], home: &Path) -> Outcome<Account> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        Account::find(variable, Some(home.to_owned()))
    }

    #[test]
    fn keys_come_whole_from_the_first_place_that_has_them() {
        let home = tempfile::tempdir().unwrap();
        let named = home.path().join("named.ini");
        std::fs::write(
            &named,
            "\u{feff}access_id = named\r\n# access_id=old\r\naccess_key=a=b\r\n",
        )
        .unwrap();
        std::fs::write(
            home.path().join(HOME_FILE),
            "access_id=home\naccess_key=h\nend_point=http://h/api/",
        )
        .unwrap();
        let variables = [(FILE, named.to_str().unwrap()), (ID, "env"), (SECRET, "e"), (TOKEN, "t")];
        for (skipped, id, secret, token) in
            [(0, "named", "a=b", None), (1, "env", "e", Some("t")), (3, "home", "h", None)]
        {
            let Account { keys, endpoint, .. } = find(&variables[skipped..], home.path()).unwrap();
            assert_eq!((&*keys.id, &*keys.secret, keys.token.as_deref()), (id, secret, token));
            assert_eq!(endpoint, "http://h/api");
        }
        let half = find(&variables[2..], home.path()).err().unwrap();
        assert_eq!(half.message, format!("the environment has {SECRET} but no {ID}"));
    }

    #[test]
    fn the_region_is_read_from_the_host() {
        for (host, region) in [
            ("service.cn-hangzhou.example", Some("cn-hangzhou")),
            ("service.ap-southeast-1-vpc.example", Some("ap-southeast-1")),
            ("service.odps.example", None),
            ("service.odps-internal.example", None),
            ("127.0.0.1:80", None),
        ] {
            assert_eq!(region_of(&format!("https://{host}/api")).as_deref(), region);
        }
    }
}
