//! Hands text on a line at a time, so that the line of a record is known. The `csv` crate's own count is early after an
//! empty line or a carriage return.

use std::io::{self, BufRead, BufReader, Read};

pub struct Lines<R> {
    text: BufReader<R>,
    /// The number of the line that was handed on last.
    pub line: u64,
    pub starts_with_quote: bool,
    last: u8,
    ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { text: BufReader::new(text), line: 0, starts_with_quote: false, last: b'\n', ended: false }
    }

    /// Whether more was asked for after the last line's end, as happens for a record only if a quote is still open.
    pub fn ran_past_the_end(&self) -> bool {
        self.ended && b"\r\n".contains(&self.last)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let text = self.text.fill_buf()?;
        self.ended = text.is_empty();
        let len = text.iter().position(|byte| b"\r\n".contains(byte)).map_or(text.len(), |end| end + 1).min(out.len());
        if let piece @ &[first, ..] = &text[..len] {
            if self.last == b'\n' || (self.last == b'\r' && first != b'\n') {
                (self.line, self.starts_with_quote) = (self.line + 1, first == b'"');
            }
            self.last = piece[len - 1];
            out[..len].copy_from_slice(piece);
        }
        self.text.consume(len);
        Ok(len)
    }
}
