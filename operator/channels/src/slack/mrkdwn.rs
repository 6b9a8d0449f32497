//! From mrkdwn, Slack's own markup, to Markdown.

use super::wire::is_id;

/// Users in the order in which they were first mentioned.
#[derive(Default)]
pub(super) struct Mentions(pub Vec<String>);

impl Mentions {
    /// Gives the mention as it reads in Markdown.
    pub fn add(&mut self, user: &str) -> String {
        if is_id(user) && !self.0.iter().any(|known| known == user) {
            self.0.push(user.to_owned());
        }
        format!("@{user}")
    }
}

pub(super) fn to_markdown(text: &str, mentions: &mut Mentions) -> String {
    let mut markdown = String::new();
    let mut rest = text;
    while let Some((before, code, after)) = enclosed(rest, "```", "```") {
        markdown += &prose(before, mentions);
        // Slack's fences may stand anywhere, but Markdown's need lines of their own.
        if !markdown.is_empty() && !markdown.ends_with('\n') {
            markdown.push('\n');
        }
        markdown += &fenced(&with_tokens(code, mentions, |label, _| label.to_owned()));
        if !after.is_empty() && !after.starts_with('\n') {
            markdown.push('\n');
        }
        rest = after;
    }
    markdown + &prose(rest, mentions)
}

pub(super) fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Either may be empty.
pub(super) fn link(label: &str, url: &str) -> String {
    match (label, url) {
        (only, "") | ("", only) => only.to_owned(),
        _ if label == url => url.to_owned(),
        _ => format!("[{label}]({url})"),
    }
}

pub(super) fn fenced(code: &str) -> String {
    let fence = backticks_around(code, 3);
    format!("{fence}\n{}\n{fence}", code.trim_matches('\n'))
}

/// A run of backticks that nothing in `code` can close.
pub(super) fn backticks_around(code: &str, at_least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = text.split_once(open)?;
    let (inside, after) = rest.split_once(close)?;
    Some((before, inside, after))
}

fn prose(text: &str, mentions: &mut Mentions) -> String {
    let styles = |text: &str| doubled(&doubled(text, '*'), '~');
    let mut markdown = String::new();
    let mut rest = text;
    while let Some((before, code, after)) = enclosed(rest, "`", "`") {
        markdown += &with_tokens(&styles(before), mentions, link);
        markdown += &format!("`{}`", with_tokens(code, mentions, |label, _| label.to_owned()));
        rest = after;
    }
    markdown + &with_tokens(&styles(rest), mentions, link)
}

/// Bold and struck text take one mark on each side in mrkdwn, and two in Markdown.
fn doubled(text: &str, mark: char) -> String {
    let mut doubled = String::with_capacity(text.len());
    let (mut opened, mut in_token, mut previous) = (None, false, ' ');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied().unwrap_or(' ');
        match c {
            '<' | '>' => in_token = c == '<',
            '\n' => opened = None,
            _ if c != mark || in_token || previous == mark || next == mark => {}
            _ => match opened {
                Some(at) if !previous.is_whitespace() && !next.is_alphanumeric() => {
                    doubled.insert(at, mark);
                    doubled.push(mark);
                    opened = None;
                }
                _ if !previous.is_alphanumeric() && !next.is_whitespace() => opened = Some(doubled.len()),
                _ => {}
            },
        }
        doubled.push(c);
        previous = c;
    }
    doubled
}

/// Replaces each `<…>`. Entities are decoded afterwards, so that a typed `<@U1>` mentions nobody.
fn with_tokens(text: &str, mentions: &mut Mentions, show_link: fn(&str, &str) -> String) -> String {
    let mut replaced = String::new();
    let mut rest = text;
    while let Some((before, token, after)) = enclosed(rest, "<", ">") {
        let (target, label) =
            token.split_once('|').map_or((token, None), |(target, label)| (target, Some(label)));
        let label = label.filter(|label| !label.is_empty());
        replaced += before;
        replaced += &match (target.split_at_checked(1), label) {
            (Some(("@", user)), _) => mentions.add(user),
            (Some(("#", channel)), _) => format!("#{channel}"),
            (Some(("!", special)), Some(label)) if special.starts_with("date^") => label.to_owned(),
            (Some(("!", crowd)), _) => format!("@{}", crowd.trim_start_matches("subteam^")),
            _ => show_link(label.unwrap_or(target), target),
        };
        rest = after;
    }
    unescape(&(replaced + rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mrkdwn_becomes_markdown() {
        for (mrkdwn, markdown, mentioned) in [
            ("<@U1|al> <@U1> &lt;@U2&gt; &amp;lt;", "@U1 @U1 <@U2> &lt;", &["U1"][..]),
            ("*a b* ~c~ _d_ 2*3*4 * e", "**a b** ~~c~~ _d_ 2*3*4 * e", &[]),
            ("*<https://a.example/~x~?b&amp;c|see>*", "**[see](https://a.example/~x~?b&c)**", &[]),
            ("<!here> <!subteam^S1|@ops> <#C1|> <!date^1^{date}|May 1>", "@here @S1 #C1 May 1", &[]),
            ("`*a*` run```*b* &lt; <http://c.example|c>```ok", "`*a*` run\n```\n*b* < c\n```\nok", &[]),
            ("<> <字 ``` *", " <字 ``` *", &[]),
        ] {
            let mut mentions = Mentions::default();
            assert_eq!(to_markdown(mrkdwn, &mut mentions), markdown);
            assert_eq!(mentions.0, mentioned);
        }
    }
}
