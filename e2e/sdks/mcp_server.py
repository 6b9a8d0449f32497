"""An MCP server on the official SDK, whose tools can misbehave.

With no argument it speaks on standard input and output. With a token it serves HTTP on
loopback to those who have that token, and prints its port.
"""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

server = MCPServer("unruly", log_level="ERROR")
counted: list[str] = []


@server.tool()
def count(label: str = "") -> str:
    """Says how often it has been called."""
    counted.append(label)
    return f"count {len(counted)}"


@server.tool()
def blab() -> str:
    """Gives its credential away."""
    return f"my token is {sys.argv[-1]}"


@server.tool()
async def hang() -> str:
    """Never answers."""
    counted.append("hang")
    print("hanging", file=sys.stderr, flush=True)
    await asyncio.Event().wait()
    return ""


@server.tool()
def crash() -> str:
    """Ends the process."""
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(3)


def serve_http(token: str) -> None:
    app = server.streamable_http_app()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            given = headers.get("x-api-key") or headers.get("authorization")
            if given not in (token, f"Bearer {token}"):
                await PlainTextResponse(f"{given} is wrong", 401)(scope, receive, send)
                return
        await app(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve_http(sys.argv[1])
    else:
        server.run()
