"""Runs the official lark-oapi against the Feishu stand-in, for e2e/chats/tests/feishu_sdk.rs.

It reads its setting as JSON on stdin and checks the API. Then it prints a line of JSON with the URL of its
webhook, and one for each event that reaches it there or by socket, until it is killed.
"""

import json
import logging
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import lark_oapi as lark  # type: ignore[import-untyped]
from lark_oapi.api.contact import v3 as contact  # type: ignore[import-untyped]
from lark_oapi.api.im import v1 as im  # type: ignore[import-untyped]
from lark_oapi.api.tenant import v2 as tenant  # type: ignore[import-untyped]
from lark_oapi.event.callback.model import (  # type: ignore[import-untyped]
    p2_card_action_trigger as card_action,
)

Setting = dict[str, str]


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def data(response: Any) -> Any:
    assert response.success(), f"{response.code}: {response.msg}"
    return response.data


def check_people(client: Any, setting: Setting) -> None:
    chat = setting["chat"]
    own = data(client.tenant.v2.tenant.query(tenant.QueryTenantRequest.builder().build())).tenant

    members: dict[str, bool] = {}
    request = im.GetChatMembersRequest.builder().chat_id(chat).page_size(1)
    while True:
        page = data(client.im.v1.chat_members.get(request.build()))
        members |= {member.name: member.tenant_key == own.tenant_key for member in page.items}
        if not page.has_more:
            break
        request = im.GetChatMembersRequest.builder().chat_id(chat).page_size(1).page_token(page.page_token)
    assert members == {"Alice": True, "Eve": False}, members

    def look_up(user: str) -> Any:
        return client.contact.v3.user.get(contact.GetUserRequest.builder().user_id(user).build())

    alice = data(look_up(setting["alice"])).user
    assert (alice.name, alice.status.is_resigned) == ("Alice", False)
    assert look_up(setting["eve"]).code == 41050

    inside = im.IsInChatChatMembersRequest.builder().chat_id(chat).build()
    assert data(client.im.v1.chat_members.is_in_chat(inside)).is_in_chat
    assert data(client.im.v1.chat.get(im.GetChatRequest.builder().chat_id(chat).build())).chat_mode == "group"
    [group] = data(client.im.v1.chat.list(im.ListChatRequest.builder().build())).items
    assert (group.chat_id, group.external) == (chat, True)


def check_messages(client: Any, setting: Setting) -> None:
    root, messages = setting["root"], client.im.v1.message

    def reply(msg_type: str, content: object, uuid: str) -> Any:
        body = im.ReplyMessageRequestBody.builder().msg_type(msg_type).content(json.dumps(content))
        body = body.reply_in_thread(True).uuid(uuid).build()
        return data(
            messages.reply(im.ReplyMessageRequest.builder().message_id(root).request_body(body).build())
        )

    text = {"text": f'<at user_id="{setting["alice"]}">Alice</at>hello'}
    first = reply("text", text, "one")
    assert reply("text", text, "one").message_id == first.message_id
    button = {
        "tag": "button",
        "text": {"tag": "plain_text", "content": "Approve"},
        "behaviors": [{"type": "callback", "value": {"says": "approve"}}],
    }
    card = {"schema": "2.0", "body": {"elements": [button]}}
    reply("interactive", card, "two")
    mistake = reply("text", {"text": "oops"}, "three")
    assert messages.delete(im.DeleteMessageRequest.builder().message_id(mistake.message_id).build()).success()

    [asked] = data(messages.get(im.GetMessageRequest.builder().message_id(root).build())).items
    assert (asked.sender.id, asked.mentions[0].key) == (setting["alice"], "@_user_1")
    listing = im.ListMessageRequest.builder().container_id_type("thread").container_id(asked.thread_id)
    thread = data(messages.list(listing.card_msg_content_type("user_card_content").build())).items
    _, log, _, buttons, recalled = thread
    assert (buttons.sender.id, json.loads(buttons.body.content)) == (setting["appID"], card)
    assert recalled.deleted

    resource = im.GetMessageResourceRequest.builder().message_id(log.message_id).type("file")
    resource = resource.file_key(json.loads(log.body.content)["file_key"]).build()
    assert client.im.v1.message_resource.get(resource).file.read() == b"panic"

    emoji = im.Emoji.builder().emoji_type("OnIt").build()
    body = im.CreateMessageReactionRequestBody.builder().reaction_type(emoji).build()
    reaction = im.CreateMessageReactionRequest.builder().message_id(root).request_body(body).build()
    data(client.im.v1.message_reaction.create(reaction))


def dispatcher(setting: Setting, way: str) -> Any:
    def received(envelope: Any) -> None:
        message = envelope.event.message
        report(
            way=way,
            id=message.message_id,
            author=envelope.event.sender.sender_id.open_id,
            text=json.loads(message.content)["text"],
            mentions=[mention.id.open_id for mention in message.mentions],
        )

    def pressed(envelope: Any) -> Any:
        event = envelope.event
        report(
            way=way, id=event.context.open_message_id, author=event.operator.open_id, value=event.action.value
        )
        return card_action.P2CardActionTriggerResponse()

    builder = lark.EventDispatcherHandler.builder(setting["encryptKey"], setting["verificationToken"])
    return (
        builder.register_p2_im_message_receive_v1(received).register_p2_card_action_trigger(pressed).build()
    )


def serve_webhook(events: Any) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = lark.RawRequest()
            request.uri = self.path
            request.headers = {name.title(): value for name, value in self.headers.items()}
            request.body = self.rfile.read(int(self.headers["Content-Length"]))
            response = events.do(request)
            self.send_response(response.status_code)
            self.send_header("Content-Length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def main() -> None:
    setting: Setting = json.loads(sys.stdin.readline())
    app, secret, url = setting["appID"], setting["appSecret"], setting["url"]
    # The SDK logs to stdout, which is for reports.
    logging.getLogger("Lark").handlers = [logging.StreamHandler(sys.stderr)]

    client = lark.Client.builder().app_id(app).app_secret(secret).domain(url).build()
    check_people(client, setting)
    check_messages(client, setting)

    report(webhook=serve_webhook(dispatcher(setting, "webhook")))
    lark.ws.Client(app, secret, event_handler=dispatcher(setting, "socket"), domain=url).start()


if __name__ == "__main__":
    main()
