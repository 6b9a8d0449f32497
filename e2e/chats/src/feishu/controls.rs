//! What can happen in Feishu beyond what all chats share.

use serde_json::Value;

use super::Feishu;
use super::state::Mode;
use crate::Saying;

impl Feishu {
    /// The open ID of the agent's bot.
    pub fn agent(&self) -> String {
        self.state.lock().app.open_id.clone()
    }

    /// A group in which every message starts a thread.
    pub fn add_topic_channel(&self, members: &[&str]) -> String {
        self.state.lock().add_chat(Mode::Topic, members)
    }

    pub fn remove_agent(&self, channel: &str) {
        self.state.lock().chats.get_mut(channel).expect("the chat exists").has_agent = false;
    }

    /// Posts `content` as it is, in place of the saying's text. `@_user_1` is the first of `mentioned`.
    pub async fn say_content(
        &self,
        saying: Saying<'_>,
        msg_type: &str,
        content: &Value,
        mentioned: &[&str],
    ) -> String {
        self.post(&saying, msg_type, content, mentioned).await
    }

    /// Gives the `image_key`.
    pub fn upload_image(&self, bytes: &[u8]) -> String {
        self.state.lock().upload("img_v3", bytes)
    }

    pub fn recall(&self, message: &str) {
        self.state.lock().message_mut(message).deleted = true;
    }

    /// Takes a colleague out of the part of the directory that the app may see.
    pub fn hide_from_directory(&self, user: &str) {
        self.state.lock().people.get_mut(user).expect("the person exists").in_range = false;
    }

    pub fn resign(&self, user: &str) {
        self.state.lock().people.get_mut(user).expect("the person exists").resigned = true;
    }

    pub fn revoke_scope(&self, scope: &str) {
        self.state.lock().revoked_scopes.push(scope.to_owned());
    }

    pub fn expire_token(&self) {
        self.state.lock().token = None;
    }

    pub fn token_requests(&self) -> usize {
        self.state.lock().token_requests
    }

    /// As after an hour.
    pub fn forget_uuids(&self) {
        self.state.lock().uuids.clear();
    }

    /// The `code` in the answer to each event, or its webhook's status. One that had no answer is left out.
    pub fn acknowledgements(&self) -> Vec<u16> {
        self.state.lock().acknowledgements.clone()
    }
}
