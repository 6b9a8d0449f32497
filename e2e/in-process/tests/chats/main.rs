//! The agent in a chat, on real Postgres. What depends on the chat is run with each.

/// Makes a test of each generic function for each chat.
macro_rules! with_each_chat {
    ($($test:ident),* $(,)?) => {
        mod slack { $(#[tokio::test] async fn $test() { super::$test::<superagent_test_chats::Slack>().await })* }
        mod feishu { $(#[tokio::test] async fn $test() { super::$test::<superagent_test_chats::Feishu>().await })* }
    };
}

mod attention;
mod authority;
mod health;
mod once;
mod proactive;
mod room;
