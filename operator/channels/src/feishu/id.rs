//! Feishu's ids. They go into paths and markup, so each is checked to mean only itself there.

use std::fmt;
use std::str::FromStr;

use ring::digest::{SHA256, digest};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use superagent_domain::text;

use crate::ChannelError;

const LONGEST: usize = 200;

pub(super) fn is_plain(text: &str) -> bool {
    (1..=LONGEST).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
}

/// 19 hex digits that stand for `text`.
pub(super) fn fingerprint(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes())).chars().take(19).collect()
}

/// Feishu leaves out an id that does not apply, or gives an empty one.
pub(super) fn optional<'de, D: Deserializer<'de>, T: FromStr<Err = ChannelError>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let given = Option::<String>::deserialize(from)?.filter(|id| !id.is_empty());
    given.map(|id| id.parse().map_err(D::Error::custom)).transpose()
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident = $what:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub(super) struct $name(String);

        impl FromStr for $name {
            type Err = ChannelError;

            fn from_str(id: &str) -> Result<Self, ChannelError> {
                if !is_plain(id) {
                    return Err(ChannelError::Refused(format!("{:?} is not {}", text::line(id, 40), $what)));
                }
                Ok(Self(id.to_owned()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = ChannelError;

            fn try_from(id: String) -> Result<Self, ChannelError> {
                id.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

ids! {
    ChatId = "a Feishu chat ID, such as oc_0123";
    MessageId = "a Feishu message ID";
    ThreadId = "a Feishu thread ID";
    /// An open ID, or the app ID by which history may name a bot.
    UserId = "a Feishu open ID, such as ou_0123";
    TenantKey = "a Feishu tenant key";
    FileKey = "a Feishu file key";
}

impl UserId {
    pub fn is_open_id(&self) -> bool {
        self.0.starts_with("ou_")
    }

    pub fn is_app_id(&self) -> bool {
        self.0.starts_with("cli_")
    }
}
