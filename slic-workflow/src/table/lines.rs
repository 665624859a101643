//! Hands text on a line at a time, so that the line of a record is known. The `csv` crate's own count is early after an
//! empty line or a carriage return.

use std::io::{self, BufRead, BufReader, Read};

/// The longest record. A quote that is never closed would otherwise take in the rest of the file.
const MAX_RECORD_BYTES: usize = 1 << 20;

pub(super) struct Lines<R> {
    text: BufReader<R>,
    /// The number of the line that was handed on last.
    pub line: u64,
    pub starts_with_quote: bool,
    last: u8,
    ended: bool,
    record_bytes: usize,
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\r' || byte == b'\n'
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self {
            text: BufReader::new(text),
            line: 0,
            starts_with_quote: false,
            last: b'\n',
            ended: false,
            record_bytes: 0,
        }
    }

    pub fn start_record(&mut self) {
        self.record_bytes = 0;
    }

    /// Whether more was asked for after the last line's end, as happens for a record only if a quote is still open.
    pub fn ran_past_the_end(&self) -> bool {
        self.ended && is_line_end(self.last)
    }

    /// Whether the record was cut off for its length.
    pub fn is_too_long(&self) -> bool {
        self.record_bytes > MAX_RECORD_BYTES
    }

    /// Passes over the rest of the text, and counts its lines that are not empty.
    pub fn count_the_rest(&mut self) -> io::Result<u64> {
        let mut count = 0;
        while let text @ [_, ..] = self.text.fill_buf()? {
            for &byte in text {
                count += u64::from(is_line_end(self.last) && !is_line_end(byte));
                self.last = byte;
            }
            let len = text.len();
            self.text.consume(len);
        }
        Ok(count)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.is_too_long() {
            return Ok(0);
        }
        let text = self.text.fill_buf()?;
        self.ended = text.is_empty();
        let line_len = text.iter().position(|&byte| is_line_end(byte)).map_or(text.len(), |end| end + 1);
        let len = line_len.min(out.len());
        if let piece @ &[first, ..] = &text[..len] {
            let starts_a_line = self.last == b'\n' || (self.last == b'\r' && first != b'\n');
            if starts_a_line {
                self.line += 1;
                self.starts_with_quote = first == b'"';
            }
            self.last = piece[len - 1];
            // Empty lines between records are no part of one.
            self.record_bytes += if self.record_bytes == 0 && is_line_end(first) { 0 } else { len };
            out[..len].copy_from_slice(piece);
        }
        self.text.consume(len);
        Ok(len)
    }
}
