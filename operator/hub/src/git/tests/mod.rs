//! Real git through the proxy, against real Gitea and the stand-in for GitHub.

mod bench;
mod fetching;
mod pushing;
mod workflows;

/// Runs each scenario once on each forge.
macro_rules! on_both_forges {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use crate::git::tests::bench::Bench;

            #[tokio::test]
            async fn on_gitea() {
                super::$scenario(Bench::gitea().await).await;
            }

            #[tokio::test]
            async fn on_github() {
                super::$scenario(Bench::github().await).await;
            }
        }
    )+};
}
use on_both_forges;
