//! The list of which bricks of a batch meet which candidates in a round.
//!
//! A brick meets a few, and nothing could foresee how many. One loop over the list spares each brick a loop of its own.

/// The most bricks in a batch.
pub const BATCH: usize = 16;
/// The meetings that are written before a look at whether there are more. Few bricks have more in a round.
const AT_ONCE: usize = 6;

#[derive(Clone, Copy)]
pub struct Meeting(u32);

impl Meeting {
    /// The brick's place in the batch.
    #[inline(always)]
    pub fn brick(self) -> usize {
        self.0 as usize % BATCH
    }

    /// The candidate's place among the tile's.
    #[inline(always)]
    pub fn candidate(self) -> usize {
        self.0 as usize / BATCH
    }
}

pub struct Meetings {
    room: Vec<Meeting>,
    len: usize,
}

impl Meetings {
    pub fn with_capacity(meetings: usize) -> Self {
        Self { room: Vec::with_capacity(meetings + AT_ONCE), len: 0 }
    }

    /// Empties the list, and makes room for so many.
    #[inline(always)]
    pub fn reset(&mut self, meetings: usize) {
        if self.room.len() < meetings + AT_ONCE {
            self.room.resize(meetings + AT_ONCE, Meeting(0));
        }
        self.len = 0;
    }

    /// Lets a brick meet those of the candidates from `first` on that have a bit in `chosen`.
    #[inline(always)]
    pub fn add(&mut self, brick: usize, first: usize, mut chosen: u64) {
        let mut next = self.len;
        self.len += chosen.count_ones() as usize;
        loop {
            // What is written past the list's end does not count.
            for meeting in &mut self.room[next..next + AT_ONCE] {
                let candidate = first + chosen.trailing_zeros() as usize;
                *meeting = Meeting((candidate * BATCH + brick) as u32);
                chosen &= chosen.wrapping_sub(1);
            }
            if chosen == 0 {
                return;
            }
            next += AT_ONCE;
        }
    }

    /// The meetings, in the order in which they were added.
    #[inline(always)]
    pub fn all(&self) -> &[Meeting] {
        &self.room[..self.len]
    }
}
