//! Checkpoints: what they hold, how they are kept on disk, and when the next one is due.
//!
//! A file is `MAGIC`, the format (u32), the length of the training state (u64), that state, the other fields in
//! postcard, and the BLAKE3 hash of all that. Numbers are little-endian.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use fedsa_common::{AgentState, Digest, Fault};
use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"fedsa-cp";
const FORMAT: u32 = 1;
const HEADER: usize = MAGIC.len() + size_of::<u32>() + size_of::<u64>();

/// Everything needed to go on from between two rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The hash of the job.
    pub job: String,
    /// The coordinator's training state. It can be huge, so it is written as it is and not through serde.
    #[serde(skip)]
    pub training: Vec<u8>,
    /// The agents, in name order.
    pub agents: Vec<SavedAgent>,
    /// The history of whoever watches the run.
    pub observer: Vec<u8>,
    /// Wall time of the rounds so far.
    pub seconds: f64,
    /// False once something has kept the run from being repeatable.
    pub exact: bool,
}

/// One agent in a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedAgent {
    /// Where its trajectory stands.
    pub state: AgentState,
    /// The digest of its table.
    pub digest: Digest,
}

/// Why a file gave no checkpoint.
#[derive(Debug, PartialEq)]
enum Unreadable {
    Damaged,
    Format(u32),
}

impl Checkpoint {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let length = (self.training.len() as u64).to_le_bytes();
        let header = [&MAGIC[..], &FORMAT.to_le_bytes(), &length].concat();
        let fields = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let mut hasher = blake3::Hasher::new();
        for part in [&header, &self.training, &fields] {
            hasher.update(part);
            out.write_all(part)?;
        }
        out.write_all(hasher.finalize().as_bytes())
    }

    fn read(mut file: Vec<u8>) -> Result<Self, Unreadable> {
        let (body, hash) = file.split_last_chunk::<32>().ok_or(Unreadable::Damaged)?;
        if blake3::hash(body) != *hash {
            return Err(Unreadable::Damaged);
        }
        let (format, rest) = body.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or(Unreadable::Damaged)?;
        match u32::from_le_bytes(*format) {
            FORMAT => {}
            other => return Err(Unreadable::Format(other)),
        }
        let (length, rest) = rest.split_first_chunk().ok_or(Unreadable::Damaged)?;
        let length = usize::try_from(u64::from_le_bytes(*length)).or(Err(Unreadable::Damaged))?;
        let fields = rest.get(length..).ok_or(Unreadable::Damaged)?;
        let checkpoint = postcard::from_bytes(fields).or(Err(Unreadable::Damaged))?;
        file.truncate(HEADER + length);
        file.drain(..HEADER);
        Ok(Self { training: file, ..checkpoint })
    }
}

/// The checkpoints in a run's folder. While it lives, no other process can open that folder.
#[derive(Debug)]
pub struct CheckpointStore {
    folder: PathBuf,
    /// A damaged file must not take the place of the previous, whole one.
    newest_is_damaged: bool,
    _lock: File,
}

impl CheckpointStore {
    /// The name of the newest checkpoint.
    pub const NEWEST: &str = "checkpoint.bin";
    /// The name of the one before.
    pub const PREVIOUS: &str = "checkpoint.previous.bin";
    /// The name of the one being written.
    pub const PARTIAL: &str = "checkpoint.partial";
    /// The name of the file that is locked.
    pub const LOCK: &str = ".lock";

