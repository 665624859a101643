//! The bytes of a TIFF's header and directories, in this machine's byte order.

/// A tag with its values.
pub(super) struct Field {
    tag: u16,
    kind: u16,
    pub count: usize,
    bytes: Vec<u8>,
}

impl Field {
    pub(super) fn text(tag: u16, text: &str) -> Self {
        let bytes = [text.as_bytes(), &[0]].concat();
        Self { tag, kind: 2, count: bytes.len(), bytes }
    }

    pub(super) fn doubles(tag: u16, values: &[f64]) -> Self {
        Self { tag, kind: 12, count: values.len(), bytes: bytemuck::cast_slice(values).to_vec() }
    }

    pub(super) fn short_list(tag: u16, values: &[u16]) -> Self {
        Self { tag, kind: 3, count: values.len(), bytes: bytemuck::cast_slice(values).to_vec() }
    }

    /// `count` times the same 16-bit value.
    pub(super) fn shorts(tag: u16, value: usize, count: usize) -> Self {
        Self::short_list(tag, &vec![value as u16; count])
    }

    pub(super) fn long(tag: u16, value: usize) -> Self {
        Flavour::Classic.words(tag, [value as u64].into_iter())
    }

    /// The nearest fraction of 32-bit terms that continued fractions give, so that 1/0.3 is stored as 10/3.
    pub(super) fn fraction(tag: u16, value: f64) -> Self {
        let limit = f64::from(u32::MAX);
        let value = value.clamp(1.0 / (limit - 1.0), limit);
        let (mut earlier, mut best, mut rest) = ([0.0, 1.0], [1.0, 0.0], value);
        while (best[0] / best[1] - value).abs() > value * 1e-15 {
            let next = [0, 1].map(|term| rest.floor() * best[term] + earlier[term]);
            if !next.iter().all(|&term| term <= limit) {
                break;
            }
            (earlier, best, rest) = (best, next, rest.fract().recip());
        }
        Self { tag, kind: 5, count: 1, bytes: best.map(|term| (term as u32).to_ne_bytes()).concat() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flavour {
    Classic,
    Big,
}

impl Flavour {
    /// An offset or a count.
    fn word(self, value: u64) -> Vec<u8> {
        if self == Self::Big { value.to_ne_bytes().into() } else { (value as u32).to_ne_bytes().into() }
    }

    pub(super) fn words(self, tag: u16, values: impl ExactSizeIterator<Item = u64>) -> Field {
        let (kind, count) = (if self == Self::Big { 16 } else { 4 }, values.len());
        Field { tag, kind, count, bytes: values.flat_map(|value| self.word(value)).collect() }
    }

    pub(super) fn header(self, first_directory: u64) -> Vec<u8> {
        let order: &[u8] = if cfg!(target_endian = "big") { b"MM" } else { b"II" };
        let version: &[u16] = if self == Self::Big { &[43, 8, 0] } else { &[42] };
        [order, bytemuck::cast_slice(version), &self.word(first_directory)].concat()
    }

    /// A directory to be placed at `at`, followed by the values that do not fit in it. The next one follows those.
    pub(super) fn directory(self, mut fields: Vec<&Field>, at: u64, is_last: bool) -> Vec<u8> {
        fields.sort_by_key(|field| field.tag);
        let word = self.word(0).len();
        let mut bytes = match self {
            Self::Big => self.word(fields.len() as u64),
            Self::Classic => (fields.len() as u16).to_ne_bytes().into(),
        };
        let values_at = at + (bytes.len() + fields.len() * (4 + 2 * word) + word) as u64;
        let mut values = Vec::new();
        for field in fields {
            bytes.extend([field.tag, field.kind].map(u16::to_ne_bytes).concat());
            bytes.extend(self.word(field.count as u64));
            if field.bytes.len() <= word {
                bytes.extend(field.bytes.iter().chain(&[0; 8]).take(word));
            } else {
                bytes.extend(self.word(values_at + values.len() as u64));
                values.extend(&field.bytes);
                values.resize(values.len().next_multiple_of(2), 0);
            }
        }
        bytes.extend(self.word(if is_last { 0 } else { values_at + values.len() as u64 }));
        [bytes, values].concat()
    }
}
