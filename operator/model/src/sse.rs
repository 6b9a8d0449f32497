//! Splits a response body into the payloads of server-sent events, reusing two buffers throughout.
//!
//! It is more lenient than the standard, because servers are: the last event needs no blank line, invalid
//! UTF-8 is replaced, and a body that is plain JSON counts as one event.

use std::io::BufRead;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    /// Unknown until the first line that is not blank.
    plain_json: Option<bool>,
}

impl Events {
    pub fn feed<E>(
        &mut self,
        mut chunk: &[u8],
        mut emit: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        while chunk.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            if self.take_line() {
                self.dispatch(&mut emit)?;
            }
        }
        Ok(())
    }

    pub fn end<E>(&mut self, emit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        self.take_line();
        self.dispatch(emit)
    }

    /// Says whether the line ends an event.
    fn take_line(&mut self) -> bool {
        let line = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line).trim_ascii();
        let ends_event = line.is_empty() && self.plain_json == Some(false);
        if !line.is_empty() && *self.plain_json.get_or_insert(line.starts_with(b"{")) {
            self.data.extend_from_slice(line);
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(error) = line.strip_prefix(b"error:") {
            // Older llama.cpp builds report failures in a field of their own.
            self.data = [br#"{"error":"#, error, b"}"].concat();
        }
        self.line.clear();
        ends_event
    }

    fn dispatch<E>(&mut self, mut emit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        let data = self.data.trim_ascii();
        let result = match str::from_utf8(data) {
            Ok("") => Ok(()),
            Ok(text) => emit(text),
            Err(_) => emit(&String::from_utf8_lossy(data)),
        };
        self.data.clear();
        result
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    fn assert_events(body: &[u8], expected: &[&str]) {
        for size in 1..=body.len() {
            let (mut events, mut seen) = (Events::default(), Vec::new());
            let mut collect = |data: &str| {
                seen.push(data.to_owned());
                Ok::<_, Infallible>(())
            };
            body.chunks(size).try_for_each(|chunk| events.feed(chunk, &mut collect)).unwrap();
            events.end(&mut collect).unwrap();
            assert_eq!(seen, expected, "in chunks of {size}");
        }
    }

    #[test]
    fn events_survive_any_chunking() {
        let body =
            "\u{feff}data: 字体\r\n\r\n: keep-alive\n\nevent: x\ndata:[1,\ndata:2]\n\nerror: 3\n\ndata: last";
        assert_events(body.as_bytes(), &["字体", "[1,\n2]", r#"{"error": 3}"#, "last"]);
    }

    #[test]
    fn invalid_utf8_is_replaced() {
        assert_events(b"data: a\xffb\n\n", &["a\u{fffd}b"]);
    }

    #[test]
    fn plain_json_is_one_event() {
        assert_events(b"\n{\n  \"a\": 1,\n\n  \"b\": 2\n}\n", &[r#"{"a": 1,"b": 2}"#]);
    }
}
