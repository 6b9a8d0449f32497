//! A source's CEL filter: an event passes when the expression is true.

use serde::Serialize;

use crate::{Event, EventKind, Expression, ExpressionError, Subject};

#[derive(Clone, Debug, PartialEq)]
pub struct Filter(Expression);

/// What a filter sees as `event`. Every field is always present, so no filter needs `has()`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    kind: EventKind,
    subject: Subject,
    repository: &'a str,
    channel: &'a str,
    number: i64,
    author: &'a str,
    author_is_bot: bool,
    addressed: bool,
    title: &'a str,
    text: &'a str,
    labels: &'a [String],
    branch: &'a str,
}

impl Filter {
    /// Refuses what could never work, so that a typo shows at once and not as dropped events.
    pub fn compile(source: &str) -> Result<Self, ExpressionError> {
        let sample = View {
            kind: EventKind::Opened,
            subject: Subject::Issue,
            repository: "owner/name",
            channel: "channel",
            number: 1,
            author: "author",
            author_is_bot: false,
            addressed: true,
            title: "title",
            text: "text",
            labels: &["label".to_owned()],
            branch: "branch",
        };
        let fields = serde_json::to_value(&sample).map_err(ExpressionError::from_cause)?;
        let fields: Vec<&str> = fields.as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
        let filter = Expression::compile(source, &fields)?;
        filter.holds("event", &sample).map(|_| Self(filter))
    }

    pub fn passes(&self, event: &Event, addressed: bool) -> Result<bool, ExpressionError> {
        self.0.holds(
            "event",
            &View {
                kind: event.kind,
                subject: event.subject,
                repository: event.repository().map_or("", |repository| repository.as_str()),
                channel: event.chat().map_or("", |chat| &chat.channel),
                number: event.number.and_then(|number| number.try_into().ok()).unwrap_or(0),
                author: &event.author.login,
                author_is_bot: event.author.is_bot,
                addressed,
                title: event.opening.as_ref().map_or("", |opening| &opening.title),
                text: &event.text,
                labels: &event.labels,
                branch: event.head.as_ref().and_then(|head| head.branch.as_deref()).unwrap_or(""),
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::tests::event;

    #[test]
    fn filters_see_the_event() {
        let comment = event(EventKind::Commented, "writer", "字体\0");
        for (source, expected) in [
            (r#"!("wontfix" in event.labels)"#, true),
            ("event.labels.exists(l, l.startsWith('bu')) && event.number == 7", true),
            ("event.kind in ['opened', 'assigned']", false),
            ("event.text.matches('^字体') && !event.authorIsBot\r\n", true),
        ] {
            assert_eq!(
                Filter::compile(source).unwrap().passes(&comment, false).unwrap(),
                expected,
                "{source}"
            );
        }
    }

    #[test]
    fn a_bad_filter_is_refused_with_its_cause() {
        let nested = format!("{}true{}", "(".repeat(2000), ")".repeat(2000));
        for (source, cause) in [
            ("event.labels ==", "Syntax error"),
            ("true || event.lables == []", "no field lables"),
            ("event.text", "not true or false"),
            ("evnt.text == ''", "evnt"),
            ("[event.text].all(a, a != '')", "builds a value"),
            ("event.text + event.text == ''", "builds a value"),
            (&"x".repeat(5000), "longer than"),
            (&nested, "imit"),
        ] {
            let error = Filter::compile(source).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_costly_filter_is_cut_short() {
        let filter = Filter::compile("event.labels.all(a, event.labels.all(b, a == b))").unwrap();
        let crowded = Event { labels: vec!["same".into(); 200], ..event(EventKind::Opened, "writer", "") };
        assert!(filter.passes(&crowded, false).is_err());
    }
}
