//! Erasing parties from the support set and from the memory of nodes.

use super::{Memory, Portrait, SupportSet};
use crate::forgotten::Forgotten;
use crate::graph::Node;

impl SupportSet {
    pub(crate) fn erase(&mut self, forgotten: &Forgotten) {
        self.entries.retain(|(name, _)| !forgotten.has(name));
    }
}

impl Memory {
    /// `dead` are the nodes that the graph has lost by it.
    pub(crate) fn erase(&mut self, forgotten: &Forgotten, dead: &[Node]) {
        dead.iter().for_each(|&node| self.live.get_mut(node).into_iter().for_each(|it| *it = Portrait::default()));
        let erased = self.departed.extract_if(|name, _| forgotten.has(name));
        self.departed_bytes -= erased.map(|(_, portrait)| portrait.bytes()).sum::<usize>();
        self.reviews.retain(|(_, name)| !forgotten.has(name));
    }
}
