//! Memory that is lent only while there are bytes in it.
//!
//! Reads land in the thread's scratch area. Only bytes that must wait are kept in a [`Buffer`],
//! which hands its memory to the thread's bounded stock as soon as it is empty.

use std::cell::RefCell;

/// The most that a buffer takes in one step. A write of this size gains nothing from company.
pub(crate) const CHUNK: usize = 64 * 1024;
/// The most that one connection sends or reads before the others get their turn.
pub(crate) const MOST_AT_ONCE: usize = 4 * CHUNK;
/// A larger block is freed, not kept in stock.
const LARGEST_SPARE: usize = 4 * CHUNK;
/// The most memory that a thread keeps in stock.
const STOCK_LIMIT: usize = 32 * CHUNK;

thread_local! {
    static STOCK: RefCell<Stock> = const { RefCell::new(Stock { blocks: Vec::new(), size: 0 }) };
}

// ANCHOR: buffer
/// A queue of bytes that is one null pointer while it is empty.
#[derive(Default)]
pub(crate) struct Buffer(Option<Box<Block>>);

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    /// The bytes before this index have left the queue.
    start: usize,
    /// The bytes before this index do not hold this delimiter, so no search looks at a byte twice.
    searched: (usize, u8),
}
// ANCHOR_END: buffer

impl Buffer {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |block| &block.bytes[block.start..])
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |block| block.bytes.len() - block.start)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn push(&mut self, data: &[u8]) {
        if data.is_empty() {
            return;
        }
        let block = self.0.get_or_insert_with(Stock::take);
        // Moving the rest to the front only when it is the smaller part keeps the cost linear.
        if block.start > block.bytes.len() / 2 {
            block.bytes.drain(..block.start);
            block.searched.0 = block.searched.0.saturating_sub(block.start);
            block.start = 0;
        }
        block.bytes.extend_from_slice(data);
    }

    /// The index of the first `delimiter`.
    #[inline]
    pub(crate) fn find(&mut self, delimiter: u8) -> Option<usize> {
        let block = self.0.as_mut()?;
        let (searched, sought) = block.searched;
        let from = if sought == delimiter { searched.max(block.start) } else { block.start };
        let found = memchr::memchr(delimiter, &block.bytes[from..]);
        if found.is_none() {
            block.searched = (block.bytes.len(), delimiter);
        }
        found.map(|index| from + index - block.start)
    }

    /// Takes the first `count` bytes off the queue and lends them. Their memory stays until a later
    /// `consume` or `shrink`.
    #[inline]
    pub(crate) fn lend(&mut self, count: usize) -> &[u8] {
        let Some(block) = &mut self.0 else { return &[] };
        let start = block.start;
        block.start = block.bytes.len().min(start.saturating_add(count));
        &block.bytes[start..block.start]
    }

    /// Drops the first `count` bytes.
    #[inline]
    pub(crate) fn consume(&mut self, count: usize) {
        self.lend(count);
        if self.is_empty() {
            *self = Self::default();
        }
    }

    /// Trades a block that is far too large for one that fits, before a wait of unknown length.
    pub(crate) fn shrink(&mut self) {
        let Some(block) = &self.0 else { return };
        if self.is_empty() {
            *self = Self::default();
        } else if block.bytes.capacity() > 4 * self.len() + size_of::<Block>() {
            let searched = (block.searched.0.saturating_sub(block.start), block.searched.1);
            *self =
                Self(Some(Box::new(Block { bytes: self.bytes().to_vec(), start: 0, searched })));
        }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.0.take() {
            Stock::give(block);
        }
    }
}

/// Empty blocks, kept so that a request needs no allocation.
struct Stock {
    #[expect(clippy::vec_box, reason = "a block moves in and out without being allocated again")]
    blocks: Vec<Box<Block>>,
    size: usize,
}

impl Stock {
    fn size_of(block: &Block) -> usize {
        size_of::<Block>() + block.bytes.capacity()
    }

    fn take() -> Box<Block> {
        let spare = STOCK.try_with(|stock| {
            let mut stock = stock.borrow_mut();
            stock.blocks.pop().inspect(|block| stock.size -= Self::size_of(block))
        });
        spare.ok().flatten().unwrap_or_default()
    }

    fn give(mut block: Box<Block>) {
        let size = Self::size_of(&block);
        block.bytes.clear();
        (block.start, block.searched) = Default::default();
        let _ = STOCK.try_with(|stock| {
            let mut stock = stock.borrow_mut();
            if size <= LARGEST_SPARE && stock.size + size <= STOCK_LIMIT {
                stock.size += size;
                stock.blocks.push(block);
            }
        });
    }
}
