//! Git's framing: four hex digits of length, then the payload.

use super::Malformed;

pub(super) const FLUSH: &[u8] = b"0000";
pub(super) const DELIMITER: &[u8] = b"0001";
const HEADER_BYTES: usize = 4;
const PAYLOAD_BYTES: usize = 65516;

/// Takes one packet off the front. A flush or a delimiter has no payload.
pub(super) fn take<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Malformed> {
    let malformed = Malformed("packet");
    let header = input.get(..HEADER_BYTES).ok_or(malformed)?;
    let mut length = [0; 2];
    hex::decode_to_slice(header, &mut length).map_err(|_| malformed)?;
    let length = usize::from(u16::from_be_bytes(length));
    let payload = if length < 2 { None } else { Some(input.get(HEADER_BYTES..length).ok_or(malformed)?) };
    *input = &input[length.max(HEADER_BYTES)..];
    Ok(payload)
}

/// Takes the lines up to the next flush or delimiter, without their line feeds.
pub(super) fn take_section<'a>(input: &mut &'a [u8]) -> Result<Vec<&'a [u8]>, Malformed> {
    let mut lines = Vec::new();
    while let Some(line) = take(input)? {
        lines.push(line.strip_suffix(b"\n").unwrap_or(line));
    }
    Ok(lines)
}

/// A line too long for one packet is cut; nothing that we write comes near that.
pub(super) fn put_line(output: &mut Vec<u8>, line: impl AsRef<[u8]>) {
    let line = line.as_ref();
    put(output, &line[..line.len().min(PAYLOAD_BYTES - 1)], b"\n");
}

pub(super) fn put_band(output: &mut Vec<u8>, band: u8, data: &[u8]) {
    data.chunks(PAYLOAD_BYTES - 1).for_each(|chunk| put(output, &[band], chunk));
}

fn put(output: &mut Vec<u8>, first: &[u8], second: &[u8]) {
    output.extend_from_slice(format!("{:04x}", HEADER_BYTES + first.len() + second.len()).as_bytes());
    output.extend_from_slice(first);
    output.extend_from_slice(second);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_ends_at_its_flush() {
        let mut input = &b"0006a\n0005b00040000PACK"[..];
        assert_eq!(take_section(&mut input).unwrap(), [&b"a"[..], b"b", b""]);
        assert_eq!(input, b"PACK");
    }

    #[test]
    fn broken_lengths_are_errors() {
        for input in ["", "000", "0003", "0009abc", "+005a", "0005a"] {
            assert!(take_section(&mut input.as_bytes()).is_err(), "{input}");
        }
    }
}
