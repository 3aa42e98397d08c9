//! FarmHash's `Fingerprint64` and `CityHash64` 1.1, its ancestor. They agree up to 32 bytes and share their mixing.
//!
//! The `farmhash` crate is wrong at 128, 192, 256, ... bytes, which would move buckets.

use std::num::Wrapping;

type Word = Wrapping<u64>;

const K0: Word = Wrapping(0xc3a5_c85c_97cb_3127);
const K1: Word = Wrapping(0xb492_b66f_be98_f273);
const K2: Word = Wrapping(0x9ae1_6a3b_2f90_404f);
const CITY_MULTIPLIER: Word = Wrapping(0x9ddf_ea08_eb38_2d69);

/// The hash behind TensorFlow's `to_hash_bucket_fast`.
#[inline]
pub fn fingerprint64(bytes: &[u8]) -> u64 {
    match bytes.len() {
        0..=32 => up_to_32(bytes).0,
        33..=64 => farm_up_to_64(bytes).0,
        _ => farm_long(bytes).0,
    }
}

#[inline]
pub fn city_hash64(bytes: &[u8]) -> u64 {
    match bytes.len() {
        0..=32 => up_to_32(bytes).0,
        33..=64 => city_up_to_64(bytes).0,
        _ => city_long(bytes).0,
    }
}

#[inline]
fn word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes")))
}

