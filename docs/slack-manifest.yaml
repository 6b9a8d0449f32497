# For `receive: Socket`. docs/slack.md has the changes for `receive: Webhook`.
display_information:
  name: Superagent
  description: Takes on work for the team
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: superagent
    always_online: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read # the mention with which someone invites the app
      - channels:history # messages in public channels
      - channels:read # their members
      - chat:write # replies, and deleting a duplicate
      - files:read # attached logs and screenshots
      - groups:history # messages in private channels
      - groups:read # their members
      - im:history # direct messages
      - reactions:write # marking a message as taken
      - users:read # telling members from guests, strangers and bots
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - message.channels
      - message.groups
      - message.im
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
