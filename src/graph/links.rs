//! One node's neighbours.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Node;

/// Above this degree a hash look-up beats a scan.
const INDEXED_DEGREE: usize = 48;

/// A neighbour.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    /// The node at the other end.
    pub peer: Node,
    /// Events in the window that go to it.
    pub(super) sent: u32,
}

/// A node's links, each peer once. Finding, adding and removing one take constant time.
#[derive(Default)]
pub(super) struct Links {
    links: Vec<Link>,
    /// Boxed because few nodes have one, and every node pays for the field.
    places: Option<Box<HashMap<Node, u32>>>,
}

impl From<Vec<Link>> for Links {
    fn from(links: Vec<Link>) -> Self {
        let mut links = Self { links, places: None };
        links.index_if_long();
        links
    }
}

impl Links {
    #[inline(always)]
    pub fn as_slice(&self) -> &[Link] {
        &self.links
    }

    #[inline]
    fn place(&self, peer: Node) -> Option<usize> {
        match &self.places {
            Some(places) => places.get(&peer).map(|&place| place as usize),
            None => self.links.iter().position(|link| link.peer == peer),
        }
    }

    #[inline]
    pub fn contains(&self, peer: Node) -> bool {
        self.is_among_first(self.links.len(), peer)
    }

    /// Whether `peer` is one of the first so many.
    #[inline]
    pub fn is_among_first(&self, count: usize, peer: Node) -> bool {
        match &self.places {
            Some(places) => places.get(&peer).is_some_and(|&place| (place as usize) < count),
            // With no early exit the scan vectorises, and most scans miss.
            None => self.links[..count].iter().fold(false, |found, link| found | (link.peer == peer)),
        }
    }

    /// The count of events to `peer`, which must be a neighbour.
    #[inline]
    pub fn sent(&mut self, peer: Node) -> &mut u32 {
        let place = self.place(peer).expect("an edge is listed at both its ends");
        &mut self.links[place].sent
    }

    #[inline]
    pub fn add(&mut self, link: Link) {
        if let Some(places) = &mut self.places {
            places.insert(link.peer, self.links.len() as u32);
        }
        self.links.push(link);
        self.index_if_long();
    }

    #[inline]
    fn index_if_long(&mut self) {
        if self.places.is_none() && self.links.len() > INDEXED_DEGREE {
            self.places = Some(Box::new(self.links.iter().map(|link| link.peer).zip(0..).collect()));
        }
    }

    pub fn remove(&mut self, peer: Node) {
        let place = self.place(peer).expect("an edge is listed at both its ends");
        self.links.swap_remove(place);
        if let Some(places) = &mut self.places {
            places.remove(&peer);
            places.extend(self.links.get(place).map(|moved| (moved.peer, place as u32)));
        }
        if self.links.capacity() > 4 * self.links.len() + 8 {
            self.links.shrink_to(2 * self.links.len());
            self.places.take_if(|_| self.links.len() <= INDEXED_DEGREE);
            self.places.iter_mut().for_each(|places| places.shrink_to_fit());
        }
    }
}
