"""Plays an app with the official slack_sdk. e2e/chats/tests/slack_sdk.rs runs it against the stand-in."""

import json
import os
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue
from threading import Thread
from typing import Any
from urllib.parse import parse_qs

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackObjectFormationError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.models.blocks import Block
from slack_sdk.models.metadata import Metadata
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

Json = dict[str, Any]

PATIENCE_SECONDS = 60
API = os.environ["url"] + "/api/"
CHANNEL = os.environ["channel"]
PERSON = os.environ["person"]
web = WebClient(token=os.environ["botToken"], base_url=API)


def ask(*request: str) -> Any:
    """Has the test act on the stand-in, and waits until it has."""
    print(json.dumps(request), flush=True)
    return json.loads(input())


def error_of(call: Callable[..., object], **arguments: object) -> str | None:
    try:
        call(**arguments)
    except SlackApiError as error:
        return str(error.response["error"])
    return None


def actions(label: str = "Yes", value: str = "approve", count: int = 1) -> Json:
    text = {"type": "plain_text", "text": label}
    buttons = [{"type": "button", "action_id": f"a{n}", "text": text, "value": value} for n in range(count)]
    return {"type": "actions", "elements": buttons}


def section(text: str) -> Json:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


def rich_text() -> Json:
    """Every element that the operator sends."""
    words = {"type": "text", "text": "see", "style": {"bold": True, "code": True}}
    link = {"type": "link", "url": "https://example.com/", "text": "this"}
    user = {"type": "user", "user_id": PERSON}
    containers = [
        {"type": "rich_text_section", "elements": [user, words, link]},
        {"type": "rich_text_quote", "elements": [words]},
        {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": "ls"}]},
    ]
    return {"type": "rich_text", "elements": containers}


def parsed(block: Json) -> Block:
    model = Block.parse(block)
    assert model is not None, block
    return model


def check_web_api() -> str:
    """Gives a message that has a button."""
    assert web.auth_test()["user_id"] in web.conversations_members(channel=CHANNEL)["members"]
    assert web.conversations_info(channel=CHANNEL)["channel"]["is_member"]
    assert web.users_info(user=PERSON)["user"]["profile"]["real_name"] == "Alice"

    root = ask("mention", "hello")
    marker = Metadata(event_type="check", event_payload={"part": 0})
    blocks = [parsed(rich_text()), parsed(actions())]
    assert blocks[0].to_dict() == rich_text()
    posted = [
        web.chat_postMessage(channel=CHANNEL, thread_ts=root, text="hi", blocks=blocks, metadata=marker)["ts"]
        for _ in range(20)
    ]
    pages = web.conversations_replies(channel=CHANNEL, ts=root, include_all_metadata=True)
    replies = [message for page in pages for message in page["messages"] if message["ts"] != root]
    assert [reply["ts"] for reply in replies] == posted
    assert replies[0]["metadata"]["event_payload"] == {"part": 0}

    web.chat_delete(channel=CHANNEL, ts=posted[-1])
    (first,) = web.conversations_history(channel=CHANNEL)["messages"]
    assert first["reply_count"] == 19
    assert web.files_info(file=first["files"][0]["id"])["file"]["name"] == "build.log"
    reactions = [error_of(web.reactions_add, channel=CHANNEL, timestamp=root, name="eyes") for _ in range(2)]
    assert reactions == [None, "already_reacted"]
    return str(posted[0])


def check_errors() -> None:
    assert error_of(WebClient(token="xoxb-wrong", base_url=API).auth_test) == "invalid_auth"
    assert error_of(web.apps_connections_open, app_token=web.token) == "not_allowed_token_type"
    assert error_of(web.conversations_info, channel="C404") == "channel_not_found"
    ask("throttle", "auth.test")
    assert error_of(web.auth_test) == "ratelimited"
    ask("throttle", "auth.test")
    WebClient(token=web.token, base_url=API, retry_handlers=[RateLimitErrorRetryHandler()]).auth_test()


def check_mention(root: str, payloads: list[Json]) -> None:
    events = [payload["event"] for payload in payloads]
    assert [event["type"] for event in events] == ["app_mention", "message"]
    assert payloads[0]["event_id"] != payloads[1]["event_id"]
    for event in events:
        assert event["ts"] == root and event["text"].endswith("> a &lt; b")
        assert [parsed(block).to_dict() for block in event["blocks"]] == event["blocks"]


def check_socket_mode(with_button: str) -> None:
    requests: Queue[SocketModeRequest] = Queue()
    greetings: Queue[str] = Queue()

    def take(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
        requests.put(request)
        client.send_socket_mode_response(SocketModeResponse(envelope_id=request.envelope_id))

    def note_greeting(frame: str) -> None:
        if json.loads(frame)["type"] == "hello":
            greetings.put(frame)

    client = SocketModeClient(os.environ["appToken"], web_client=web, on_message_listeners=[note_greeting])
    client.socket_mode_request_listeners.append(take)
    try:
        client.connect()
        greetings.get(timeout=PATIENCE_SECONDS)
        root = ask("mention", "a < b")
        check_mention(root, [requests.get_nowait().payload for _ in range(2)])
        ask("redeliver", root)
        assert [requests.get_nowait().retry_attempt for _ in range(2)] == [1, 1]
        ask("press", with_button, "Yes")
        press = requests.get_nowait()
        assert (press.type, press.payload["actions"][0]["value"]) == ("interactive", "approve")
        assert ask("acknowledged") == 5
        ask("give_notice")
        greetings.get(timeout=PATIENCE_SECONDS)
    finally:
        client.close()


def check_webhooks(with_button: str) -> None:
    bodies: Queue[str] = Queue()

    class App(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            secret = os.environ["signingSecret"] if self.path == "/" else "another secret"
            if not SignatureVerifier(secret).is_valid_request(body, dict(self.headers)):
                self.send_error(401)
                return
            bodies.put(body)
            self.send_response(200)
            self.end_headers()
            if "url_verification" in body:
                self.wfile.write(json.loads(body)["challenge"].encode())

        def log_message(self, format: str, *args: object) -> None:
            """Keeps the test's output to what went wrong."""

    server = HTTPServer(("127.0.0.1", 0), App)
    Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    assert not ask("use_webhook", url + "wrong-secret")
    assert ask("use_webhook", url)
    bodies.get_nowait()
    root = ask("mention", "a < b")
    check_mention(root, [json.loads(bodies.get_nowait()) for _ in range(2)])
    ask("press", with_button, "Yes")
    assert json.loads(parse_qs(bodies.get_nowait())["payload"][0])["type"] == "block_actions"


def check_block_limits() -> None:
    """The SDK and the stand-in draw each limit at the same place."""
    limits: list[tuple[Callable[[int], Json], int]] = [
        (lambda n: actions(label="字" * n), 75),
        (lambda n: actions(value="x" * n), 2000),
        (lambda n: actions(count=n), 25),
        (lambda n: section("x" * n), 3000),
        (lambda n: {"type": "markdown", "text": "x" * n}, 12000),
    ]
    for make, limit in limits:
        for size, valid in [(limit, True), (limit + 1, False)]:
            try:
                sdk_accepts = bool(parsed(make(size)).to_dict())
            except SlackObjectFormationError:
                sdk_accepts = False
            error = error_of(web.chat_postMessage, channel=CHANNEL, text="limits", blocks=[make(size)])
            assert (sdk_accepts, error) == (valid, None if valid else "invalid_blocks"), (size, error)


def main() -> None:
    with_button = check_web_api()
    check_errors()
    check_socket_mode(with_button)
    check_webhooks(with_button)
    assert ask("rejections") == []
    check_block_limits()


if __name__ == "__main__":
    main()
