//! Rewrites a text by the model's character map, usually NFKC, and marks its spaces.

use super::file::Spacing;
use super::trie::Trie;

pub struct Normalizer {
    /// From old text to where its replacement starts in `replacements`.
    rules: Trie,
    /// Each ends with a NUL.
    replacements: String,
    /// These are never rewritten.
    user_pieces: Trie,
    spacing: Spacing,
}

impl Normalizer {
    /// The map is the trie's size in four bytes, the trie, and the replacements.
    pub fn new(map: &[u8], user_pieces: Trie, spacing: Spacing) -> Result<Self, &'static str> {
        let parts = || {
            let (size, rest) = map.split_first_chunk()?;
            let (rules, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            Some((Trie::from_bytes(rules), str::from_utf8(replacements).ok()?.to_owned()))
        };
        let (rules, replacements) = if map.is_empty() {
            Default::default()
        } else {
            parts().ok_or("its character map is damaged")?
        };
        Ok(Self { rules, replacements, user_pieces, spacing })
    }

    /// The longest user-defined piece that starts the text.
    #[inline]
    pub fn user_piece<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.user_pieces.prefixes(text).last().map(|(length, _)| &text[..length])
    }

    /// Takes one unit off the front of the text, and gives what it becomes.
    #[inline]
    fn next<'a>(&'a self, rest: &mut &'a str) -> Option<&'a str> {
        let text = *rest;
        let first = &text[..text.chars().next()?.len_utf8()];
        let rewritten = || {
            let (length, start) = self.rules.prefixes(text).last()?;
            Some((
                text.get(length..)?,
                self.replacements.get(start as usize..)?.split_once('\0')?.0,
            ))
        };
        let kept = |unit: &'a str| (&text[unit.len()..], unit);
        let (after, unit) =
            self.user_piece(text).map(kept).or_else(rewritten).unwrap_or_else(|| kept(first));
        *rest = after;
        Some(unit)
    }

    pub fn normalize<'a>(&'a self, mut text: &'a str, normalized: &mut String) {
        let Spacing { dummy, as_suffix, squeeze, escape } = self.spacing;
        let space = if escape { '▁' } else { ' ' };
        normalized.clear();
        let units = std::iter::from_fn(|| self.next(&mut text));
        let mut units = units.skip_while(|&unit| squeeze && unit == " ").peekable();
        if units.peek().is_none() {
            return;
        }
        if dummy && !as_suffix {
            normalized.push(space);
        }
        let mut after_space = true;
        for unit in units {
            let unit = if squeeze && after_space { unit.trim_start_matches(' ') } else { unit };
            for character in unit.chars() {
                after_space = character == ' ';
                normalized.push(if after_space { space } else { character });
            }
        }
        if squeeze {
            normalized.truncate(normalized.trim_end_matches(space).len());
        }
        if dummy && as_suffix {
            normalized.push(space);
        }
    }
}
