//! The long connection's proto2 frames, and the joining of their fragments.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const MOST_FRAGMENTS: usize = 1024;
const MOST_UNFINISHED: usize = 16;
/// For all unfinished events together. A message is at most 150 KB.
const UNFINISHED_BYTES: usize = 4 * 1024 * 1024;
const LONGEST_ID: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(super) enum Method {
    Control = 0,
    Data = 1,
}

/// Feishu drops a frame that lacks a required field, even one that is zero.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Frame {
    #[prost(uint64, required, tag = "1")]
    seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    #[prost(int32, required, tag = "4")]
    pub method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = "8")]
    pub payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

impl Frame {
    pub fn ping(service: i32) -> Self {
        Self { service, method: Method::Control.into(), ..Self::default() }.with("type", "ping")
    }

    /// An event is answered with its own frame. Feishu sends it again later unless it was taken.
    pub fn into_answer(self, taken: bool, took: Duration) -> Self {
        let payload = serde_json::json!({"code": if taken { 200 } else { 500 }}).to_string();
        Self { payload: Some(payload.into()), ..self }.with("biz_rt", &took.as_millis().to_string())
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.key == key).map(|header| header.value.as_str())
    }

    fn with(mut self, key: &str, value: &str) -> Self {
        self.headers.push(Header { key: key.into(), value: value.into() });
        self
    }
}

struct Unfinished {
    id: String,
    sum: usize,
    fragments: BTreeMap<usize, Vec<u8>>,
}

/// Oldest first. One that is dropped was never acknowledged, so Feishu sends it again.
#[derive(Default)]
pub(super) struct Fragments(VecDeque<Unfinished>);

impl Fragments {
    /// Takes the frame's payload, and gives the whole event if that completes it.
    pub fn join(&mut self, frame: &mut Frame) -> Result<Option<Vec<u8>>, String> {
        let payload = frame.payload.take().unwrap_or_default();
        let number =
            |key, absent| frame.header(key).map_or(Some(absent), |value| value.parse::<usize>().ok());
        let (sum, seq) = (number("sum", 1).zip(number("seq", 0)))
            .filter(|(sum, seq)| seq < sum && *sum <= MOST_FRAGMENTS)
            .ok_or("a frame has an impossible sum or seq")?;
        if sum == 1 {
            return Ok(Some(payload));
        }
        let id = frame.header("message_id").filter(|id| id.len() <= LONGEST_ID);
        let id = id.ok_or("a fragment has no usable message_id")?;
        let begun = self.0.iter().position(|event| event.id == id && event.sum == sum);
        let mut event = (begun.and_then(|index| self.0.remove(index))).unwrap_or_else(|| Unfinished {
            id: id.into(),
            sum,
            fragments: BTreeMap::new(),
        });
        event.fragments.insert(seq, payload);
        if event.bytes() > UNFINISHED_BYTES {
            return Err("an event is over 4 MiB".into());
        }
        if event.fragments.len() == sum {
            return Ok(Some(event.fragments.into_values().flatten().collect()));
        }
        self.0.push_back(event);
        while self.0.len() > MOST_UNFINISHED || self.bytes() > UNFINISHED_BYTES {
            self.0.pop_front();
        }
        Ok(None)
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(Unfinished::bytes).sum()
    }
}

impl Unfinished {
    fn bytes(&self) -> usize {
        self.fragments.values().map(Vec::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fragment(id: &str, sum: &str, seq: &str, payload: &[u8]) -> Frame {
        let frame = Frame { payload: Some(payload.into()), ..Frame::default() };
        frame.with("message_id", id).with("sum", sum).with("seq", seq)
    }

    #[test]
    fn fragments_join_in_any_order_and_among_others() {
        let mut fragments = Fragments::default();
        for (id, seq) in [("a", "1"), ("b", "0"), ("a", "1")] {
            assert_eq!(fragments.join(&mut fragment(id, "2", seq, b"lo")), Ok(None));
        }
        assert_eq!(fragments.join(&mut fragment("a", "2", "0", b"hel")), Ok(Some(b"hello".into())));
    }

    #[test]
    fn memory_is_bounded_whatever_frames_claim() {
        let mut fragments = Fragments::default();
        for (sum, seq) in [("0", "0"), ("2", "2"), ("-1", "0"), ("99999999999", "0")] {
            assert!(fragments.join(&mut fragment("a", sum, seq, b"x")).is_err());
        }
        for (index, bytes) in [1; 40].into_iter().chain([UNFINISHED_BYTES / 2; 4]).enumerate() {
            assert_eq!(
                fragments.join(&mut fragment(&index.to_string(), "2", "0", &vec![0; bytes])),
                Ok(None)
            );
            assert!(fragments.0.len() <= MOST_UNFINISHED && fragments.bytes() <= UNFINISHED_BYTES);
        }
    }
}
