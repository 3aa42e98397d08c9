//! Near misses. Unknown keys are normal, since trainers share the file, but a misspelt key would
//! silently change a feature.

use super::{Key, Keys};
use crate::Problem;

const MOST_EDITS: usize = 2;
/// Shorter keys are within two edits of too many unrelated words.
const SHORTEST_CHECKED_KEY: usize = 6;

/// Keys that trainers and online serving put in the same file.
const OTHERS_KEYS: &[&str] = &[
    "compress_strategy",
    "edit_config_json",
    "embedding_dim",
    "embedding_dimension",
    "extra_combo_info",
    "from_feature",
    "gen_key_type",
    "gen_val_type",
    "group",
    "is_multi",
    "label_fields",
    "model_dir",
    "model_path",
    "model_type",
    "num_steps",
    "sequence_pk",
    "sequence_table",
    "shared_name",
    "use_embedding_variable",
    "vocab_size",
];

fn nearest<'n>(word: &str, names: impl IntoIterator<Item = &'n str>) -> Option<(usize, &'n str)> {
    let similar_length = |name: &&str| name.len().abs_diff(word.len()) <= 4 * MOST_EDITS;
    let distances =
        names.into_iter().filter(similar_length).map(|n| (strsim::osa_distance(word, n), n));
    distances.min_by_key(|&(edits, _)| edits).filter(|&(edits, _)| edits <= MOST_EDITS)
}

/// The end of a message that offers the nearest of `names`, if any is near.
pub fn suggestion<'n>(word: &str, names: impl IntoIterator<Item = &'n str>) -> Option<String> {
    let (edits, name) = nearest(word, names)?;
    (2 * edits < word.chars().count()).then(|| format!("; did you mean `{name}`?"))
}

/// The keys that nobody knows and that are near an absent one of `used`.
pub fn misspelt_keys(keys: &Keys, used: &[&Key], known_elsewhere: &[&Key]) -> Vec<Problem> {
    let is_known = |name: &str| {
        used.iter().chain(known_elsewhere).any(|key| key.names.contains(&name))
            || OTHERS_KEYS.contains(&name)
    };
    let typo = |name: &String| {
        let absent = used.iter().filter(|key| !keys.has(key)).flat_map(|key| key.names);
        let (_, meant) =
            nearest(name, absent.copied().filter(|n| n.len() >= SHORTEST_CHECKED_KEY))?;
        let advice = "Correct the key, or delete it to keep the result that PyFG gives";
        Some(keys.problem(Some(name), format!("unknown key; did you mean `{meant}`? {advice}")))
    };
    let names = keys.json.as_object().into_iter().flat_map(|object| object.keys());
    names.filter(|name| !is_known(name)).filter_map(typo).collect()
}
