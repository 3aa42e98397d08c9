//! Finding where a key might stand in the text of a map, many bytes at a time. The compiler turns
//! the loops over a block into vector instructions, wider ones where the processor has them.

/// The last position at which `key` might stand, followed by `mark` or by white space. Only three of
/// the key's bytes are compared: the caller checks what it finds. `key` is not empty.
#[inline(always)]
pub fn rfind_key(bytes: &[u8], key: &[u8], mark: u8) -> Option<usize> {
    match bytes.len().checked_sub(key.len())? {
        ..8 => in_blocks::<1>(bytes, key, mark),
        8..16 => in_blocks::<8>(bytes, key, mark),
        #[cfg(target_arch = "x86_64")]
        64.. if std::is_x86_feature_detected!("avx512bw") => {
            #[target_feature(enable = "avx512bw")]
            fn widest(bytes: &[u8], key: &[u8], mark: u8) -> Option<usize> {
                in_blocks::<64>(bytes, key, mark)
            }
            // SAFETY: the processor has the feature.
            unsafe { widest(bytes, key, mark) }
        }
        #[cfg(target_arch = "x86_64")]
        32.. if std::is_x86_feature_detected!("avx2") => {
            #[target_feature(enable = "avx2")]
            fn wider(bytes: &[u8], key: &[u8], mark: u8) -> Option<usize> {
                in_blocks::<32>(bytes, key, mark)
            }
            // SAFETY: the processor has the feature.
            unsafe { wider(bytes, key, mark) }
        }
        _ => in_blocks::<16>(bytes, key, mark),
    }
}

/// There are at least `WIDTH` positions, or none.
#[inline(always)]
fn in_blocks<const WIDTH: usize>(bytes: &[u8], key: &[u8], mark: u8) -> Option<usize> {
    // Ids tend to differ in their last digits.
    let (middle, last) = (key.len().saturating_sub(2), key.len() - 1);
    let wanted = (key[0], key[middle], key[last]);
    let mut start = bytes.len() - key.len();
    while start > 0 {
        // The first block overlaps the one after it, which had no hit.
        start = start.saturating_sub(WIDTH);
        let window = &bytes[start..][..key.len() + WIDTH];
        let block = |at: usize| -> &[u8; WIDTH] {
            window[at..].first_chunk().expect("it is in the window")
        };
        let (a, b, c, next) = (block(0), block(middle), block(last), block(key.len()));
        let fits = |at: usize| {
            (a[at] == wanted.0)
                & (b[at] == wanted.1)
                & (c[at] == wanted.2)
                & ((next[at] == mark) | (next[at] <= b' '))
        };
        let (mut hits, mut any) = ([0u8; WIDTH], false);
        for (at, hit) in hits.iter_mut().enumerate() {
            *hit = if fits(at) { at as u8 } else { 0 };
            any |= fits(at);
        }
        if any {
            return Some(start + usize::from(hits.iter().fold(0, |last, &hit| hit.max(last))));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_finds_the_same() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut text = |lengths: std::ops::Range<usize>| -> Vec<u8> {
            (0..random.usize(lengths)).map(|_| b"ab: "[random.usize(..4)]).collect()
        };
        for _ in 0..5000 {
            let (bytes, key) = (text(4..200), text(1..4));
            let expected = bytes
                .windows(key.len() + 1)
                .rposition(|found| found.starts_with(&key) && b": ".contains(&found[key.len()]));
            assert_eq!(rfind_key(&bytes, &key, b':'), expected);
        }
    }
}
