//! Groups of flags that several commands take.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Args, ValueEnum};

use super::terminal::say;
use crate::inspect::Reading;
use crate::{
    Binning, ColumnType, Config, EmptyRows, Job, Link, Options, Result, Selector, TextOptions,
};

/// Which features, in which form.
#[derive(Args)]
#[command(next_help_heading = "Features")]
pub struct FeatureArgs {
    /// The feature configuration
    #[arg(long, value_name = "fg.json")]
    pub config: PathBuf,
    /// Only these features; `*` and `?` are wildcards
    #[arg(long, visible_alias = "feature", value_name = "a,b,user_*", value_delimiter = ',')]
    features: Vec<String>,
    /// Write values as they are before binning
    #[arg(long, conflicts_with = "bucketize_only")]
    no_bucketize: bool,
    /// Only bin the output of an earlier --no-bucketize run
    #[arg(long)]
    bucketize_only: bool,
    /// Write all features as one string column, for EasyRec's RTP inputs
    #[arg(long)]
    output_merged_str: bool,
    /// A setting, such as USE_FARM_HASH_TO_BUCKETIZE=true (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    fg_setting: Vec<(String, String)>,
}

impl FeatureArgs {
    pub fn load(&self) -> Result<Config> {
        Config::from_file(&self.config)
    }

    pub fn options(&self) -> Options {
        let binning = match (self.no_bucketize, self.bucketize_only) {
            (true, _) => Binning::Off,
            (_, true) => Binning::Only,
            _ => Binning::On,
        };
        let (settings, features) = (self.fg_setting.clone(), self.features.clone());
        Options {
            binning,
            merged: self.output_merged_str,
            settings,
            features,
            ..Options::default()
        }
    }
}

/// Which rows of an input, and how its text is read. `--input` is each command's own, as not all need one.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct ReadArgs {
    /// Only this partition: ds=1, ds=1/hh=02 or the range ds=20240901..20240930 (repeatable)
    #[arg(long = "partition", value_name = "KEY=VALUE")]
    pub partitions: Vec<Selector>,
    /// Types for CSV or JSON Lines columns: string, int32, int64, uint64, float, double or boolean (repeatable)
    #[arg(long, value_name = "COLUMN=TYPE", value_delimiter = ',', value_parser = column_type)]
    column_type: Vec<(String, ColumnType)>,
    /// The character between the cells of CSV input, or `tab` [default: as the header line shows]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// Quotes in CSV input are ordinary text
    #[arg(long)]
    no_quoting: bool,
    /// What to do with a CSV row of nothing but delimiters [default: stop]
    #[arg(long, value_name = "keep|skip", hide_possible_values = true)]
    empty_rows: Option<EmptyRows>,
    /// Requests to MaxCompute at once, in each direction; each moves about 10 MB/s
    #[arg(long, value_name = "N", default_value_t = Link::DEFAULT_CONNECTIONS, value_parser = positive)]
    pub connections: usize,
}

impl ReadArgs {
    pub fn reading(&self, path: PathBuf) -> Reading {
        self.reading_until(Arc::default(), path)
    }

    /// For a command that has something to tidy up when it is interrupted.
    pub fn reading_until(&self, cancel: Arc<AtomicBool>, path: PathBuf) -> Reading {
        let link = Link::new(self.connections, cancel.clone(), |why| say(why));
        Reading { path, partitions: self.partitions.clone(), text: self.text(), link, cancel }
    }

    pub fn text(&self) -> TextOptions {
        let Self { delimiter, no_quoting, empty_rows, .. } = *self;
        TextOptions { delimiter, no_quoting, empty_rows, column_types: self.column_type.clone() }
    }
}

/// How much of the machine to use.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitArgs {
    /// The memory to stay within
    #[arg(long, value_name = "MB", default_value_t = Job::DEFAULT_MEMORY_MB, value_parser = positive)]
    pub memory: usize,
    /// Worker threads [default: the cores available]
    #[arg(long, value_name = "N", value_parser = positive)]
    pub threads: Option<usize>,
    /// The most rows in a batch [default: chosen from the rows' size]
    #[arg(long, value_name = "N", value_parser = positive)]
    pub batch_size: Option<usize>,
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().map(NonZeroUsize::get).or(Err("a whole number above 0 is needed"))
}

pub fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("write KEY=VALUE")
}

fn column_type(text: &str) -> Result<(String, ColumnType), &'static str> {
    let (column, name) = text.rsplit_once('=').ok_or("write COLUMN=TYPE, as in label=int64")?;
    let known = ColumnType::from_str(name.trim(), true);
    Ok((
        column.trim().to_owned(),
        known.or(Err("the types are string, int32, int64, uint64, float, double and boolean"))?,
    ))
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    let code = text
        .strip_prefix("\\x")
        .or(text.strip_prefix("\\u"))
        .map(|hex| u8::from_str_radix(hex, 16).ok());
    let character = match text {
        "tab" | "\\t" => Some('\t'),
        _ => code.map_or_else(|| text.parse().ok(), |code| code.map(char::from)),
    };
    character
        .filter(char::is_ascii)
        .ok_or("one ASCII character, `tab`, or a code such as \\x01 is needed")
}
