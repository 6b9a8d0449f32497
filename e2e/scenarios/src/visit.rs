use superagent_test_forges::http_client;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::people::Person;

/// Someone who has run `superagent dashboard`, and opened its link.
pub struct Visit {
    pub origin: String,
    cookie: String,
    _relay: Child,
}

impl Visit {
    pub async fn by(person: &Person) -> Self {
        let mut relay = person.starts(&["dashboard"]);
        let link = BufReader::new(relay.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        let opened = http_client().get(&link).send().await.unwrap();
        let cookie = opened.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        Self { origin: link.split_once("/?").unwrap().0.into(), cookie, _relay: relay }
    }

    pub async fn get(&self, page: &str) -> (u16, String) {
        let response = http_client()
            .get(format!("{}{page}", self.origin))
            .header("cookie", &self.cookie)
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["content-type"], "text/html; charset=utf-8");
        assert!(response.headers().contains_key("content-security-policy"));
        (response.status().as_u16(), response.text().await.unwrap())
    }

    /// Gives the status, and where it leads.
    pub async fn post(&self, page: &str, origin: &str) -> (u16, Option<String>) {
        let request = http_client().post(format!("{}{page}", self.origin)).header("cookie", &self.cookie);
        let response = request.header("origin", origin).body("text=Euros.").send().await.unwrap();
        (response.status().as_u16(), response.headers().get("location").map(|to| to.to_str().unwrap().into()))
    }
}
