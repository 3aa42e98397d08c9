//! What the service knows of tables, and the SQL instances that change them.

use base64::prelude::{BASE64_STANDARD, Engine};
use roxmltree::{Document, Node};
use ureq::http::Method;

use super::account::checked_url;
use super::client::Client;
use super::columns::Description;
use super::fault::{Fault, Outcome};
use super::name::{Partition, TableName, plain_name};
use super::sign::Request;
use super::sql;

impl Client {
    pub(super) fn tunnel_endpoint(&self, project: &str) -> Outcome<String> {
        if let Some(given) = &self.account.tunnel {
            return Ok(given.clone());
        }
        let request = request(Method::GET, project, "tunnel")
            .flag("service")
            .maybe("quotaName", self.account.quota.as_ref());
        let scheme = self.account.endpoint.split(':').next().unwrap_or_default();
        checked_url(
            &format!("{scheme}://{}", self.ask(&request)?.text.trim()),
            "the tunnel that the service names",
        )
    }

    pub(crate) fn describe(&self, table: &TableName) -> Outcome<Description> {
        let reply = self.ask(&about(table))?;
        serde_json::from_str(text(xml(&reply.text)?.root(), "Schema").unwrap_or_default())
            .map_err(unreadable)
    }

    pub(crate) fn describe_if_present(&self, table: &TableName) -> Outcome<Option<Description>> {
        match self.describe(table) {
            Err(fault) if fault.is_absence() => Ok(None),
            other => other.map(Some),
        }
    }

    /// The levels of each partition that begins with `prefix`, unchecked: an odd value in one that
    /// nobody wants does no harm.
    pub(crate) fn partitions(
        &self,
        table: &TableName,
        prefix: &Partition,
    ) -> Outcome<Vec<Vec<(String, String)>>> {
        let (mut found, mut marker) = (Vec::new(), None::<String>);
        loop {
            let request = about(table).flag("partitions").with("expectmarker", true);
            let request = request.maybe("partition", prefix.for_service()).maybe("marker", marker);
            let reply = match self.ask(&request) {
                Err(fault) if fault.is_absence() && found.is_empty() => return Ok(found),
                reply => reply?,
            };
            let page = xml(&reply.text)?;
            for partition in page.descendants().filter(|node| node.has_tag_name("Partition")) {
                let levels = partition.children().filter_map(|level| {
                    Some((level.attribute("Name")?.into(), level.attribute("Value")?.into()))
                });
                found.push(levels.collect());
            }
            marker = text(page.root(), "Marker").map(str::to_owned);
            if marker.is_none() {
                return Ok(found);
            }
        }
    }

    /// Makes the table unless another run does so first, and describes whichever now stands.
    pub(crate) fn create(
        &self,
        table: &TableName,
        wanted: &Description,
        drop_first: bool,
    ) -> Outcome<Description> {
        let name = sql::full_name(table);
        let statement = sql::create(&name, wanted)?;
        if drop_first {
            self.execute(table, &format!("DROP TABLE IF EXISTS {name};"))?;
        }
        match self.execute(table, &statement) {
            Ok(()) => self.describe(table),
            // The loser of a race can fail despite IF NOT EXISTS.
            Err(fault) => self.describe_if_present(table).ok().flatten().ok_or(fault),
        }
    }

    /// Runs a statement about `table`. It may run twice, if a reply is lost.
    fn execute(&self, table: &TableName, statement: &str) -> Outcome<()> {
        let project =
            plain_name("project", self.account.project.as_ref().unwrap_or(&table.project))?;
        let job = job(statement, table.schema.is_some());
        let submitted = self.ask(
            &request(Method::POST, project, "instances").body("application/xml", job.as_bytes()),
        )?;
        let location = submitted.location.ok_or_else(|| unreadable("it names no instance"))?;
        let id = location.rsplit('/').next().unwrap_or_default();
        let instance = || request(Method::GET, project, &format!("instances/{id}"));
        let has_status = |request: Request, wanted: &str| -> Outcome<bool> {
            let reply = self.ask(&request)?;
            let document = xml(&reply.text)?;
            Ok(text(document.root(), "Status")
                .ok_or_else(|| unreadable("it has no status"))?
                .eq_ignore_ascii_case(wanted))
        };
        self.poll(|| Ok(has_status(instance(), "Terminated")?.then_some(())))?;
        if has_status(instance().flag("taskstatus"), "Success")? {
            return Ok(());
        }
        let cause = task_result(&self.ask(&instance().flag("result"))?.text)?;
        let verb = statement.split(" IF ").next().unwrap_or_default();
        Err(Fault::lasting(format!("{verb} did not succeed (instance {id}): {cause}")))
    }
}

fn request(method: Method, project: &str, resource: &str) -> Request<'static> {
    Request::new(method, format!("/projects/{project}/{resource}")).with("curr_project", project)
}

fn about(name: &TableName) -> Request<'static> {
    request(Method::GET, &name.project, &format!("tables/{}", name.table))
        .maybe("curr_schema", name.schema.as_ref())
}

fn job(statement: &str, has_schema: bool) -> String {
    // Without the first two, an older project refuses FLOAT and DECIMAL(p,s). The others settle what `a.b` names.
    let settings = serde_json::json!({
        "odps.sql.type.system.odps2": "true",
        "odps.sql.decimal.odps2": "true",
        "odps.namespace.schema": has_schema.to_string(),
        "odps.sql.allow.namespace.schema": has_schema.to_string(),
    });
    let query = statement.replace("]]>", "]]]]><![CDATA[>");
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><Instance><Job><Priority>9</Priority><Tasks><SQL><Name>featgen_ddl</Name>\
         <Config><Property><Name>settings</Name><Value>{settings}</Value></Property></Config>\
         <Query><![CDATA[{query}]]></Query></SQL></Tasks></Job></Instance>"
    )
}

fn task_result(reply: &str) -> Outcome<String> {
    let document = xml(reply)?;
    let result = text(document.root(), "Result").unwrap_or_default();
    if !document.descendants().any(|node| node.attribute("Transform") == Some("Base64")) {
        return Ok(result.to_owned());
    }
    let bytes = BASE64_STANDARD
        .decode(result.split_whitespace().collect::<String>())
        .map_err(unreadable)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn xml(reply: &str) -> Outcome<Document<'_>> {
    Document::parse(reply).map_err(unreadable)
}

/// The text of the first element named `tag`, unless it is blank.
pub(super) fn text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.descendants()
        .find(|node| node.has_tag_name(tag))?
        .text()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Fault {
    Fault::lasting(format!("the reply is not MaxCompute's ({cause}); check the endpoint"))
}
