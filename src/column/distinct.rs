//! Numbering the distinct keys of one cell.

use std::hash::Hash;

use hashbrown::HashMap;

/// Up to this many keys, comparing with each is quicker than hashing.
const FEW: usize = 16;

/// Numbers keys in the order in which they first appear, in time linear in their number.
pub struct Distinct<K> {
    keys: Vec<K>,
    /// Empty while the keys are few.
    numbers: HashMap<K, usize>,
}

impl<K> Default for Distinct<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), numbers: HashMap::new() }
    }
}

impl<K: Copy + Eq + Hash> Distinct<K> {
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    #[inline]
    pub fn find(&self, key: K) -> Option<usize> {
        if self.keys.len() <= FEW {
            self.keys.iter().position(|&known| known == key)
        } else {
            self.numbers.get(&key).copied()
        }
    }

    /// The key's number, which is the next one if it is new.
    #[inline]
    pub fn insert(&mut self, key: K) -> usize {
        self.find(key).unwrap_or_else(|| {
            self.keys.push(key);
            if self.keys.len() > FEW {
                let listed = self.numbers.len();
                let unlisted = self.keys[listed..].iter().copied().zip(listed..);
                self.numbers.extend(unlisted);
            }
            self.keys.len() - 1
        })
    }

    pub fn clear(&mut self) {
        if self.keys.len() > FEW {
            // Clearing costs the table's capacity, which one huge cell must not leave to all others.
            self.numbers.clear();
            self.numbers.shrink_to(4 * self.keys.len());
        }
        self.keys.clear();
    }
}
