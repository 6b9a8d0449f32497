//! CEL that users write, with bounds on its size, time and memory.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cel::common::ast::{Expr, operators};
use cel::{Context, Deadline, Env, IdedExpr, RuntimeOptions, Value};
use serde::Serialize;

use crate::limits::{FILTER_BYTES, FILTER_DEPTH, FILTER_ITERATIONS, FILTER_MILLISECONDS};
use crate::text;

/// The generated parser has large frames, and an overflow would end the process.
const PARSER_STACK_BYTES: usize = 64 * 1024 * 1024;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(FILTER_ITERATIONS));
    Arc::new(env)
});

#[derive(Clone)]
pub struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExpressionError(String);

impl ExpressionError {
    pub(crate) fn from_cause(cause: impl fmt::Display) -> Self {
        Self(text::line(&cause.to_string(), 300))
    }
}

impl Expression {
    /// `fields` are those of the variable `event`.
    pub fn compile(source: &str, fields: &[&str]) -> Result<Self, ExpressionError> {
        if source.len() > FILTER_BYTES {
            return Err(ExpressionError(format!("it is longer than {FILTER_BYTES} bytes")));
        }
        let tree = Arc::new(parse(source)?);
        check(&tree, fields).map(|()| Self { source: source.to_owned(), tree })
    }

    pub fn holds(&self, name: &str, variable: impl Serialize) -> Result<bool, ExpressionError> {
        match self.evaluate(name, variable)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(ExpressionError(format!("it gives a {}, not true or false", other.type_of()))),
        }
    }

    /// A string as it is, and anything else as JSON.
    pub fn text(&self, name: &str, variable: impl Serialize) -> Result<String, ExpressionError> {
        let value = self.evaluate(name, variable)?;
        let mut json = value.json().map_err(ExpressionError::from_cause)?;
        // CEL's maps have no order, and equal values must give equal keys.
        json.sort_all_objects();
        Ok(json.as_str().map_or_else(|| json.to_string(), Into::into))
    }

    fn evaluate(&self, name: &str, variable: impl Serialize) -> Result<Value, ExpressionError> {
        let deadline = Deadline::after(Duration::from_millis(FILTER_MILLISECONDS));
        let mut context = Context::with_env(ENV.clone());
        context.set_interrupt(&deadline);
        context.add_variable(name, variable).map_err(ExpressionError::from_cause)?;
        context.resolve(&self.tree).map_err(ExpressionError::from_cause)
    }
}

fn parse(source: &str) -> Result<IdedExpr, ExpressionError> {
    let parse =
        || ENV.parser().max_recursion_depth(FILTER_DEPTH).parse(source).map_err(ExpressionError::from_cause);
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        parser
            .map_err(ExpressionError::from_cause)?
            .join()
            .unwrap_or_else(|_| Err(ExpressionError("it is not CEL".into())))
    })
}

/// Finds misspelt fields, and anything that builds values: a few nested steps could fill the memory.
fn check(node: &IdedExpr, fields: &[&str]) -> Result<(), ExpressionError> {
    let builds = || {
        ExpressionError(
            "it builds a value (+, map, filter, or a list of non-constants); use exists or all".into(),
        )
    };
    match &node.expr {
        Expr::Select(select) => match &select.operand.expr {
            Expr::Ident(name) if name == "event" && !fields.contains(&select.field.as_str()) => Err(
                ExpressionError(format!("event has no field {}; it has {}", select.field, fields.join(", "))),
            ),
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

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
