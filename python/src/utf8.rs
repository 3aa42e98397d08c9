//! Checking another library's text. The engine relies on UTF-8, as Arrow promises it, but
//! pyarrow and Spark pass on whatever bytes a file holds.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait, RecordBatch};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use featgen::Error;

/// Fewer cells than this are checked in less time than it takes to start a thread.
const CELLS_A_THREAD: usize = 1 << 17;

/// Checks the columns at `positions`. The batches follow `before` other rows.
pub fn check_batches(
    batches: &[RecordBatch],
    positions: &[usize],
    mut before: usize,
    threads: usize,
) -> featgen::Result<()> {
    let (next, sound) = (AtomicUsize::new(0), AtomicBool::new(true));
    let work = || {
        while let at = next.fetch_add(1, Relaxed)
            && at < batches.len() * positions.len()
        {
            let array = batches[at / positions.len()].column(positions[at % positions.len()]);
            if !is_valid(array, 0..array.len()) {
                sound.store(false, Relaxed);
            }
        }
    };
    let cells = batches.iter().map(RecordBatch::num_rows).sum::<usize>() * positions.len();
    std::thread::scope(|scope| {
        for _ in 1..threads.min(cells / CELLS_A_THREAD) {
            // If the system refuses a thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    for batch in batches.iter().filter(|_| !sound.load(Relaxed)) {
        for &at in positions {
            check(batch.column(at), batch.schema_ref().field(at).name(), before)?;
        }
        before += batch.num_rows();
    }
    Ok(())
}

/// What lies under a null is never read, so it may be anything.
pub fn check(array: &dyn Array, name: &str, before: usize) -> featgen::Result<()> {
    if is_valid(array, 0..array.len()) {
        return Ok(());
    }
    let place = match array.data_type() {
        DataType::Dictionary(..) => "the dictionary of".to_owned(),
        _ => {
            match (0..array.len()).find(|&at| array.is_valid(at) && !is_valid(array, at..at + 1)) {
                Some(row) => format!("row {},", before + row + 1),
                None => return Ok(()),
            }
        }
    };
    Err(Error::Refused(format!(
        "{place} column `{name}`: the text is not UTF-8; decode it, or pass the column as binary"
    )))
}

fn is_valid(array: &dyn Array, mut rows: Range<usize>) -> bool {
    let whole = |values: &dyn Array| is_valid(values, 0..values.len());
    match array.data_type() {
        DataType::Utf8 => are_strings(array.as_string::<i32>(), rows),
        DataType::LargeUtf8 => are_strings(array.as_string::<i64>(), rows),
        DataType::Utf8View => {
            let bytes = array.as_string_view().clone().to_binary_view();
            let is_text = |text: &[u8]| text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok();
            rows.all(|row| bytes.is_null(row) || is_text(bytes.value(row)))
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            is_valid(lists.values(), span(lists.offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            is_valid(lists.values(), span(lists.offsets(), &rows))
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            let entries = span(maps.offsets(), &rows);
            is_valid(maps.keys(), entries.clone()) && is_valid(maps.values(), entries)
        }
        &DataType::FixedSizeList(_, size) => {
            let items = rows.start * size as usize..rows.end * size as usize;
            is_valid(array.as_fixed_size_list().values(), items)
        }
        DataType::ListView(_) => rows.all(|row| whole(&array.as_list_view::<i32>().value(row))),
        DataType::LargeListView(_) => {
            rows.all(|row| whole(&array.as_list_view::<i64>().value(row)))
        }
        DataType::Dictionary(..) => whole(array.as_any_dictionary().values()),
        _ => true,
    }
}

fn are_strings<O: OffsetSizeTrait>(array: &GenericStringArray<O>, rows: Range<usize>) -> bool {
    let span = span(array.offsets(), &rows);
    let bytes = &array.value_data()[span.clone()];
    bytes.is_ascii()
        || simdutf8::basic::from_utf8(bytes).is_ok_and(|text| {
            let starts = array.offsets()[rows].iter();
            starts.map(|start| start.as_usize() - span.start).all(|at| text.is_char_boundary(at))
        })
}

fn span(ends: &[impl ArrowNativeType], rows: &Range<usize>) -> Range<usize> {
    ends[rows.start].as_usize()..ends[rows.end].as_usize()
}
