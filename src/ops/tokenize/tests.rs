use super::{HuggingFace, Model, SentencePiece};

const UNIGRAM: &[u8] = include_bytes!("../../../fixtures/tokenizers/unigram.model");
const BPE: &[u8] = include_bytes!("../../../fixtures/tokenizers/bpe.model");
const WORDPIECE: &[u8] = include_bytes!("../../../fixtures/tokenizers/wordpiece.json");
const BYTE_BPE: &[u8] = include_bytes!("../../../fixtures/tokenizers/byte_bpe.json");

/// Changes a few bytes of each file many times. Some results must be refused and some must run.
fn survives_damage<M: Model>(files: [&[u8]; 2], tries: usize, byte: fn(&mut fastrand::Rng) -> u8) {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..tries {
        let mut bytes = rng.choice(files).unwrap().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes[at] = byte(&mut rng);
        }
        let text = "  Ｒｅｄ shoes\0 <sep>连衣裙 ﬁne e\u{301} ---- 😀";
        let run = |model: M| {
            model.spellings().for_each(drop);
            model.encode(text, &mut Default::default(), &mut Vec::new())
        };
        refused += usize::from(M::parse(&bytes).and_then(run).is_err());
    }
    assert!((1..tries).contains(&refused), "{refused}");
}

#[test]
fn a_damaged_model_is_refused_or_still_runs() {
    survives_damage::<SentencePiece>([UNIGRAM, BPE], 600, |rng| rng.u8(..));
    survives_damage::<HuggingFace>([WORDPIECE, BYTE_BPE], 600, |rng| rng.digit(12) as u8);
}

#[test]
fn a_model_that_is_cut_short_is_refused() {
    assert!((0..UNIGRAM.len()).all(|length| SentencePiece::parse(&UNIGRAM[..length]).is_err()));
    assert!((0..WORDPIECE.len()).all(|length| HuggingFace::parse(&WORDPIECE[..length]).is_err()));
}
