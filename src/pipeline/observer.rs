//! Watching a computation, which is how features are traced, timed and fitted by the one engine.

use crate::column::Column;
use crate::finish::Stage;

/// What the engine is busy with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Splitting and parsing inputs. What features share is charged to the first that needs it.
    Reading,
    /// The operator and the finishing steps.
    Computing,
    /// Building the Arrow array.
    Writing,
}

/// Features are given as positions in [`Pipeline::features`](super::Pipeline::features). Columns
/// have all the rows of the batch, perhaps through an index.
pub trait Observer {
    /// Work for a feature begins, and lasts until the next call or the end of the batch.
    fn begin(&mut self, _feature: usize, _work: Work) {}

    /// One of a feature's inputs, as its operator reads it.
    fn input(&mut self, _feature: usize, _input: usize, _column: &Column) {}

    /// A feature's values after a stage. Stages that it does not have are left out.
    fn stage(&mut self, _feature: usize, _stage: Stage, _column: &Column) {}
}
