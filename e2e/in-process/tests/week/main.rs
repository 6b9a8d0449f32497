//! A working week on the forge, with real Gitea and the stand-in for GitHub.

/// Makes a test of each function for each forge.
macro_rules! on_each_forge {
    ($($test:ident),* $(,)?) => {
        mod github { $(#[tokio::test] async fn $test() { super::$test(crate::desk::Desk::github().await).await })* }
        mod gitea { $(#[tokio::test] async fn $test() { super::$test(crate::desk::Desk::gitea().await).await })* }
    };
}

mod app;
mod automations;
mod credentials;
mod desk;
mod following;
mod large;
mod polling;
mod requests;
