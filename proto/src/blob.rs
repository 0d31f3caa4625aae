//! Blobs: fields of any length, the large ones sent ahead of their message in chunks.

use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use fedsa_common::all_finite;

use crate::Malformed;
use crate::wire::{Blob, Chunk};

/// The size of a chunk, and the most that one message's blobs keep inline.
pub const CHUNK: usize = 128 << 10;
const WORD: usize = size_of::<u64>();
/// More than the files of any brief.
const MOST_CHUNKED_BLOBS: usize = 1024;

/// Turns one message's fields into blobs, handing on the chunks that must go first.
pub struct Packer<'a> {
    send: &'a mut dyn FnMut(Chunk),
    inline: usize,
    chunked: u32,
}

impl<'a> Packer<'a> {
    pub(crate) fn new(send: &'a mut dyn FnMut(Chunk)) -> Self {
        Self { send, inline: 0, chunked: 0 }
    }

    pub(crate) fn bytes(&mut self, mut data: Bytes) -> Option<Blob> {
        let length = data.len();
        if length < WORD || self.inline + length <= CHUNK {
            self.inline += length;
            return (length > 0).then_some(Blob { data, id: 0 });
        }
        self.chunked += 1;
        while data.len() >= WORD {
            let part = data.split_to(data.len().min(CHUNK) / WORD * WORD);
            (self.send)(Chunk { id: self.chunked, length: length as u64, data: part });
        }
        Some(Blob { data, id: self.chunked })
    }

    /// An array within `owner`, which is kept alive rather than copied.
    pub(crate) fn array<T, N>(&mut self, owner: &Arc<T>, part: fn(&T) -> &[N]) -> Option<Blob>
    where
        T: Send + Sync + 'static,
        N: Pod,
    {
        struct View<T, N>(Arc<T>, fn(&T) -> &[N]);
        impl<T, N: Pod> AsRef<[u8]> for View<T, N> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(self.1(&self.0))
            }
        }
        if part(owner).is_empty() { None } else { self.bytes(Bytes::from_owner(View(Arc::clone(owner), part))) }
    }
}

/// A blob whose chunks are arriving. It is kept in words, so that doubles need no second copy.
#[derive(Debug, Default)]
struct Started {
    words: Vec<u64>,
    length: usize,
    /// Whether some word is no finite double. Looking costs little while its chunk is still in the cache.
    has_non_finite: bool,
}

/// Gathers the chunks ahead of one message, and completes its blobs from them.
#[derive(Debug, Default)]
pub struct Unpacker {
    started: Vec<Option<Started>>,
    announced: usize,
}

impl Unpacker {
    /// Takes a chunk, as long as the message's blobs stay within `limit` bytes.
    pub(crate) fn add(&mut self, chunk: &Chunk, limit: usize) -> Result<(), Malformed> {
        let id = chunk.id as usize;
        if id == self.started.len() + 1 && id <= MOST_CHUNKED_BLOBS {
            let length = usize::try_from(chunk.length).unwrap_or(usize::MAX);
            self.announced = self.announced.saturating_add(length);
            let mut words = Vec::new();
            if self.announced > limit || words.try_reserve_exact(length / WORD).is_err() {
                return Err(Malformed("it is too large"));
            }
            self.started.push(Some(Started { words, length, has_non_finite: false }));
        }
        let is_latest = id == self.started.len();
        let blob = self.started.last_mut().and_then(Option::as_mut).filter(|_| is_latest);
        let blob = blob.ok_or(Malformed("its chunks are out of order"))?;
        if chunk.data.is_empty() || (blob.words.len() * WORD + chunk.data.len()) > blob.length {
            return Err(Malformed("a chunk has the wrong length"));
        }
        let before = blob.words.len();
        append(&mut blob.words, &chunk.data, u64::from_le_bytes)?;
        blob.has_non_finite |= !all_finite(bytemuck::cast_slice(&blob.words[before..]));
        Ok(())
    }

    /// Ends a message, which must have used every chunk.
    pub(crate) fn close(&mut self) -> Result<(), Malformed> {
        self.announced = 0;
        let unused = self.started.drain(..).any(|blob| blob.is_some());
        if unused { Err(Malformed("some chunks belong to no field")) } else { Ok(()) }
    }

    /// What came in chunks, and the rest.
    fn parts(&mut self, blob: Option<Blob>) -> Result<(Started, Bytes), Malformed> {
        let Blob { data, id } = blob.unwrap_or_default();
        let Some(index) = (id as usize).checked_sub(1) else { return Ok((Started::default(), data)) };
        match self.started.get_mut(index).and_then(Option::take) {
            Some(started) if started.words.len() * WORD + data.len() == started.length => Ok((started, data)),
            _ => Err(Malformed("some of its chunks are missing")),
        }
    }

    /// Always a copy: a slice would pin the stream's whole buffer for as long as it is kept.
    pub(crate) fn bytes(&mut self, blob: Option<Blob>) -> Result<Vec<u8>, Malformed> {
        let (Started { words, .. }, rest) = self.parts(blob)?;
        Ok([bytemuck::cast_slice(&words), &rest[..]].concat())
    }

    pub(crate) fn doubles(&mut self, blob: Option<Blob>) -> Result<Vec<f64>, Malformed> {
        let (Started { words, .. }, rest) = self.parts(blob)?;
        joined_doubles(words, &rest)
    }

    pub(crate) fn finite_doubles(&mut self, blob: Option<Blob>) -> Result<Vec<f64>, Malformed> {
        let (Started { words, has_non_finite, .. }, rest) = self.parts(blob)?;
        let (vetted, doubles) = (words.len(), joined_doubles(words, &rest)?);
        let is_finite = !has_non_finite && all_finite(&doubles[vetted..]);
        is_finite.then_some(doubles).ok_or(Malformed("it holds a number that is not finite"))
    }

    pub(crate) fn integers(&mut self, blob: Option<Blob>) -> Result<Vec<u32>, Malformed> {
        let (Started { words, .. }, rest) = self.parts(blob)?;
        let mut integers = bytemuck::cast_slice(&words).to_vec();
        append(&mut integers, &rest, u32::from_le_bytes).map(|()| integers)
    }
}

fn joined_doubles(words: Vec<u64>, rest: &[u8]) -> Result<Vec<f64>, Malformed> {
    let mut doubles = bytemuck::cast_vec(words);
    append(&mut doubles, rest, f64::from_le_bytes).map(|()| doubles)
}

fn append<N, const SIZE: usize>(
    numbers: &mut Vec<N>,
    bytes: &[u8],
    read: impl Fn([u8; SIZE]) -> N,
) -> Result<(), Malformed> {
    let (whole, []) = bytes.as_chunks() else { return Err(Malformed("an array ends within a number")) };
    numbers.extend(whole.iter().map(|&number| read(number)));
    Ok(())
}