#[inline]
fn half_word(bytes: &[u8], at: usize) -> Word {
    Wrapping(u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes")).into())
}

fn wide(number: usize) -> Word {
    Wrapping(number as u64)
}

fn rotate(word: Word, bits: u32) -> Word {
    Wrapping(word.0.rotate_right(bits))
}

fn shift_mix(word: Word) -> Word {
    word ^ (word >> 47)
}

fn mix(u: Word, v: Word, multiplier: Word) -> Word {
    shift_mix((v ^ shift_mix((u ^ v) * multiplier)) * multiplier) * multiplier
}

#[inline]
fn up_to_32(bytes: &[u8]) -> Word {
    let length = bytes.len();
    let multiplier = K2 + wide(length * 2);
    match length {
        0 => K2,
        1..=3 => {
            let byte = |at: usize| wide(bytes[at].into());
            let y = byte(0) + (byte(length / 2) << 8);
            let z = wide(length) + (byte(length - 1) << 2);
            shift_mix((y * K2) ^ (z * K0)) * K2
        }
        4..=7 => {
            mix(wide(length) + (half_word(bytes, 0) << 3), half_word(bytes, length - 4), multiplier)
        }
        8..=16 => {
            let (a, b) = (word(bytes, 0) + K2, word(bytes, length - 8));
            mix(rotate(b, 37) * multiplier + a, (rotate(a, 25) + b) * multiplier, multiplier)
        }
        _ => mix_ends(bytes, word(bytes, 0) * K1, multiplier).1,
    }
}

/// Mixes `a`, the second word and the last two. Returns an intermediate sum and the hash.
#[inline]
fn mix_ends(bytes: &[u8], a: Word, multiplier: Word) -> (Word, Word) {
    let b = word(bytes, 8);
    let c = word(bytes, bytes.len() - 8) * multiplier;
    let d = word(bytes, bytes.len() - 16) * K2;
    let sum = rotate(a + b, 43) + rotate(c, 30) + d;
    (sum, mix(sum, a + rotate(b + K2, 18) + c, multiplier))
}

fn farm_up_to_64(bytes: &[u8]) -> Word {
    let length = bytes.len();
    let multiplier = K2 + wide(length * 2);
    let a = word(bytes, 0) * K2;
    let (y, z) = mix_ends(bytes, a, multiplier);
    let (e, f) = (word(bytes, 16) * multiplier, word(bytes, 24));
    let g = (y + word(bytes, length - 32)) * multiplier;
    let h = (z + word(bytes, length - 24)) * multiplier;
    mix(rotate(e + f, 43) + rotate(g, 30) + h, e + rotate(f + a, 18) + g, multiplier)
}

fn city_up_to_64(bytes: &[u8]) -> Word {
    let swap = |word: Word| Wrapping(word.0.swap_bytes());
    let back = |distance| word(bytes, bytes.len() - distance);
    let multiplier = K2 + wide(bytes.len() * 2);
    let (a, b, c, d) = (word(bytes, 0) * K2, word(bytes, 8), back(24), back(32));
    let (e, f) = (word(bytes, 16) * K2, word(bytes, 24) * wide(9));
    let (g, h) = (back(8), back(16) * multiplier);
    let u = rotate(a + g, 43) + (rotate(b, 30) + c) * wide(9);
    let v = ((a + g) ^ d) + f + wide(1);
    let w = swap((u + v) * multiplier) + h;
    let x = rotate(e + f, 42) + c;
    let y = (swap((v + w) * multiplier) + g) * multiplier;
    let z = e + f + c;
    let a = swap((x + z) * multiplier + y) + b;
    shift_mix((z + a) * multiplier + d + h) * multiplier + x
}

/// Mixes 32 bytes into two seeds.
#[inline]
fn weak(bytes: &[u8], a: Word, b: Word) -> (Word, Word) {
    let (first, last) = (a + word(bytes, 0), word(bytes, 24));
    let sum = first + word(bytes, 8) + word(bytes, 16);
    (sum + last, rotate(b + first + last, 21) + rotate(sum, 44) + first)
}

/// What both hashes carry from one block of 64 bytes to the next.
#[derive(Default)]
struct State {
    x: Word,
    y: Word,
    z: Word,
    v: (Word, Word),
    w: (Word, Word),
}

impl State {
    /// Takes in every whole block that has at least one byte after it.
    fn absorb(&mut self, bytes: &[u8]) {
        for block in bytes[..bytes.len() - 1].chunks_exact(64) {
            self.round(block, K1, wide(1));
        }
    }

    #[inline]
    fn round(&mut self, block: &[u8], multiplier: Word, weight: Word) {
        let Self { x, y, z, v, w } = *self;
        let x = (rotate(x + y + v.0 + word(block, 8), 37) * multiplier) ^ (w.1 * weight);
        let y = rotate(y + v.1 + word(block, 48), 42) * multiplier + v.0 * weight + word(block, 40);
        let z = rotate(z + w.0, 33) * multiplier;
        let v = weak(block, v.1 * multiplier, x + w.0);
        let w = weak(&block[32..], z + w.1, y + word(block, 16));
        *self = Self { x: z, y, z: x, v, w };
    }

    fn finish(self, multiplier: Word, scale: Word) -> Word {
        let Self { x, y, z, v, w } = self;
        mix(
            mix(v.0, w.0, multiplier) + shift_mix(y) * scale + z,
            mix(v.1, w.1, multiplier) + x,
            multiplier,
        )
    }
}

fn farm_long(bytes: &[u8]) -> Word {
    let seed = wide(81);
    let y = seed * K1 + wide(113);
    let z = shift_mix(y * K2 + wide(113)) * K2;
    let mut state = State { x: seed * K2 + word(bytes, 0), y, z, ..State::default() };
    state.absorb(bytes);
    let multiplier = K1 + ((state.z & wide(0xff)) << 1);
    state.w.0 += wide((bytes.len() - 1) % 64);
    state.v.0 += state.w.0;
    state.w.0 += state.v.0;
    state.round(&bytes[bytes.len() - 64..], multiplier, wide(9));
    state.finish(multiplier, K0)
}

fn city_long(bytes: &[u8]) -> Word {
    let length = wide(bytes.len());
    let tail = &bytes[bytes.len() - 64..];
    let x = word(tail, 24);
    let y = word(tail, 48) + word(tail, 8);
    let z = mix(word(tail, 16) + length, word(tail, 40), CITY_MULTIPLIER);
    let (v, w) = (weak(tail, length, z), weak(&tail[32..], y + K1, x));
    let mut state = State { x: x * K1 + word(bytes, 0), y, z, v, w };
    state.absorb(bytes);
    state.finish(CITY_MULTIPLIER, K1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Folds the hashes of every length from 0 to 300, and of some longer ones, into one number.
    fn digest(hash: fn(&[u8]) -> u64) -> u64 {
        let bytes: Vec<u8> = (0..10_000u32).map(|at| (at * at / 7 + at * 131) as u8).collect();
        let lengths = (0..=300).chain([511, 512, 513, 1024, 4097, 10_000]);
        lengths.fold(0, |digest: u64, length| {
            digest.wrapping_mul(31).wrapping_add(hash(&bytes[..length]))
        })
    }

    #[test]
    fn fingerprints_equal_those_of_pyfarmhash() {
        assert_eq!(fingerprint64(b"abc"), 2640714258260161385);
        assert_eq!(fingerprint64(&[b'a'; 128]), 13699116105903195126);
        assert_eq!(digest(fingerprint64), 10868513875740462640);
    }

    #[test]
    fn city_hashes_equal_those_of_pythons_cityhash() {
        assert_eq!(digest(city_hash64), 2656894929092097343);
    }
}
