"""Who may call: API keys if there are any, and otherwise anyone but other sites' web pages.

Bodies of any content type are accepted, so a browser would post to a keyless server without
asking it first. A page can also have its own host name resolve to 127.0.0.1 and read the answers.
Hence the checks of Origin and Host. A key is never sent unasked, so with keys neither is needed.
"""

import hashlib
import ipaddress
import re

from starlette.datastructures import Headers

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.settings import ServerSettings

ANYONE = ""


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def _name(authority: str) -> str:
    return re.sub(r":\d*$", "", authority).lower()


def _digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._owners = {_digest(key.encode()) for key in settings.api_keys}
        self._hosts = {"localhost", settings.host.lower(), *map(_name, settings.allowed_hosts)}
        self._local = is_loopback(settings.host)

    def caller(self, path: str, headers: Headers) -> str:
        """Whose jobs the request may see."""
        if not self._owners:
            self._refuse_other_sites(headers)
        elif path.startswith("/v1/"):
            return self._key_owner(headers)
        return ANYONE

    def _key_owner(self, headers: Headers) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        # Digests are compared, so the time taken tells nothing of a key.
        owner = _digest(key.strip().encode("latin-1"))
        if scheme.lower() != "bearer" or owner not in self._owners:
            raise Problem(
                Cause.UNAUTHORIZED, "Send one of the server's keys as `Authorization: Bearer KEY`."
            )
        return owner

    def _refuse_other_sites(self, headers: Headers) -> None:
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise Problem(
                Cause.FOREIGN_ORIGIN,
                "A server without API keys answers no page but its own. Behind a proxy, pass the "
                "Host header on unchanged.",
            )
        name = _name(host)
        # On a network, programs may know the server by any name. Browsers that post send Origin.
        if (self._local or origin is not None) and name not in self._hosts and not _address(name):
            raise Problem(
                Cause.FOREIGN_ORIGIN,
                "A server without API keys answers to localhost and to IP addresses. To use "
                "another name, list it in PHISTAR_ALLOWED_HOSTS.",
            )
