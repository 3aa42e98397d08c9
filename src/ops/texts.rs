//! What the text operators share: they take whole texts, and treat those of a list one by one.

use super::{Batch, Built, Failure, Kernel, Misfit, Setup, Signature};
use crate::column::{Column, Read, Shape, Split, TextWriter, ValueType, Want};
use crate::finish::{DefaultRule, Output};

/// A string is one text, neither split nor trimmed.
pub const WHOLE: Read = Read::new(Want::Text, Split::Never);

/// Turns one text into another.
pub trait Rewrite: Send + Sync + 'static {
    /// Buffers that serve a whole batch.
    type Scratch;

    fn scratch(&self) -> Self::Scratch;

    /// Appends what the text becomes. It may stop as soon as `output` is longer than `room`.
    fn rewrite(&self, text: &str, scratch: &mut Self::Scratch, output: &mut String, room: usize);
}

/// The feature that rewrites each text of its input.
pub fn rewriter(rewrite: impl Rewrite, setup: &Setup, dimension: usize) -> Built {
    let usual = setup.output(ValueType::String, dimension);
    Built::new(Rewriter(rewrite), [WHOLE], Output { default: DefaultRule::WholeText, ..usual })
}

/// Fails if the `bytes` that `done` of `all` parts have taken do not fit, and foretells the whole.
#[inline]
pub fn reserve_so_far(batch: &Batch, bytes: usize, done: usize, all: usize) -> Result<(), Failure> {
    batch.reserve(bytes).or_else(|_| batch.reserve(bytes.div_ceil(done).saturating_mul(all)))
}

struct Rewriter<R>(R);

impl<R: Rewrite> Kernel for Rewriter<R> {
    fn adapt(&self, signature: &mut Signature, shapes: &[Shape]) -> Result<(), Misfit> {
        signature.output.uncut = shapes[0].depth > 0;
        Ok(())
    }

    fn run<'a>(&'a self, batch: &mut Batch<'a, '_>) -> Result<Column<'a>, Failure> {
        let cells = &batch.inputs[0].cells;
        let texts = cells.values.texts();
        let bytes = texts.iter().map(|text| text.len()).sum::<usize>().min(batch.room);
        let (mut writer, mut scratch) =
            (TextWriter::with_capacity(texts.len(), bytes), self.0.scratch());
        for text in texts {
            self.0.rewrite(text, &mut scratch, &mut writer.text, batch.room);
            writer.end();
            reserve_so_far(batch, writer.text.len(), writer.len(), texts.len())?;
        }
        Ok(cells.with_values(writer.finish(batch.context.arena)).without_missing().into())
    }
}
