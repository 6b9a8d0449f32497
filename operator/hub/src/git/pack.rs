//! Reads the commits and trees out of a pack, in bounded memory and time. Files are only skipped.

use std::collections::HashMap;
use std::rc::Rc;

use flate2::{Decompress, FlushDecompress, Status};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::Malformed;
use super::object::{ID_BYTES, Kind, ObjectId, Objects};

pub(super) const OBJECTS: usize = 250_000;
/// Everything that is inflated or rebuilt from a delta, added up.
const WORK_BYTES: usize = 1 << 30;
/// One commit or tree, together with the chain of bases that it is rebuilt from.
const CHAIN_BYTES: usize = 32 << 20;
const HEADER_BYTES: usize = 12;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum PackError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("more than {OBJECTS} objects")]
    TooManyObjects,
    #[error("more than {} GB once unpacked", WORK_BYTES >> 30)]
    TooMuchWork,
    #[error("a commit or directory of more than {} MB", CHAIN_BYTES >> 20)]
    HugeObject,
}

const BROKEN: Malformed = Malformed("pack");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Offset(usize),
    Id(ObjectId),
}

#[derive(Clone, Copy)]
struct Packed<'a> {
    offset: usize,
    size: usize,
    deflated: &'a [u8],
}

/// A delta whose base is a file, or is not in the pack, yields nothing. Callers must treat an object
/// that they need and do not get as unknown.
pub(super) fn read(pack: &[u8]) -> Result<Objects, PackError> {
    let mut reader = Reader {
        inflater: Decompress::new(true),
        scratch: vec![0; 64 * 1024],
        work_left: WORK_BYTES,
        deltas: HashMap::new(),
        objects: Objects::default(),
    };
    for (kind, whole) in reader.index(pack)? {
        reader.rebuild_family(kind, whole)?;
    }
    Ok(reader.objects)
}

struct Reader<'a> {
    inflater: Decompress,
    scratch: Vec<u8>,
    work_left: usize,
    deltas: HashMap<Base, Vec<Packed<'a>>>,
    objects: Objects,
}

impl<'a> Reader<'a> {
    /// Files each delta under its base, and returns the commits and trees that are stored whole.
    fn index(&mut self, pack: &'a [u8]) -> Result<Vec<(Kind, Packed<'a>)>, PackError> {
        let (body, checksum) = pack.split_last_chunk::<ID_BYTES>().ok_or(BROKEN)?;
        let (header, mut rest) = body.split_first_chunk::<HEADER_BYTES>().ok_or(BROKEN)?;
        let [b'P', b'A', b'C', b'K', 0, 0, 0, 2, count @ ..] = *header else { return Err(BROKEN.into()) };
        let count = u32::from_be_bytes(count) as usize;
        if count > OBJECTS {
            return Err(PackError::TooManyObjects);
        }
        if digest(&SHA1_FOR_LEGACY_USE_ONLY, body).as_ref() != checksum {
            return Err(BROKEN.into());
        }
        let mut wholes = Vec::new();
        for _ in 0..count {
            let offset = body.len() - rest.len();
            let (code, size) = take_type_and_size(&mut rest).ok_or(BROKEN)?;
            let base = match code {
                1..=4 => None,
                6 => take_distance(&mut rest).and_then(|back| offset.checked_sub(back)).map(Base::Offset),
                7 => take_id(&mut rest).map(Base::Id),
                _ => return Err(BROKEN.into()),
            };
            let packed = Packed { offset, size, deflated: rest };
            match (code, base) {
                (1, _) => wholes.push((Kind::Commit, packed)),
                (2, _) => wholes.push((Kind::Tree, packed)),
                (3 | 4, _) => {}
                (_, base) => self.deltas.entry(base.ok_or(BROKEN)?).or_default().push(packed),
            }
            // Nothing but inflating an object tells where the next one starts.
            rest = self.inflate(packed, |_| ())?;
        }
        if rest.is_empty() { Ok(wholes) } else { Err(BROKEN.into()) }
    }

    /// Goes depth first, so only the bases on the way to the current object are in memory.
    fn rebuild_family(&mut self, kind: Kind, whole: Packed<'a>) -> Result<(), PackError> {
        let mut pending = vec![(whole, None::<Rc<Vec<u8>>>, CHAIN_BYTES)];
        while let Some((packed, base, room)) = pending.pop() {
            if packed.size > room {
                return Err(PackError::HugeObject);
            }
            let mut content = Vec::with_capacity(packed.size);
            self.inflate(packed, |chunk| content.extend_from_slice(chunk))?;
            if let Some(base) = base {
                content = apply_delta(&base, &content, room)?;
                self.spend(content.len())?;
            }
            let id = self.objects.insert(kind, &content)?;
            let room = room - content.len();
            let content = Rc::new(content);
            for name in [Base::Offset(packed.offset), Base::Id(id)] {
                let deltas = self.deltas.remove(&name).unwrap_or_default();
                pending.extend(deltas.into_iter().map(|delta| (delta, Some(content.clone()), room)));
            }
        }
        Ok(())
    }

