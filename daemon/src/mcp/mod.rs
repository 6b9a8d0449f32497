//! Asking an MCP server, whatever carries the messages. `programs` runs those that use standard input and output.

mod programs;

use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents, Tool};
use rmcp::service::{RunningService, ServiceError};

pub(crate) use self::programs::Programs;
use crate::protocol::{McpRequest, OUTPUT_BYTES, Outcome};

pub type Client = RunningService<RoleClient, ()>;

/// The largest message that is read from a server.
pub const MESSAGE_BYTES: usize = 16 * 1024 * 1024;

/// A refusal is an answer. An error means that the connection is no longer to be trusted.
pub async fn ask(client: &Client, request: &McpRequest) -> Result<Outcome, ServiceError> {
    let answer = match request {
        McpRequest::List { only } => {
            client.list_all_tools().await.map(|tools| (listing(&tools, only.as_deref()), false))
        }
        McpRequest::Call { tool, arguments } => {
            let call = CallToolRequestParams::new(tool.clone());
            let call = call.with_arguments(serde_json::from_str(arguments).unwrap_or_default());
            client.call_tool(call).await.map(|result| (text_of(&result), result.is_error == Some(true)))
        }
    };
    let (mut text, failed) = match answer {
        Err(ServiceError::McpError(refusal)) => (refusal.message.into_owned(), true),
        answer => answer?,
    };
    if text.len() > OUTPUT_BYTES {
        let dropped = text.split_off(text.floor_char_boundary(OUTPUT_BYTES)).len();
        text += &format!("\n[{dropped} bytes were not kept]");
    }
    Ok(Outcome::Answered { text, failed })
}

fn listing(tools: &[Tool], only: Option<&[String]>) -> String {
    let describe = |tool: &Tool| {
        let schema = serde_json::to_string(&*tool.input_schema).unwrap_or_default();
        format!("{}: {}\n{schema}", tool.name, tool.description.as_deref().unwrap_or_default().trim())
    };
    let allowed =
        tools.iter().filter(|tool| only.is_none_or(|only| only.iter().any(|name| *name == tool.name)));
    allowed.map(describe).collect::<Vec<_>>().join("\n\n")
}

fn text_of(result: &CallToolResult) -> String {
    let text = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Resource(block)
            if let ResourceContents::TextResourceContents { text, .. } = &block.resource =>
        {
            text.clone()
        }
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        _ => "[Binary content, which cannot be shown. Have it saved to a file, if the tool can.]".into(),
    };
    match &result.structured_content {
        Some(value) if result.content.is_empty() => value.to_string(),
        _ => result.content.iter().map(text).collect::<Vec<_>>().join("\n"),
    }
}
