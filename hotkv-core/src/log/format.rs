//! The bytes of file headers and frames, as `docs/log-format.md` describes them.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Position;

const MAGIC: [u8; 8] = *b"hotkv\r\n\x1a";
const VERSION: u32 = 1;
pub(super) const FILE_HEADER: usize = 40;
pub(super) const FRAME_HEADER: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Log = 1,
    Snapshot = 2,
    /// A snapshot that the next backup may replace.
    Backup = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileHeader {
    pub(super) kind: FileKind,
    pub(super) number: u64,
    /// Seeds the checksums of the frames, so that no stored value can pass for a frame.
    pub(super) salt: u64,
}

pub(super) enum BadHeader {
    Newer {
        version: u32,
    },
    /// The salt may still be right.
    Damaged {
        salt: u64,
    },
}

impl FileHeader {
    pub(super) fn encode(self) -> [u8; FILE_HEADER] {
        let mut bytes = [0; FILE_HEADER];
        bytes[..8].copy_from_slice(&MAGIC);
        bytes[8..12].copy_from_slice(&VERSION.to_le_bytes());
        bytes[12] = self.kind as u8;
        bytes[16..24].copy_from_slice(&self.number.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.salt.to_le_bytes());
        let checksum = xxh3_64_with_seed(&bytes[..32], 0);
        bytes[32..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8; FILE_HEADER]) -> Result<Self, BadHeader> {
        let version = little_endian(&bytes[8..12]) as u32;
        // A newer release would have checksummed its own version, and not ours.
        let as_ours = [&bytes[..8], &VERSION.to_le_bytes(), &bytes[12..32]].concat();
        let is_ours = xxh3_64_with_seed(&as_ours, 0) == little_endian(&bytes[32..]);
        if bytes[..8] == MAGIC && version > VERSION && !is_ours {
            return Err(BadHeader::Newer { version });
        }
        let (number, salt) = (little_endian(&bytes[16..24]), little_endian(&bytes[24..32]));
        [FileKind::Log, FileKind::Snapshot, FileKind::Backup]
            .into_iter()
            .map(|kind| Self { kind, number, salt })
            .find(|header| header.encode() == *bytes)
            .ok_or(BadHeader::Damaged { salt })
    }
}

/// No kind is zero, so space that was never written holds no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameKind {
    /// Whole records, one after another.
    Records = 1,
    /// A [`Mark`].
    Mark = 2,
    /// Empty. It ends a snapshot. In a log it only carries the news of a sync.
    Seal = 3,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FrameHeader {
    pub(super) kind: FrameKind,
    /// The size of the body.
    pub(super) length: u64,
    /// How much of the file had been synced when the frame was written.
    pub(super) synced: u64,
    checksum: u32,
}

impl FrameHeader {
    pub(super) fn new(kind: FrameKind, body: &[u8], synced: u64, salt: u64) -> Self {
        Self { kind, length: body.len() as u64, synced, checksum: checksum(body, salt) }
    }

    /// The bytes are valid only at this offset of the file with this salt.
    pub(super) fn encode(self, offset: u64, salt: u64) -> [u8; FRAME_HEADER] {
        let mut bytes = [0; FRAME_HEADER];
        bytes[..8].copy_from_slice(&(self.length << 8 | self.kind as u64).to_le_bytes());
        bytes[8..16].copy_from_slice(&self.synced.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.checksum.to_le_bytes());
        let own_checksum = checksum(&bytes[..20], salt ^ offset);
        bytes[20..].copy_from_slice(&own_checksum.to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8; FRAME_HEADER], offset: u64, salt: u64) -> Option<Self> {
        let kind = match bytes[0] {
            1 => FrameKind::Records,
            2 => FrameKind::Mark,
            3 => FrameKind::Seal,
            _ => return None,
        };
        let header = Self {
            kind,
            length: little_endian(&bytes[1..8]),
            synced: little_endian(&bytes[8..16]),
            checksum: little_endian(&bytes[16..20]) as u32,
        };
        let is_intact = little_endian(&bytes[20..]) as u32 == checksum(&bytes[..20], salt ^ offset);
        (is_intact && header.synced <= offset).then_some(header)
    }

    pub(super) fn matches(self, body: &[u8], salt: u64) -> bool {
        self.checksum == checksum(body, salt)
    }
}

/// A frame being filled, with room for its header in front so that one write stores both.
pub(super) struct FrameBuffer(Vec<u8>);

impl Default for FrameBuffer {
    fn default() -> Self {
        Self(vec![0; FRAME_HEADER])
    }
}

impl FrameBuffer {
    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    pub(super) fn body(&self) -> &[u8] {
        &self.0[FRAME_HEADER..]
    }

    pub(super) fn with_header(&mut self, header: [u8; FRAME_HEADER]) -> &[u8] {
        self.0[..FRAME_HEADER].copy_from_slice(&header);
        &self.0
    }

    /// Empties the body, and gives back the memory of an unusually large one.
    pub(super) fn clear(&mut self) {
        self.0.truncate(FRAME_HEADER);
        self.0.shrink_to(1 << 20);
    }
}

/// A point in a history of writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub(crate) position: Position,
    /// Names the history for replication. The log stores it without looking inside.
    pub(crate) history: Vec<u8>,
}

impl Mark {
    pub(super) fn encode(&self) -> FrameBuffer {
        let mut frame = FrameBuffer::default();
        frame.push(&self.position.to_le_bytes());
        frame.push(&self.history);
        frame
    }

    pub(super) fn decode(body: &[u8]) -> Option<Self> {
        let (position, history) = body.split_first_chunk()?;
        let position = Position::from_le_bytes(*position);
        // The limit leaves room for every later addition.
        (position < 1 << 63).then(|| Self { position, history: history.to_vec() })
    }
}

fn checksum(bytes: &[u8], seed: u64) -> u32 {
    xxh3_64_with_seed(bytes, seed) as u32
}

/// Reads up to eight bytes.
#[inline]
fn little_endian(bytes: &[u8]) -> u64 {
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(padded)
}
