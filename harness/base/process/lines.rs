//! A stream that is passed on line by line, each after somebody has seen it.

use std::io::{self, Write};

/// A longer line goes on in pieces.
const MAX_LINE: usize = 64 << 20;

/// Calls its function with each line, the line feed included, and at last with what is left.
pub struct Lines<F: FnMut(&[u8]) -> io::Result<()>> {
    pending: Vec<u8>,
    take: F,
}

impl<F: FnMut(&[u8]) -> io::Result<()>> Lines<F> {
    pub fn new(take: F) -> Self {
        Self { pending: Vec::new(), take }
    }
}

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for Lines<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.pending.len() > MAX_LINE {
                (self.take)(&std::mem::take(&mut self.pending))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&[u8]) -> io::Result<()>> Drop for Lines<F> {
    fn drop(&mut self) {
        let _ = (self.take)(&self.pending);
    }
}
