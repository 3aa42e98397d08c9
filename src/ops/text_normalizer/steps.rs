//! The steps of `text_normalizer`, all taken in one pass.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, HirKind};

use crate::ops::texts::Rewrite;
use crate::resources::Resource;

pub const UPPER_CASE: usize = 2;
pub const LOWER_CASE: usize = 4;
pub const HALF_WIDTH: usize = 8;
pub const SIMPLIFY: usize = 16;
pub const STOP_CHARACTERS: usize = 32;
pub const SPLIT_CHINESE: usize = 512;

/// For each code point, OpenCC's first choice of a simplified form.
static SIMPLIFIED: LazyLock<Vec<Option<char>>> = LazyLock::new(|| {
    let lines = include_str!("TSCharacters.txt").lines().filter(|line| !line.starts_with('#'));
    let mut table = Vec::new();
    for (traditional, simplified) in
        lines.filter_map(|line| line.chars().next().zip(line.chars().nth(2)))
    {
        table.resize(table.len().max(traditional as usize + 1), None);
        table[traditional as usize] = Some(simplified);
    }
    table
});

/// One bit for each code point, up to the highest member.
#[derive(Clone, Default)]
pub struct CharacterSet(Vec<u64>);

impl CharacterSet {
    pub fn punctuation_and_symbols() -> Self {
        let class = regex_syntax::parse(r"[\p{P}\p{S}]").expect("the categories exist");
        let HirKind::Class(Class::Unicode(class)) = class.kind() else {
            unreachable!("it is a class")
        };
        class.iter().flat_map(|range| range.start()..=range.end()).collect()
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        self.0
            .get(character as usize / 64)
            .is_some_and(|bits| bits >> (character as usize % 64) & 1 == 1)
    }
}

