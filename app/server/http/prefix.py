"""Serving under a path, as behind JupyterHub's proxy, whether or not the proxy strips it.

Routes see their own paths. Pages and redirects use relative addresses, so only a job's `Location`
and the OpenAPI description need `scope["prefix"]`.
"""

import re
from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PREFIX = re.compile(r"(/[\w.~%@+-]+)+", re.ASCII)  # a path, which can name no other host


class PathPrefix:
    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app = app
        self._root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        forwarded = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
        scope["prefix"] = self._root_path or (forwarded if _PREFIX.fullmatch(forwarded) else "")
        root = unquote(self._root_path)
        if scope["path"] == root:
            await RedirectResponse(f"{self._root_path}/")(scope, receive, send)
            return
        if scope["path"].startswith(f"{root}/"):
            scope["path"] = scope["path"].removeprefix(root)

        async def send_relative(message: Message) -> None:
            if message.get("status") == 307:  # the router's, for a slash at the end
                headers = MutableHeaders(scope=message)
                target = urlsplit(headers["location"])
                top = "../" * (scope["path"].count("/") - 1) or "./"
                headers["location"] = f"{top}{target.path[1:]}?{target.query}".removesuffix("?")
            await send(message)

        await self._app(scope, receive, send_relative)
