//! A double-array trie in the layout of darts-clone, which model files hold and `yada` builds.

use yada::builder::DoubleArrayBuilder;

/// It is searched here, since `yada`'s own search panics on a NUL in the text and on damaged units.
#[derive(Default)]
pub struct Trie {
    units: Vec<u32>,
}

/// Where some bytes have led.
#[derive(Clone, Copy)]
pub struct Node {
    children: usize,
    is_key: bool,
}

impl Trie {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self { units: bytes.as_chunks().0.iter().map(|&unit| u32::from_le_bytes(unit)).collect() }
    }

    /// The keys must not be empty or hold a NUL.
    pub fn build<'a>(entries: impl Iterator<Item = (&'a str, u32)>) -> Result<Self, String> {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_unstable();
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("the piece `{}` is defined twice", pair[0].0));
        }
        if entries.is_empty() {
            return Ok(Self::default());
        }
        let bytes = DoubleArrayBuilder::build(&entries).map_err(|error| error.to_string())?;
        Ok(Self::from_bytes(&bytes))
    }

    #[inline]
    pub fn root(&self) -> Node {
        node(0, self.units.first().copied().unwrap_or(0))
    }

    #[inline]
    pub fn step(&self, from: Node, byte: u8) -> Option<Node> {
        let at = from.children ^ usize::from(byte);
        let unit = *self.units.get(at)?;
        (unit & 0x8000_00ff == u32::from(byte) && byte != 0).then(|| node(at, unit))
    }

    #[inline]
    pub fn walk(&self, from: Node, text: &str) -> Option<Node> {
        text.bytes().try_fold(from, |node, byte| self.step(node, byte))
    }

    /// The value of the key that ends at a node.
    #[inline]
    pub fn value(&self, node: Node) -> Option<u32> {
        if node.is_key {
            self.units.get(node.children).map(|unit| unit & 0x7fff_ffff)
        } else {
            None
        }
    }

    /// The length and value of each key that starts the text, from the shortest.
    #[inline]
    pub fn prefixes(&self, text: &str) -> impl Iterator<Item = (usize, u32)> {
        let path = text.bytes().scan(self.root(), |node, byte| {
            *node = self.step(*node, byte)?;
            Some(*node)
        });
        path.enumerate().filter_map(|(at, node)| Some((at + 1, self.value(node)?)))
    }
}

#[inline]
fn node(at: usize, unit: u32) -> Node {
    let offset = (unit >> 10) << ((unit & 0x200) >> 6);
    Node { children: at ^ offset as usize, is_key: unit & 0x100 != 0 }
}
