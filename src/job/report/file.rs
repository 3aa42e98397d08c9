//! The report as a file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Report;
use crate::job::Job;
use crate::job::publish::{Stage, resolve};
use crate::{Error, Result};

const PAGE: &str = include_str!("page.html");
/// How each kind of report starts, by which an earlier one is known.
const JSON_START: &str = "{\n  \"featgen\": ";
const PAGE_START: &str = "<!doctype html><!-- featgen report -->";

/// A place for a report, checked before the run so that no run is wasted.
pub struct ReportFile<'j> {
    job: &'j Job,
    path: &'j Path,
    target: PathBuf,
    stage: Stage,
    pub is_page: bool,
}

impl<'j> ReportFile<'j> {
    pub fn prepare(job: &'j Job, path: &'j Path) -> Result<Self> {
        let refuse = |cause: &str| Err(Error::file(path, cause));
        let is_page = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html") => true,
            Some("json") => false,
            _ => return refuse("a report's name ends in .json or .html"),
        };
        let target = resolve(path)?;
        if target.starts_with(resolve(&job.input)?) || target.starts_with(resolve(&job.output)?) {
            return refuse("a report may not lie in the input or the output");
        }
        if target.exists() && !is_report(&target, if is_page { PAGE_START } else { JSON_START }) {
            return refuse("it exists and is no report of featgen's, so it is not replaced");
        }
        let stage = Stage::new(target.parent().unwrap_or(&target))?;
        Ok(Self { job, path, target, stage, is_page })
    }

    pub fn write(self, report: &Report) -> Result<()> {
        let write = || {
            let text = match self.is_page {
                true => self.page(report),
                false => serde_json::to_string_pretty(report)? + "\n",
            };
            std::fs::write(self.stage.draft(), text)?;
            self.stage.swap(&self.stage.draft(), &self.target)
        };
        write().map_err(|cause| {
            Error::file(self.path, format!("the features are written, but not the report: {cause}"))
        })
    }

    /// The page builds itself from JSON, in which no `<` is left to end its element.
    fn page(&self, report: &Report) -> String {
        let [input, output] = [&self.job.input, &self.job.output].map(|p| p.to_string_lossy());
        let data = json!({"input": input, "output": output, "report": report});
        PAGE.replacen("{{data}}", &data.to_string().replace('<', "\\u003c"), 1)
    }
}

/// An empty file passes too, as `mktemp` makes one.
fn is_report(path: &Path, start: &str) -> bool {
    let mut head = Vec::new();
    let mut read = || File::open(path)?.take(start.len() as u64).read_to_end(&mut head);
    path.is_file() && read().is_ok() && (head.is_empty() || head == start.as_bytes())
}
