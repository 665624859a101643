//! A checksum of labels that is the same however they are cut into slabs, and keeps up with a GPU.

use std::fmt;

use rayon::prelude::*;

const CHUNK: usize = 1 << 16;

/// The wrapping sum of a hash of each label and its position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    sum: u64,
    len: u64,
}

impl Checksum {
    pub fn of(labels: &[u32]) -> Self {
        let mut checksum = Self::default();
        checksum.add(labels);
        checksum
    }

    fn add(&mut self, labels: &[u32]) {
        let sums = labels.par_chunks(CHUNK).enumerate().map(|(chunk, labels)| {
            let positions = self.len + (chunk * CHUNK) as u64..;
            positions.zip(labels).map(|(position, &label)| hash(position, label)).fold(0, u64::wrapping_add)
        });
        self.sum = self.sum.wrapping_add(sums.reduce(|| 0, u64::wrapping_add));
        self.len += labels.len() as u64;
    }
}

/// For one position, no two labels have the same hash.
fn hash(position: u64, label: u32) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (position.wrapping_mul(ODD) ^ u64::from(label)).wrapping_mul(ODD);
    mixed ^ (mixed >> 29)
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sees_a_change_or_a_swap_but_not_the_cuts() {
        let mut labels: Vec<u32> = (0..200_000).map(|index| index / 7).collect();
        let whole = Checksum::of(&labels);
        let mut pieces = Checksum::default();
        labels.chunks(70_001).for_each(|piece| pieces.add(piece));
        assert_eq!(pieces, whole);
        labels.swap(6, 7);
        assert_ne!(Checksum::of(&labels), whole);
        labels.swap(6, 7);
        labels[199_999] += 1;
        assert_ne!(Checksum::of(&labels), whole);
    }
}
