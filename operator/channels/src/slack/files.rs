//! Downloading a file. Its handle is its id, since events from shared channels leave out its URL.

use http::header::CONTENT_TYPE;
use superagent_domain::chat::Attachment;
use url::Url;

use super::api::{self, Api};
use super::wire::Fields;
use crate::ChannelError;

const FILE_ORIGINS: [&str; 2] = ["https://files.slack.com", "https://files.slack-gov.com"];
const FIX: &str = "check that the app has the scope files:read, and that it is in the file's channel";

pub(super) async fn download(
    api: &Api,
    attachment: &Attachment,
    limit: usize,
) -> Result<Vec<u8>, ChannelError> {
    let refused = |why: &str| ChannelError::Refused(format!("the file {} {why}", attachment.name));
    let too_large = || refused(&format!("has more than {limit} bytes"));
    let file = &api.call("files.info", &[("file", &attachment.handle)]).await?["file"];
    if file["size"].as_u64().is_some_and(|size| size > limit as u64) {
        return Err(too_large());
    }
    // Whoever shares a remote file chooses its URL.
    let url = (file.first(&["url_private_download", "url_private"]).and_then(|url| Url::parse(url).ok()))
        .filter(|url| !file.flag("is_external") && may_see_token(url, &api.root))
        .ok_or_else(|| refused("is not stored in Slack; upload it instead of linking to it"))?;

    let asked = format!("the download of {}", attachment.name);
    let response = api.get(url, &asked).await?;
    if !response.status().is_success() {
        return Err(api::unsuccessful(&response, &asked, FIX));
    }
    let is_page =
        response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if is_page && file.string("mimetype") != "text/html" && file.string("filetype") != "html" {
        return Err(refused(&format!("came as a sign-in page; {FIX}")));
    }
    api::body(response, limit, &asked).await?.ok_or_else(too_large)
}

fn may_see_token(url: &Url, api_root: &Url) -> bool {
    url.origin() == api_root.origin() || FILE_ORIGINS.contains(&url.origin().ascii_serialization().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slack_sees_the_token() {
        let root = Url::parse("https://proxy.example/api").unwrap();
        for (url, expected) in [
            ("https://files.slack.com/files-pri/T1-F1/a.log", true),
            ("https://proxy.example/a.log", true),
            ("https://proxy.example:8443/a.log", false),
            ("http://files.slack.com/a.log", false),
            ("https://files.slack.com.example/a.log", false),
            ("https://files.slack.com@other.example/a.log", false),
        ] {
            assert_eq!(may_see_token(&Url::parse(url).unwrap(), &root), expected, "{url}");
        }
    }
}
