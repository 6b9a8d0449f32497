//! A source's CEL filter: an event passes when the expression is true.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::common::ast::{Expr, operators};
use cel::{Context, Deadline, Env, IdedExpr, RuntimeOptions, Value};
use serde::Serialize;

use crate::limits::{FILTER_BYTES, FILTER_DEPTH, FILTER_ITERATIONS, FILTER_MILLISECONDS};
use crate::{Event, EventKind, Subject, text};

/// The generated parser has large frames, and an overflow would end the process.
const PARSER_STACK_BYTES: usize = 64 * 1024 * 1024;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(FILTER_ITERATIONS));
    Arc::new(env)
});

#[derive(Clone)]
pub struct Filter {
    source: String,
    expression: Arc<IdedExpr>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FilterError(String);

impl FilterError {
    fn from_cause(cause: impl fmt::Display) -> Self {
        Self(text::line(&cause.to_string(), 300))
    }
}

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
    pub fn compile(source: &str) -> Result<Self, FilterError> {
        if source.len() > FILTER_BYTES {
            return Err(FilterError(format!("it is longer than {FILTER_BYTES} bytes")));
        }
        let filter = Self { source: source.to_owned(), expression: Arc::new(parse(source)?) };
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
        let fields = serde_json::to_value(&sample).map_err(FilterError::from_cause)?;
        let fields: Vec<&str> = fields.as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
        check(&filter.expression, &fields)?;
        filter.evaluate(&sample)?;
        Ok(filter)
    }

    pub fn passes(&self, event: &Event, addressed: bool) -> Result<bool, FilterError> {
        self.evaluate(&View {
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
        })
    }

    fn evaluate(&self, view: &View<'_>) -> Result<bool, FilterError> {
        let deadline = Deadline::after(Duration::from_millis(FILTER_MILLISECONDS));
        let mut context = Context::with_env(ENV.clone());
        context.set_interrupt(&deadline);
        context.add_variable("event", view).map_err(FilterError::from_cause)?;
        match context.resolve(&self.expression).map_err(FilterError::from_cause)? {
            Value::Bool(passes) => Ok(passes),
            other => Err(FilterError(format!("it gives a {}, not true or false", other.type_of()))),
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, FilterError> {
    let parse =
        || ENV.parser().max_recursion_depth(FILTER_DEPTH).parse(source).map_err(FilterError::from_cause);
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        parser
            .map_err(FilterError::from_cause)?
            .join()
            .unwrap_or_else(|_| Err(FilterError("it is not CEL".into())))
    })
}

/// Finds misspelt fields, and anything that builds values: a few nested steps could fill the memory.
fn check(node: &IdedExpr, fields: &[&str]) -> Result<(), FilterError> {
    let builds = || {
        FilterError(
            "it builds a value (+, map, filter, or a list of non-constants); use exists or all".into(),
        )
    };
    match &node.expr {
        Expr::Select(select) => match &select.operand.expr {
            Expr::Ident(name) if name == "event" && !fields.contains(&select.field.as_str()) => {
                Err(FilterError(format!("event has no field {}; it has {}", select.field, fields.join(", "))))
            }
            _ => check(&select.operand, fields),
        },
        Expr::Call(call) if call.func_name == operators::ADD => Err(builds()),
        Expr::Call(call) => {
            call.target.as_deref().into_iter().chain(&call.args).try_for_each(|part| check(part, fields))
        }
        Expr::Comprehension(each) => [&each.iter_range, &each.accu_init, &each.loop_step]
            .into_iter()
            .try_for_each(|part| check(part, fields)),
        Expr::List(list) if list.elements.iter().all(|item| matches!(item.expr, Expr::Literal(_))) => Ok(()),
        Expr::List(_) | Expr::Map(_) | Expr::Struct(_) => Err(builds()),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(()),
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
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
