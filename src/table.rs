//! Rows of numbers, one per node, laid out for vector instructions.

use bytemuck::{Pod, Zeroable};

/// The numbers in a [`Block`].
pub const LANES: usize = 16;

/// Numbers that fill one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Block(pub [f32; LANES]);

/// The numbers in `blocks`, end to end.
#[inline(always)]
pub fn numbers(blocks: &[Block]) -> &[f32] {
    bytemuck::cast_slice(blocks)
}

/// The numbers in `blocks`, to change.
#[inline(always)]
pub fn numbers_mut(blocks: &mut [Block]) -> &mut [f32] {
    bytemuck::cast_slice_mut(blocks)
}

/// How many items ahead of its work a loop calls [`prefetch`]: enough to cover a read from main memory.
pub const AHEAD: usize = 12;

/// Starts loading `data` into the cache. Nodes are met in no order, so most of the engine's time would be spent waiting.
#[inline(always)]
pub fn prefetch<T: ?Sized>(data: &T) {
    // Beyond a few lines the processor sees the pattern by itself.
    for line in 0..size_of_val(data).div_ceil(size_of::<Block>()).min(8) {
        let _address = std::ptr::from_ref(data).cast::<Block>().wrapping_add(line).cast::<i8>();
        #[cfg(target_arch = "x86_64")]
        #[expect(unsafe_code, reason = "a hint that reads nothing, and that every x86-64 has")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_address, std::arch::x86_64::_MM_HINT_T0);
        }
    }
}

/// `data`, which has started loading.
#[inline(always)]
pub fn fetched<T: ?Sized>(data: &T) -> &T {
    prefetch(data);
    data
}

/// The items in order, with `fetch` called on each some way before its turn.
#[inline(always)]
pub fn fetching<T>(items: &[T], fetch: impl Fn(&T)) -> impl ExactSizeIterator<Item = &T> {
    items.iter().take(AHEAD).for_each(&fetch);
    items.iter().enumerate().map(
        #[inline(always)]
        move |(index, item)| {
            if let Some(later) = items.get(index + AHEAD) {
                fetch(later);
            }
            item
        },
    )
}

/// The rows in a page: just under a power of two, so that the allocator's header does not spill into a further 64 KiB.
pub const PAGE_NODES: usize = 992;

/// Rows of equal width, which start as zeros.
///
/// It grows a page at a time, so growing never copies and never holds the table twice.
#[derive(Clone, Debug)]
pub struct Table<T> {
    pages: Vec<Box<[T]>>,
    width: usize,
}

impl<T: Pod> Table<T> {
    /// A table with no rows, and `width` entries to a row.
    pub fn new(width: usize) -> Self {
        Self { pages: Vec::new(), width }
    }

    /// The entries in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Makes room for at least `rows` rows.
    pub fn grow(&mut self, rows: usize) {
        while self.pages.len() * PAGE_NODES < rows {
            // Zeros that come from the system take no memory until they are written, so a wide page may be half used.
            self.pages.push(bytemuck::zeroed_slice_box(self.width * PAGE_NODES));
        }
    }

    /// The row at `index`.
    #[inline(always)]
    pub fn row(&self, index: u32) -> &[T] {
        self.row_of(index, self.width)
    }

    /// The row at `index`, to change.
    #[inline(always)]
    pub fn row_mut(&mut self, index: u32) -> &mut [T] {
        self.row_of_mut(index, self.width)
    }

    /// As [`Self::row`], but faster where the table's `width` is a constant to the caller.
    #[inline(always)]
    pub fn row_of(&self, index: u32, width: usize) -> &[T] {
        debug_assert_eq!(width, self.width);
        let start = index as usize % PAGE_NODES * width;
        &self.pages[index as usize / PAGE_NODES][start..start + width]
    }

    /// As [`Self::row_of`], to change.
    #[inline(always)]
    pub fn row_of_mut(&mut self, index: u32, width: usize) -> &mut [T] {
        debug_assert_eq!(width, self.width);
        let start = index as usize % PAGE_NODES * width;
        &mut self.pages[index as usize / PAGE_NODES][start..start + width]
    }
}

/// One value per node, paged as a [`Table`] is.
#[derive(Clone, Debug)]
pub struct PerNode<T> {
    pages: Vec<Box<[T; PAGE_NODES]>>,
}

impl<T> Default for PerNode<T> {
    fn default() -> Self {
        Self { pages: Vec::new() }
    }
}

impl<T: Default> PerNode<T> {
    /// Makes room for at least `nodes` nodes.
    #[inline]
    pub fn grow(&mut self, nodes: usize) {
        while self.pages.len() * PAGE_NODES < nodes {
            let page: Box<[T]> = (0..PAGE_NODES).map(|_| T::default()).collect();
            self.pages.extend(page.try_into());
        }
    }
}

impl<T> std::ops::Index<u32> for PerNode<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, node: u32) -> &T {
        &self.pages[node as usize / PAGE_NODES][node as usize % PAGE_NODES]
    }
}

impl<T> std::ops::IndexMut<u32> for PerNode<T> {
    #[inline(always)]
    fn index_mut(&mut self, node: u32) -> &mut T {
        &mut self.pages[node as usize / PAGE_NODES][node as usize % PAGE_NODES]
    }
}