impl Resource for CharacterSet {
    fn memory(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

impl FromIterator<char> for CharacterSet {
    fn from_iter<I: IntoIterator<Item = char>>(characters: I) -> Self {
        let mut words = Vec::new();
        for code in characters.into_iter().map(|character| character as usize) {
            words.resize(words.len().max(code / 64 + 1), 0);
            words[code / 64] |= 1 << (code % 64);
        }
        Self(words)
    }
}

pub struct Steps {
    bits: usize,
    remove_space: bool,
    max_length: Option<usize>,
    stops: CharacterSet,
    simplified: &'static [Option<char>],
    change_case: fn(&mut str),
    /// What each ASCII character becomes.
    ascii: [u8; 128],
}

impl Steps {
    /// Without `stops`, the stop characters are Unicode's punctuation and symbols.
    pub fn new(
        bits: usize,
        stops: Option<CharacterSet>,
        remove_space: bool,
        max_length: Option<usize>,
    ) -> Self {
        let stops = match bits & STOP_CHARACTERS {
            0 => CharacterSet::default(),
            _ => stops.unwrap_or_else(CharacterSet::punctuation_and_symbols),
        };
        let simplified = if bits & SIMPLIFY != 0 { &SIMPLIFIED[..] } else { &[] };
        let change_case: fn(&mut str) = match (bits & LOWER_CASE, bits & UPPER_CASE) {
            (0, 0) => |_| {},
            (0, _) => str::make_ascii_uppercase,
            _ => str::make_ascii_lowercase,
        };
        let mut cased: String = ('\0'..='\x7f').collect();
        change_case(&mut cased);
        let ascii = std::array::from_fn(|code| {
            let byte = cased.as_bytes()[code];
            if stops.contains(byte.into()) { b' ' } else { byte }
        });
        Self { bits, remove_space, max_length, stops, simplified, change_case, ascii }
    }

    /// With no spaces to look after, the text is copied whole between the characters that change.
    fn apply_by_runs(&self, text: &str, output: &mut String) {
        let (start, mut copied) = (output.len(), 0);
        let visit = |(at, old): (usize, char)| {
            let new = self.convert(old);
            if new != old {
                output.push_str(&text[copied..at]);
                output.push(new);
                copied = at + old.len_utf8();
            }
        };
        if self.simplified.is_empty() {
            // Every full-width form starts with one of these bytes.
            let starts = memchr::memchr2_iter(0xe3, 0xef, text.as_bytes());
            starts.filter_map(|at| Some((at, text[at..].chars().next()?))).for_each(visit);
        } else if !text.is_ascii() {
            text.char_indices().filter(|(_, old)| !old.is_ascii()).for_each(visit);
        }
        output.push_str(&text[copied..]);
        (self.change_case)(&mut output[start..]);
    }

    /// Where the spaces are cannot be predicted, so this has no branch on them.
    fn apply_to_ascii(&self, text: &str, bytes: &mut Vec<u8>, output: &mut String) {
        bytes.resize(text.len(), 0);
        let (mut length, mut takes_space) = (0, false);
        for byte in text.bytes().map(|byte| self.ascii[usize::from(byte & 0x7f)]) {
            bytes[length] = byte;
            length += usize::from((byte != b' ') | takes_space);
            takes_space = (byte != b' ') & !self.remove_space;
        }
        output
            .push_str(str::from_utf8(&bytes[..length]).expect("it is ASCII").trim_end_matches(' '));
    }

    fn apply_with_spacing(&self, text: &str, output: &mut String) {
        let start = output.len();
        let splits = self.bits & SPLIT_CHINESE != 0;
        let mut owes_space = false;
        for character in text.chars().map(|character| self.convert(character)) {
            let stands_alone =
                splits && matches!(character, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}');
            if character == ' ' {
                owes_space = true;
                continue;
            }
            if (owes_space || stands_alone) && !self.remove_space && output.len() > start {
                output.push(' ');
            }
            output.push(character);
            owes_space = stands_alone;
        }
    }

    /// Every step that turns one character into one other.
    #[inline]
    fn convert(&self, character: char) -> char {
        let code = character as usize;
        match character {
            '\0'..='\x7f' => self.ascii[code].into(),
            '\u{ff01}'..='\u{ff5e}' if self.bits & HALF_WIDTH != 0 => {
                self.ascii[code - 0xfee0].into()
            }
            '\u{3000}' if self.bits & HALF_WIDTH != 0 => ' ',
            _ => {
                let character = self.simplified.get(code).copied().flatten().unwrap_or(character);
                if self.stops.contains(character) { ' ' } else { character }
            }
        }
    }
}

impl Rewrite for Steps {
    type Scratch = Vec<u8>;

    fn scratch(&self) -> Vec<u8> {
        Vec::new()
    }

    fn rewrite(&self, text: &str, bytes: &mut Vec<u8>, output: &mut String, _: usize) {
        if self.max_length.is_some_and(|limit| text.len() > limit && gbk_length(text) > limit) {
            output.push_str(text);
        } else if self.bits & (STOP_CHARACTERS | SPLIT_CHINESE) == 0 && !self.remove_space {
            self.apply_by_runs(text, output);
        } else if text.is_ascii() {
            self.apply_to_ascii(text, bytes, output);
        } else {
            self.apply_with_spacing(text, output);
        }
    }
}

fn gbk_length(text: &str) -> usize {
    text.chars().map(|character| if character.is_ascii() { 1 } else { 2 }).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One step after another, each over the whole text.
    fn model(text: &str, bits: usize, stops: &str, remove_space: bool) -> String {
        let mut text = text.to_owned();
        let mut step = |bit: usize, change: &dyn Fn(char) -> String| {
            if bits & bit != 0 {
                text = text.chars().map(change).collect();
            }
        };
        let swap = |from: &str, to: &str, c| {
            from.chars().zip(to.chars()).find(|p| p.0 == c).map_or(c, |p| p.1)
        };
        step(HALF_WIDTH, &|c| swap("Ａｚ！～\u{3000}", "Az!~ ", c).into());
        step(SIMPLIFY, &|c| swap("體乾㑮", "体干𫝈", c).into());
        step(UPPER_CASE, &|c| c.to_ascii_uppercase().into());
        step(LOWER_CASE, &|c| c.to_ascii_lowercase().into());
        step(STOP_CHARACTERS, &|c| if stops.contains(c) { " ".into() } else { c.into() });
        step(SPLIT_CHINESE, &|c| {
            if "體乾㑮体干中".contains(c) { format!(" {c} ") } else { c.into() }
        });
        if bits & (STOP_CHARACTERS | SPLIT_CHINESE) != 0 {
            text = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        }
        if remove_space { text.replace(' ', "") } else { text }
    }

    #[test]
    fn one_pass_equals_the_steps_in_turn() {
        let alphabet: Vec<_> = "aAzZ1  \t,$Ａｚ！～\u{3000}體乾㑮中É。😀".chars().collect();
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let (bits, remove_space) = (rng.usize(..2048), rng.u8(..4) == 0);
            let own_stops = rng.bool().then_some("a体！,");
            let steps = Steps::new(
                bits,
                own_stops.map(|stops| stops.chars().collect()),
                remove_space,
                None,
            );
            for _ in 0..20 {
                let kinds = if rng.u8(..3) == 0 { 10 } else { alphabet.len() };
                let text: String =
                    (0..rng.usize(..12)).map(|_| alphabet[rng.usize(..kinds)]).collect();
                let mut output = "Xx ".to_owned();
                steps.rewrite(&text, &mut vec![0; 5], &mut output, usize::MAX);
                let expected =
                    model(&text, bits, own_stops.unwrap_or(",$!~！～。😀"), remove_space);
                assert_eq!(output, format!("Xx {expected}"), "{text:?} with {bits}");
            }
        }
    }

    /// A dependency with a newer Unicode would change features without a word.
    #[test]
    fn the_tables_have_not_changed() {
        let stops = CharacterSet::punctuation_and_symbols();
        assert_eq!(('\0'..=char::MAX).filter(|&character| stops.contains(character)).count(), 9369);
        assert_eq!(SIMPLIFIED.iter().flatten().count(), 4113);
    }
}