    /// Creates the folder if need be and takes its lock, which the system drops when the process ends.
    pub fn open(run_folder: &Path) -> Result<Self, Fault> {
        let shown = run_folder.display();
        let unusable = |error| Fault::bad_input(format!("cannot write to {shown}: {error}; choose another --out"));
        fs::create_dir_all(run_folder).map_err(unusable)?;
        let lock = File::create(run_folder.join(Self::LOCK)).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder: run_folder.to_owned(), newest_is_damaged: false, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Fault::failed(format!(
                "{shown} is in use by another fedsa process; wait for it, stop it, or choose another --out"
            ))),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }

    /// The newest checkpoint that is whole, if any.
    pub fn load(&mut self) -> Result<Option<Checkpoint>, Fault> {
        for name in [Self::NEWEST, Self::PREVIOUS] {
            let path = self.folder.join(name);
            let shown = path.display();
            let file = match fs::read(&path) {
                Ok(file) => file,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(Fault::failed(format!("cannot read {shown}: {error}"))),
            };
            match Checkpoint::read(file) {
                Ok(checkpoint) => return Ok(Some(checkpoint)),
                Err(Unreadable::Format(format)) => {
                    return Err(Fault::bad_input(format!(
                        "{shown} has format {format}, and this fedsa reads format {FORMAT}; resume with the release \
                         that wrote it, or choose another --out"
                    )));
                }
                Err(Unreadable::Damaged) => {
                    tracing::warn!("{shown} is damaged, so the rounds that it covered will be done again");
                    self.newest_is_damaged |= name == Self::NEWEST;
                }
            }
        }
        Ok(None)
    }

    /// Makes `checkpoint` the newest. Whatever goes wrong, the last one stays whole.
    pub fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        let partial = self.folder.join(Self::PARTIAL);
        self.replace_newest(checkpoint, &partial).map_err(|error| {
            // Gives the space back. It may never have been created.
            fs::remove_file(&partial).ok();
            Fault::failed(format!(
                "cannot write a checkpoint in {}: {error}; the last one is whole, so once that is mended the same \
                 command resumes",
                self.folder.display()
            ))
        })
    }

    fn replace_newest(&mut self, checkpoint: &Checkpoint, partial: &Path) -> io::Result<()> {
        let mut file = File::create(partial)?;
        checkpoint.write(&mut file)?;
        file.sync_all()?;
        let newest = self.folder.join(Self::NEWEST);
        if !self.newest_is_damaged && newest.exists() {
            fs::rename(&newest, self.folder.join(Self::PREVIOUS))?;
        }
        fs::rename(partial, newest)?;
        self.newest_is_damaged = false;
        #[cfg(unix)]
        File::open(&self.folder)?.sync_all()?;
        Ok(())
    }
}

/// Says when the next checkpoint is due. Times count from any fixed moment, such as the first round.
#[derive(Clone, Copy, Debug)]
pub struct CheckpointTimer {
    shortest: Duration,
    interval: Duration,
    due: Duration,
}

impl CheckpointTimer {
    /// The usual shortest time between two checkpoints.
    pub const SHORTEST: Duration = Duration::from_secs(1);
    /// The work between two checkpoints lasts at least this many times as long as one of them, so they cost 2%.
    const WORK_PER_COST: u32 = 50;
    /// The interval grows by at most this factor, so that one stall does not put off the next checkpoint for long.
    const GROWTH: u32 = 16;

    /// A timer whose first checkpoint is due at `now + shortest`.
    pub fn new(now: Duration, shortest: Duration) -> Self {
        Self { shortest, interval: shortest, due: now.saturating_add(shortest) }
    }

