use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use superagent_domain::WorkerId;
use superagent_domain::config::ForgeKind;
use superagent_test_forges::http_client;

use super::bench::{Bench, listen, proxy};
use super::on_both_forges;
use crate::git::upstream::Endpoint;

on_both_forges!(shallow_partial_old_and_gzipped_fetches_work);

async fn shallow_partial_old_and_gzipped_fetches_work(bench: Bench) {
    bench.person("for n in $(seq 30); do change a; git branch b$n; done; git push -q --all").await;
    for options in ["clone --depth 1", "clone --filter=blob:none", "-c protocol.version=0 clone"] {
        let script = format!("rm -rf ../other; git {options} -q $PROXY ../other; wc -l < ../other/a");
        assert_eq!(bench.worker(&script).await, "30\n");
    }
    let trace = bench.worker("GIT_TRACE_CURL=1 git fetch -q").await;
    assert!(trace.contains("Content-Encoding: gzip") && trace.contains("version 2"), "{trace}");
}

async fn proxy_to(forge: Router) -> String {
    proxy(ForgeKind::Gitea, &listen(forge).await, "token", "acme/shop", WorkerId::generate()).await
}

#[tokio::test]
async fn only_listed_headers_cross_and_an_unfinished_answer_streams() {
    let forge = Router::new().fallback(async |request: Request| {
        let seen = Ok::<_, Infallible>(format!("{:?}", request.headers()));
        let headers = [("content-type", Endpoint::Fetch.response_type()), ("set-cookie", "session=1")];
        (headers, Body::from_stream(stream::iter([seen]).chain(stream::pending())))
    });
    let request = http_client().post(proxy_to(forge).await + "/git-upload-pack").bearer_auth("private");
    let request = request.header("sudo", "private").header("git-protocol", "version=2");
    let mut response = request.body("0000").send().await.unwrap();
    assert!(!response.headers().contains_key("set-cookie"));
    let seen = String::from_utf8(response.chunk().await.unwrap().unwrap().into()).unwrap();
    assert!(seen.contains("version=2") && seen.contains("Basic ") && !seen.contains("private"), "{seen}");
}

#[tokio::test]
async fn the_forges_failures_are_put_in_our_own_words() {
    for (given, expected, cause) in [
        (401, 403, "rejects the connection's credential"),
        (403, 403, "not permitted"),
        (404, 404, "does not exist"),
        (301, 502, "has moved"),
        (500, 502, "try again"),
        (200, 502, "login page"),
    ] {
        let forge = Router::new().fallback(async move || (StatusCode::from_u16(given).unwrap(), "private"));
        let url = proxy_to(forge).await + "/info/refs?service=git-upload-pack";
        let response = http_client().get(url).send().await.unwrap();
        assert_eq!(response.status(), expected);
        let text = response.text().await.unwrap();
        assert!(text.contains(cause) && !text.contains("private"), "{text}");
    }
}

#[tokio::test]
async fn git_prints_why_a_fetch_failed() {
    let bench = Bench::github().await;
    let url = proxy_to(Router::new().fallback(async || StatusCode::UNAUTHORIZED)).await;
    bench
        .refused(&format!("git fetch {url}"), "remote: Cannot reach acme/shop: the forge answered 401")
        .await;
}

#[tokio::test]
async fn nothing_but_the_smart_protocol_is_served() {
    let url = proxy_to(Router::new().fallback(async || StatusCode::INTERNAL_SERVER_ERROR)).await;
    for path in ["HEAD", "info/refs", "info/refs?service=git-upload-pack&sudo=a", "git-receive-pack"] {
        assert_eq!(http_client().get(format!("{url}/{path}")).send().await.unwrap().status(), 404);
    }
}
