"""A webhook that does no work: it answers every review with one stored response."""

import ssl
import sys
from pathlib import Path

import uvloop
from aiohttp import web

UID = "<uid>"
"""Marks where each request's uid goes in the stored response. A patch in base64 cannot hold this text."""


def main(port: int, certs: Path, response: Path) -> None:
    before, after = response.read_bytes().split(UID.encode())

    async def answer(request: web.Request) -> web.Response:
        body = await request.read()
        start = body.find(b'"uid":"') + len(b'"uid":"')
        return web.Response(body=before + body[start : start + 36] + after, content_type="application/json")

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certs / "tls.crt", certs / "tls.key")
    app = web.Application(client_max_size=8 << 20)
    app.router.add_post("/mutate", answer)
    web.run_app(
        app, host="127.0.0.1", port=port, ssl_context=tls, access_log=None, loop=uvloop.new_event_loop()
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
