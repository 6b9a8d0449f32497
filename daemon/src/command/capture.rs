//! Keeps the start and the end of a command's output in bounded memory.

use std::collections::VecDeque;

use crate::protocol::{OUTPUT_BYTES, Output};

const HALF_BYTES: usize = OUTPUT_BYTES / 2;

#[derive(Clone, Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    omitted: u64,
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn push(&mut self, chunk: &[u8]) {
        let (early, late) = chunk.split_at(chunk.len().min(HALF_BYTES - self.head.len()));
        self.head.extend_from_slice(early);
        self.tail.extend(late);
        let excess = self.tail.len().saturating_sub(HALF_BYTES);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }
}

impl From<Capture> for Output {
    fn from(Capture { mut head, omitted, tail }: Capture) -> Self {
        let mut tail = Vec::from(tail);
        if omitted == 0 {
            // One piece, so that no character is split where nothing is missing.
            head.append(&mut tail);
        }
        Self { head: head.into(), omitted, tail: tail.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_whole_up_to_the_limit_and_then_loses_its_middle() {
        let printed: Vec<u8> = (0..=250).cycle().take(OUTPUT_BYTES + 1).collect();
        let mut capture = Capture::default();
        printed[..OUTPUT_BYTES].chunks(7001).for_each(|chunk| capture.push(chunk));
        let whole = Output::from(capture.clone());
        assert!(whole.head == printed[..OUTPUT_BYTES] && whole.omitted == 0 && whole.tail.is_empty());

        capture.push(&printed[OUTPUT_BYTES..]);
        let cut = Output::from(capture);
        assert!(
            cut.head == printed[..HALF_BYTES] && cut.omitted == 1 && cut.tail == printed[HALF_BYTES + 1..]
        );
    }
}
