//! From Markdown to runs of literal text. Slack never looks for mentions in those, so nothing needs escaping,
//! and code can be copied as it was written.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

const LONGEST_URL: usize = 2000;
const DEEPEST_INDENT: usize = 8;
const SYNTAX: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Container {
    Section,
    Quote,
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Format {
    pub container: Container,
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub code: bool,
    pub link: Option<String>,
}

impl Format {
    fn plain(container: Container) -> Self {
        Self { container, bold: false, italic: false, strike: false, code: false, link: None }
    }
}

pub(super) struct Span {
    pub text: String,
    pub format: Format,
}

pub(super) fn from_markdown(markdown: &str) -> Vec<Span> {
    let mut writer = Writer::default();
    let markdown = with_definitions_shown(markdown);
    let mut events = Parser::new_ext(&markdown, SYNTAX).into_offset_iter();
    while let Some((event, source)) = events.next() {
        match event {
            // Its source is the best that a fixed-width font can show.
            Event::Start(Tag::Table(_)) => {
                events.find(|(event, _)| matches!(event, Event::End(TagEnd::Table)));
                writer.breaks = 2;
                writer.write(markdown[source].trim_end(), Format::plain(Container::Code));
                writer.breaks = 2;
            }
            other => writer.event(other),
        }
    }
    writer.spans.into_iter().flat_map(with_bare_links).collect()
}

/// A line such as `[ERROR]: timeout` defines a link, and would vanish. It is the only text that has no event.
fn with_definitions_shown(markdown: &str) -> String {
    let mut shown = vec![false; markdown.len()];
    for (event, source) in Parser::new_ext(markdown, SYNTAX).into_offset_iter() {
        if !matches!(event, Event::End(_) | Event::Start(Tag::List(_) | Tag::Item | Tag::BlockQuote(_))) {
            shown[source].fill(true);
        }
    }
    let (mut escaped, mut copied) = (String::new(), 0);
    for (at, _) in markdown.match_indices("]:").filter(|(at, _)| !shown[*at]) {
        escaped.extend([&markdown[copied..=at], "\\"]);
        copied = at + 1;
    }
    escaped + &markdown[copied..]
}

#[derive(Default)]
struct Writer {
    spans: Vec<Span>,
    /// The format inside each open tag.
    open: Vec<Format>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// What to show after each open link: its address, if Slack would not take that.
    link_endings: Vec<String>,
    /// Line breaks that are owed before the next text.
    breaks: usize,
    after_bullet: bool,
}

impl Writer {
    fn format(&self) -> Format {
        self.open.last().cloned().unwrap_or(Format::plain(Container::Section))
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => self.write(&code, Format { code: true, ..self.format() }),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, self.format())
            }
            Event::SoftBreak | Event::HardBreak => self.write("\n", self.format()),
            Event::Rule => {
                self.write("———", self.format());
                self.breaks = 2;
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let mut format = self.format();
        match tag {
            Tag::Strong | Tag::Heading { .. } => format.bold = true,
            Tag::Emphasis => format.italic = true,
            Tag::Strikethrough => format.strike = true,
            Tag::BlockQuote(_) => format.container = Container::Quote,
            Tag::CodeBlock(_) => format = Format::plain(Container::Code),
            Tag::Paragraph if !self.after_bullet => self.breaks = 2,
            Tag::List(first) => self.lists.push(first),
            Tag::Item => self.bullet(),
            // `<!subteam^S1|@ops>` parses as an address.
            Tag::Link { link_type: LinkType::Email, .. } => {
                self.write("<", self.format());
                self.link_endings.push(">".into());
            }
            Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. } => {
                format.link = web_address(&dest_url);
                let shown = format.link.is_some() || link_type == LinkType::Autolink || dest_url.is_empty();
                self.link_endings.push(if shown { String::new() } else { format!(" ({dest_url})") });
            }
            _ => {}
        }
        self.open.push(format);
    }

    fn end(&mut self, tag: TagEnd) {
        let closed = self.open.pop();
        match tag {
            TagEnd::Link | TagEnd::Image => {
                let link = closed.and_then(|format| format.link);
                let labelled = self.spans.last().is_some_and(|span| span.format.link == link);
                let ending = self.link_endings.pop().unwrap_or_default();
                self.write(&link.filter(|_| !labelled).unwrap_or(ending), self.format());
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.breaks = if self.lists.is_empty() { 2 } else { 1 };
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                if let Some(last) = self.spans.last_mut().filter(|last| last.text.ends_with('\n')) {
                    last.text.pop();
                }
                self.breaks = 2;
            }
            TagEnd::Paragraph | TagEnd::Heading(_) => self.breaks = 2,
            _ => {}
        }
    }

    /// Slack's own lists cannot hold code or paragraphs, so bullets are text.
    fn bullet(&mut self) {
        let indent = "    ".repeat(self.lists.len().saturating_sub(1).min(DEEPEST_INDENT));
        let marker = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, *next + 1)),
            _ => "•".into(),
        };
        self.breaks = self.breaks.max(1);
        self.write(&format!("{indent}{marker} "), self.format());
        self.after_bullet = true;
    }

    fn write(&mut self, text: &str, format: Format) {
        if text.is_empty() {
            return;
        }
        let breaks = std::mem::take(&mut self.breaks);
        self.after_bullet = false;
        // Another container starts on a new line by itself.
        if breaks > 0 && self.spans.last().is_some_and(|last| last.format.container == format.container) {
            self.write(&"\n".repeat(breaks), Format::plain(format.container));
        }
        match self.spans.last_mut() {
            Some(last) if last.format == format => last.text += text,
            _ => self.spans.push(Span { text: text.to_owned(), format }),
        }
    }
}

fn web_address(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https", "mailto"].contains(&url.scheme()))?;
    Some(String::from(url)).filter(|url| url.len() <= LONGEST_URL)
}

/// In literal text an address cannot be clicked.
fn with_bare_links(span: Span) -> Vec<Span> {
    if span.format.code || span.format.container == Container::Code || span.format.link.is_some() {
        return vec![span];
    }
    let piece =
        |text: &str, link| Span { text: text.to_owned(), format: Format { link, ..span.format.clone() } };
    let (mut pieces, mut copied, mut seen) = (Vec::new(), 0, 0);
    for (start, _) in span.text.match_indices("http") {
        let rest = &span.text[start..];
        if start < seen || !(rest.starts_with("https://") || rest.starts_with("http://")) {
            continue;
        }
        let address = leading_address(rest);
        seen = start + address.len();
        if let Some(url) = web_address(address) {
            pieces.extend([piece(&span.text[copied..start], None), piece(address, Some(url))]);
            copied = seen;
        }
    }
    pieces.push(piece(&span.text[copied..], None));
    pieces
}

/// Without the punctuation of the sentence around it.
fn leading_address(text: &str) -> &str {
    let ends = |c: char| !(c.is_ascii_graphic() || c.is_alphanumeric()) || "<>\"|".contains(c);
    let word = text.split(ends).next().unwrap_or(text);
    let has_own_brackets = word.contains('(');
    word.trim_end_matches(|c| ".,;:!?']".contains(c) || (c == ')' && !has_own_brackets))
}
