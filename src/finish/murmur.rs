//! libstdc++'s `std::hash` of bytes, which is MurmurHash64A. Ids are short and of mixed lengths, so
//! this has no loop over the last bytes.

use std::hint::select_unpredictable;

use crate::column::scan::short_word;

const SEED: u64 = 0xc70f_6907;
const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;

#[inline(always)]
pub fn murmur(bytes: &[u8]) -> u64 {
    let (times, shifted) = (|word: u64| word.wrapping_mul(FACTOR), |word: u64| word ^ (word >> 47));
    let (mut hash, mut rest) = (SEED ^ times(bytes.len() as u64), bytes);
    while let Some((word, after)) = rest.split_first_chunk() {
        hash = times(hash ^ times(shifted(times(u64::from_le_bytes(*word)))));
        rest = after;
    }
    let tail = match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last).unbounded_shr(64 - 8 * rest.len() as u32),
        None => short_word(bytes),
    };
    shifted(times(shifted(select_unpredictable(rest.is_empty(), hash, times(hash ^ tail)))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_agrees_with_the_crate() {
        let mut random = fastrand::Rng::with_seed(5);
        for length in 0..300 {
            let bytes: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            assert_eq!(super::murmur(&bytes), murmur2::murmur64a(&bytes, super::SEED));
        }
    }
}