    /// Whether to take a checkpoint now.
    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.due
    }

    /// Notes a checkpoint that ended at `now`, having taken `cost` to gather and write.
    pub fn record(&mut self, now: Duration, cost: Duration) {
        let longest = self.interval.max(Self::SHORTEST).saturating_mul(Self::GROWTH);
        self.interval = cost.saturating_mul(Self::WORK_PER_COST).min(longest).max(self.shortest);
        self.due = now.saturating_add(self.interval);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn numbered(number: u8) -> Checkpoint {
        let agent = SavedAgent { state: AgentState { bytes: vec![number; 9], complete: true }, digest: [number; 32] };
        let (training, observer) = (vec![number; 100], vec![number; 7]);
        Checkpoint { job: "job".into(), training, agents: vec![agent; 2], observer, seconds: 1.5, exact: true }
    }

    fn store_with(numbers: &[u8]) -> (tempfile::TempDir, CheckpointStore) {
        let folder = tempfile::tempdir().unwrap();
        let mut store = CheckpointStore::open(folder.path()).unwrap();
        numbers.iter().for_each(|&number| store.save(&numbered(number)).unwrap());
        (folder, store)
    }

    fn file_of(checkpoint: &Checkpoint) -> Vec<u8> {
        let mut file = Vec::new();
        checkpoint.write(&mut file).unwrap();
        file
    }

    /// Changes a file and mends its hash, so that the change reaches the parser.
    fn resealed(mut file: Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        file.truncate(file.len() - 32);
        change(&mut file);
        let hash = blake3::hash(&file);
        [&file[..], hash.as_bytes()].concat()
    }

    #[test]
    fn the_newest_is_loaded() {
        assert_eq!(store_with(&[]).1.load(), Ok(None));
        let (_folder, mut store) = store_with(&[1, 2, 3]);
        assert_eq!(store.load(), Ok(Some(numbered(3))));
    }

    #[test]
    fn a_damaged_newest_falls_back_and_never_displaces_the_previous() {
        let (folder, mut store) = store_with(&[1, 2]);
        let cut_newest = || fs::write(folder.path().join(CheckpointStore::NEWEST), &file_of(&numbered(2))[..60]);
        cut_newest().unwrap();
        assert_eq!(store.load(), Ok(Some(numbered(1))));
        store.save(&numbered(3)).unwrap();
        cut_newest().unwrap();
        assert_eq!(store.load(), Ok(Some(numbered(1))));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let (folder, mut store) = store_with(&[1, 2]);
        let newer = resealed(file_of(&numbered(2)), |file| file[MAGIC.len()] = 2);
        fs::write(folder.path().join(CheckpointStore::NEWEST), newer).unwrap();
        assert!(store.load().unwrap_err().to_string().contains("has format 2"));
    }

    #[test]
    fn format_1_stays_as_it_is() {
        let file = file_of(&Checkpoint { job: "j".into(), training: vec![7], exact: true, ..Default::default() });
        let body = b"fedsa-cp\x01\0\0\0\x01\0\0\0\0\0\0\0\x07\x01j\0\0\0\0\0\0\0\0\0\0\x01";
        assert_eq!(file, [&body[..], blake3::hash(body).as_bytes()].concat());
    }

    #[test]
    fn a_folder_has_one_user_at_a_time() {
        let (folder, store) = store_with(&[]);
        assert!(CheckpointStore::open(folder.path()).unwrap_err().to_string().contains("in use"));
        drop(store);
        assert!(CheckpointStore::open(folder.path()).is_ok());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_leaves_the_last_checkpoint_whole() {
        let (folder, mut store) = store_with(&[1]);
        std::os::unix::fs::symlink("/dev/full", folder.path().join(CheckpointStore::PARTIAL)).unwrap();
        assert!(store.save(&numbered(2)).unwrap_err().to_string().contains("No space left"));
        assert_eq!(store.load(), Ok(Some(numbered(1))));
        assert_eq!(store.save(&numbered(2)), Ok(()));
    }

    #[test]
    fn costly_checkpoints_come_less_often() {
        let seconds = Duration::from_secs;
        let mut timer = CheckpointTimer::new(seconds(0), seconds(1));
        assert!(!timer.is_due(Duration::from_millis(999)) && timer.is_due(seconds(1)));
        timer.record(seconds(10), seconds(2));
        assert!(!timer.is_due(seconds(25)) && timer.is_due(seconds(26)), "the first may have been a stall");
        timer.record(seconds(30), seconds(2));
        assert!(!timer.is_due(seconds(129)) && timer.is_due(seconds(130)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_cut_or_flipped_bit_is_noticed(place: prop::sample::Index, bit in 0..8u8) {
            let mut file = file_of(&numbered(5));
            let place: usize = place.index(file.len());
            prop_assert_eq!(Checkpoint::read(file[..place].to_vec()), Err(Unreadable::Damaged));
            file[place] ^= 1u8 << bit;
            prop_assert_eq!(Checkpoint::read(file), Err(Unreadable::Damaged));
        }

        #[test]
        fn whatever_is_read_from_a_forged_file_is_no_larger_than_it(changes: Vec<(prop::sample::Index, u8)>) {
            let forge = |file: &mut Vec<u8>| changes.iter().take(4).for_each(|(at, byte)| *at.get_mut(file) = *byte);
            let file = resealed(file_of(&numbered(5)), forge);
            let size = file.len();
            prop_assert!(Checkpoint::read(file).map_or(0, |read| file_of(&read).len()) <= size);
        }
    }
}
