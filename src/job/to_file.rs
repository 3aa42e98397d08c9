//! A run into one file.

use std::path::Path;

use super::publish::{Stage, resolve};
use super::{Event, Run};
use crate::table::{Format, Input, Sink, Source, TextSink, csv_layout, json_layout};
use crate::{Error, Plan, Result};

impl Run<'_> {
    /// Writes the rows of all the input's partitions, in order.
    pub(super) fn write_file(&mut self, input: &Input, path: &Path, format: Format) -> Result<()> {
        if self.job.resume {
            return Err(Error::file(
                path,
                "only a directory output can be resumed, as a file has no manifest",
            ));
        }
        let target = resolve(path)?;
        if target.exists() && !target.is_file() {
            return Err(Error::file(path, "it is not an ordinary file, so it cannot be replaced"));
        }
        let source = input.open(&self.job.text, &self.effort)?.whole;
        let plan = self.pipeline.bind(&source.schema())?;
        source.check(plan.inputs())?;

        let stage = Stage::new(target.parent().unwrap_or(&target))?;
        (self.observe)(Event::Started { rows: source.rows() });
        self.write_draft(&source, &plan, &stage.draft(), format)
            .map_err(|error| stage.blame(error, path))?;
        stage.swap(&stage.draft(), &target).map_err(|error| Error::file(path, error))
    }

    fn write_draft(
        &mut self,
        source: &dyn Source,
        plan: &Plan,
        draft: &Path,
        format: Format,
    ) -> Result<u64> {
        let (layout, codec) = match format {
            Format::Parquet => {
                return self.pour(source, Sink::ParquetFile(draft, self.job.compression));
            }
            Format::Arrow => return self.pour(source, Sink::Arrow(draft)),
            Format::JsonLines(codec) => (json_layout(), codec),
            Format::Csv(delimiter, codec) => {
                // Merged output has the same reserves first, and then one string.
                let delims: Vec<_> =
                    plan.columns().iter().map(|column| column.sequence_delim.clone()).collect();
                (csv_layout(plan.output_schema(), delimiter, &delims), codec)
            }
        };
        self.pour(source, Sink::Rows(&mut TextSink::create(draft, codec, layout)?))
    }
}
