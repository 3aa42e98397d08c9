//! From an operator's result to a feature's: finishing, and the verdict on bad values.

use crate::column::{Column, Context, Counts, Mark, Marks};
use crate::finish::{Finish, Stage};
use crate::{BadValue, Error, Result};

pub struct Ending {
    /// The feature's position in the config.
    pub feature: usize,
    /// The column or feature behind each input.
    pub inputs: Vec<String>,
    pub finish: Finish,
    /// The marks that stop the run.
    pub fatal: u8,
    /// False for a feature's second ending, which only bins it for its readers.
    pub observed: bool,
}

impl Ending {
    pub fn fatal_marks(bad_values_fail: bool) -> u8 {
        Mark::REFUSED | if bad_values_fail { Mark::BAD } else { 0 }
    }

    pub fn run<'a>(
        &'a self,
        name: &str,
        computed: &Column<'a>,
        mut marks: Marks<'a>,
        context: Context<'a>,
        mut watch: Option<impl FnMut(Stage, &Column)>,
    ) -> Result<(Column<'a>, Counts)> {
        let mut watch = |stage, cells: &_| {
            watch
                .iter_mut()
                .for_each(|watch| watch(stage, &computed.with_cells(Clone::clone(cells))))
        };
        watch(Stage::Computed, &computed.cells);
        let result = computed.with_cells(self.finish.apply(
            computed.cells.clone(),
            context,
            &mut marks,
            &mut watch,
        ));
        let Some((row, fault)) = marks.first_fault(&result, self.fatal) else {
            let counts = marks.count(&result);
            return Ok((result, counts));
        };
        let (feature, column) =
            (name.to_owned(), self.inputs.get(fault.input).cloned().unwrap_or_default());
        Err(Error::Value(Box::new(BadValue {
            feature,
            column,
            message: fault.message(),
            file: None,
            row: row as u64,
        })))
    }
}
