//! Messages to frames and back, the same way in both directions.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tonic::{Code, Status, Streaming};

use crate::blob::{Packer, Unpacker};
use crate::wire::Chunk;

/// What is wrong with a peer's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// A message that travels as chunks followed by one frame of its own.
pub trait Framed: Sized {
    /// The gRPC message that carries it.
    type Frame: prost::Message + Default + Unpin;

    #[doc(hidden)]
    fn pack(self, packer: &mut Packer) -> Self::Frame;
    #[doc(hidden)]
    fn unpack(frame: Self::Frame, unpacker: &mut Unpacker) -> Result<Self, Malformed>;
    #[doc(hidden)]
    fn chunk_frame(chunk: Chunk) -> Self::Frame;
    #[doc(hidden)]
    fn as_chunk(frame: &Self::Frame) -> Option<&Chunk>;

    /// Appends its frames. Large arrays are shared with them, not copied.
    fn into_frames(self, frames: &mut VecDeque<Self::Frame>) {
        let last = self.pack(&mut Packer::new(&mut |chunk| frames.push_back(Self::chunk_frame(chunk))));
        frames.push_back(last);
    }
}

/// Reads one stream's frames. After an error the stream must be dropped.
#[derive(Debug, Default)]
pub struct Decoder(Unpacker);

impl Decoder {
    /// The message that `frame` completes, if any. Its chunks may hold `limit` bytes in all.
    pub fn accept<M: Framed>(&mut self, frame: M::Frame, limit: usize) -> Result<Option<M>, Malformed> {
        if let Some(chunk) = M::as_chunk(&frame) {
            return self.0.add(chunk, limit).map(|()| None);
        }
        let message = M::unpack(frame, &mut self.0)?;
        self.0.close().map(|()| Some(message))
    }
}

/// The messages on a stream that tonic receives.
pub struct Incoming<M: Framed> {
    frames: Streaming<M::Frame>,
    decoder: Decoder,
    limit: Arc<AtomicUsize>,
    unread: Arc<Semaphore>,
}

/// Goes with a message until it has been dealt with. A stream with several such is not read further.
pub struct Unread {
    _permit: OwnedSemaphorePermit,
}

impl<M: Framed> Incoming<M> {
    /// One in turn, and the probe and the last word that may come out of turn.
    const UNREAD: usize = 3;

    /// `limit` is the most bytes that the next message's chunks may hold.
    pub fn new(frames: Streaming<M::Frame>, limit: Arc<AtomicUsize>) -> Self {
        Self { frames, decoder: Decoder::default(), limit, unread: Arc::new(Semaphore::new(Self::UNREAD)) }
    }

    /// The next message. The outer error says how the stream ended; the inner one is the peer's fault.
    pub async fn next(&mut self) -> Result<Result<(M, Unread), Malformed>, Status> {
        let permit = Arc::clone(&self.unread).acquire_owned().await.expect("the semaphore is never closed");
        loop {
            let decoded = match self.frames.message().await {
                Ok(Some(frame)) => self.decoder.accept(frame, self.limit.load(Ordering::Relaxed)),
                Ok(None) => return Err(Status::unavailable("the stream was closed")),
                Err(status) if status.code() == Code::OutOfRange => Err(Malformed("it is too large")),
                Err(status) if status.message().starts_with("failed to decode") => Err(Malformed("it is not protobuf")),
                Err(status) => return Err(status),
            };
            if let Some(message) = decoded.transpose() {
                return Ok(message.map(|message| (message, Unread { _permit: permit })));
            }
        }
    }
}

/// The frames of the messages put into a queue, as a stream for tonic to send.
pub struct Outgoing<M: Framed> {
    messages: mpsc::Receiver<M>,
    frames: VecDeque<M::Frame>,
}

impl<M: Framed> Outgoing<M> {
    /// Peers take turns, so more unsent messages than this mean that one has stopped reading.
    const QUEUE: usize = 8;

    /// The queue and its stream, which ends when the queue is dropped.
    pub fn channel() -> (mpsc::Sender<M>, Self) {
        let (sender, messages) = mpsc::channel(Self::QUEUE);
        (sender, Self { messages, frames: VecDeque::new() })
    }
}

impl<M: Framed> tokio_stream::Stream for Outgoing<M> {
    type Item = M::Frame;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<M::Frame>> {
        let Self { messages, frames } = self.get_mut();
        if frames.is_empty()
            && let Some(message) = ready!(messages.poll_recv(context))
        {
            message.into_frames(frames);
        }
        Poll::Ready(frames.pop_front())
    }
}