    /// Returns what follows the object.
    fn inflate(&mut self, packed: Packed<'a>, mut sink: impl FnMut(&[u8])) -> Result<&'a [u8], PackError> {
        self.spend(packed.size)?;
        self.inflater.reset(true);
        let (mut consumed, mut produced) = (0, 0);
        loop {
            let input = &packed.deflated[consumed..];
            let status = self
                .inflater
                .decompress(input, &mut self.scratch, FlushDecompress::None)
                .map_err(|_| BROKEN)?;
            let before = (consumed, produced);
            (consumed, produced) = (self.inflater.total_in() as usize, self.inflater.total_out() as usize);
            sink(&self.scratch[..produced - before.1]);
            if status == Status::StreamEnd && produced == packed.size {
                return Ok(&packed.deflated[consumed..]);
            }
            if status == Status::StreamEnd || produced > packed.size || before == (consumed, produced) {
                return Err(BROKEN.into());
            }
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), PackError> {
        self.work_left = self.work_left.checked_sub(bytes).ok_or(PackError::TooMuchWork)?;
        Ok(())
    }
}

fn take_byte(input: &mut &[u8]) -> Option<u8> {
    input.split_off_first().copied()
}

fn take_id(input: &mut &[u8]) -> Option<ObjectId> {
    input.split_off(..ID_BYTES)?.try_into().ok().map(ObjectId)
}

/// Seven bits to a byte, lowest first.
fn take_size(input: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..56).step_by(7) {
        let byte = take_byte(input)?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return size.try_into().ok();
        }
    }
    None
}

fn take_type_and_size(input: &mut &[u8]) -> Option<(u8, usize)> {
    let first = take_byte(input)?;
    let high = if first < 0x80 { 0 } else { take_size(input)?.checked_mul(16)? };
    Some(((first >> 4) & 7, high | usize::from(first & 15)))
}

/// Seven bits to a byte, highest first, with one added for each byte that has a successor.
fn take_distance(input: &mut &[u8]) -> Option<usize> {
    let mut distance = 0_usize;
    loop {
        let byte = take_byte(input)?;
        distance = distance.checked_mul(128)? | usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(distance);
        }
        distance = distance.checked_add(1)?;
    }
}

fn apply_delta(base: &[u8], mut delta: &[u8], room: usize) -> Result<Vec<u8>, PackError> {
    let broken = Malformed("delta");
    take_size(&mut delta).filter(|size| *size == base.len()).ok_or(broken)?;
    let size = take_size(&mut delta).ok_or(broken)?;
    if size > room {
        return Err(PackError::HugeObject);
    }
    let mut result = Vec::with_capacity(size);
    while !delta.is_empty() {
        let piece = take_piece(base, &mut delta).filter(|piece| result.len() + piece.len() <= size);
        result.extend_from_slice(piece.ok_or(broken)?);
    }
    if result.len() == size { Ok(result) } else { Err(broken.into()) }
}

/// An instruction either carries new bytes, or has flags for which bytes of a range of the base follow.
fn take_piece<'a, 'd: 'a>(base: &'a [u8], delta: &mut &'d [u8]) -> Option<&'a [u8]> {
    let instruction = take_byte(delta).filter(|instruction| *instruction != 0)?;
    if instruction < 0x80 {
        return delta.split_off(..usize::from(instruction));
    }
    let mut fields = [0; 8];
    for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
        fields[bit] = take_byte(delta)?;
    }
    let fields = u64::from_le_bytes(fields);
    let (offset, length) = ((fields & 0xffff_ffff) as usize, (fields >> 32) as usize);
    base.get(offset..)?.get(..if length == 0 { 0x10000 } else { length })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::ZlibEncoder;

    use super::*;

    fn entry(header: &[u8], content: &[u8]) -> Vec<u8> {
        let mut encoder = ZlibEncoder::new(header.to_vec(), Compression::fast());
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    fn seal(count: u32, entries: &[u8]) -> Vec<u8> {
        let body = [b"PACK\0\0\0\x02", &count.to_be_bytes()[..], entries].concat();
        [&body, digest(&SHA1_FOR_LEGACY_USE_ONLY, &body).as_ref()].concat()
    }

    /// A tree, a delta on it by offset, and a delta on that by id which comes before both.
    fn family() -> (Vec<u8>, ObjectId) {
        let tree = |name: &str| format!("40000 {name}\0{}", "x".repeat(ID_BYTES));
        let id = |name| Objects::default().insert(Kind::Tree, tree(name).as_bytes()).unwrap();
        let rename = |letter: u8| [28, 28, 0x90, 6, 1, letter, 0x91, 7, 21];
        let whole = entry(&[0xac, 1], tree("a").as_bytes());
        let by_offset = entry(&[0x69, whole.len() as u8], &rename(b'b'));
        let by_id = entry(&[&[0x79], &id("b").0[..]].concat(), &rename(b'c'));
        ([by_id, whole, by_offset].concat(), id("c"))
    }

    #[test]
    fn deltas_are_rebuilt_in_any_order() {
        let (entries, last) = family();
        let objects = read(&seal(3, &entries)).unwrap();
        assert!(objects.count() == 3 && objects.trees.contains_key(&last));
    }

    #[test]
    fn damage_never_panics_or_yields_the_undamaged_object() {
        let (entries, last) = family();
        for position in 0..entries.len() {
            assert!(read(&seal(3, &entries[..position])).is_err());
            let mut damaged = entries.clone();
            damaged[position] ^= 0xff;
            assert!(!read(&seal(3, &damaged)).is_ok_and(|objects| objects.trees.contains_key(&last)));
        }
        assert!(read(&seal(2, &entries)).is_err());
    }

    #[test]
    fn sizes_are_checked_before_they_are_believed() {
        let error = |count, entries: &[u8]| read(&seal(count, entries)).err();
        assert_eq!(error(u32::MAX, b""), Some(PackError::TooManyObjects));
        assert_eq!(error(1, &entry(&[0xb0, 0xff, 0xff, 0xff, 0x7f], b"")), Some(PackError::TooMuchWork));
        assert_eq!(error(1, &entry(&[0x31], &[0; 100_000])), Some(BROKEN.into()));
        assert_eq!(apply_delta(b"", &[0, 0xff, 0xff, 0xff, 0x7f], CHAIN_BYTES), Err(PackError::HugeObject));
    }
}
