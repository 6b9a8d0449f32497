//! Holds a push in memory while it is checked, since the operator has no disk.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::request::HEAD_BYTES;

const PUSH_MB: usize = 100;
const UPLOAD_TIME: Duration = Duration::from_secs(300);
/// One permit for each byte that all pushes together may hold.
static MEMORY: Semaphore = Semaphore::const_new((2 * PUSH_MB) << 20);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Shortfall {
    #[error(
        "a push may have at most {PUSH_MB} MB. Run git fetch first, so that only new commits are sent, \
         and keep large files out of them"
    )]
    TooLarge,
    #[error("too many large pushes are under way. Try again in a minute")]
    Busy,
    #[error("the upload broke off or took too long. Try again")]
    Interrupted,
}

pub(super) struct Spool {
    /// Only the head, with the commands, when there is a shortfall.
    pub bytes: Bytes,
    pub shortfall: Option<Shortfall>,
}

/// Keeps its share of the memory for as long as any slice of it lives.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

impl Spool {
    pub async fn fill(body: Body) -> Self {
        Self::fill_within(body, PUSH_MB << 20, &MEMORY).await
    }

    /// Reads to the end even after a shortfall, because git listens only once it has sent everything.
    async fn fill_within(body: Body, limit: usize, memory: &'static Semaphore) -> Self {
        let deadline = Instant::now() + UPLOAD_TIME;
        let mut chunks = body.into_data_stream();
        let mut buffer = Buffer::default();
        let mut shortfall = None;
        loop {
            match timeout_at(deadline, chunks.next()).await {
                Ok(None) => break,
                Ok(Some(Ok(_))) if shortfall.is_some() => {}
                Ok(Some(Ok(chunk))) => shortfall = buffer.append(&chunk, limit, memory).err(),
                Ok(Some(Err(_))) | Err(_) => {
                    shortfall.get_or_insert(Shortfall::Interrupted);
                    break;
                }
            }
        }
        Self { bytes: Bytes::from_owner(buffer), shortfall }
    }
}

impl Buffer {
    fn append(&mut self, chunk: &[u8], limit: usize, memory: &'static Semaphore) -> Result<(), Shortfall> {
        self.bytes.extend_from_slice(chunk);
        // Waiting for memory while holding some could deadlock, so a push that does not fit gives way.
        let share = match u32::try_from(chunk.len()) {
            Ok(bytes) if self.bytes.len() <= limit => memory.try_acquire_many(bytes).or(Err(Shortfall::Busy)),
            _ => Err(Shortfall::TooLarge),
        };
        match (share, &mut self.share) {
            (Ok(more), Some(share)) => share.merge(more),
            (Ok(first), None) => self.share = Some(first),
            (Err(shortfall), _) => {
                self.bytes.truncate(HEAD_BYTES);
                self.bytes.shrink_to_fit();
                self.share = None;
                return Err(shortfall);
            }
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pushes_share_the_memory_and_give_it_back() {
        static MEMORY: Semaphore = Semaphore::const_new(3 * HEAD_BYTES);
        let fill = |bytes| Spool::fill_within(vec![0_u8; bytes].into(), 2 * HEAD_BYTES, &MEMORY);
        let large = fill(2 * HEAD_BYTES + 1).await;
        assert_eq!((large.shortfall, large.bytes.len()), (Some(Shortfall::TooLarge), HEAD_BYTES));

        let first = fill(2 * HEAD_BYTES).await;
        assert_eq!(fill(2 * HEAD_BYTES).await.shortfall, Some(Shortfall::Busy));
        drop(first);
        assert_eq!(fill(2 * HEAD_BYTES).await.shortfall, None);
    }
}
