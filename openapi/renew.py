"""Writes openapi.json, beside this file, from the routes and models."""

from pathlib import Path

import orjson

from phistar.app.server.http.application import create_app
from phistar.app.server.settings import ServerSettings

options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
document = orjson.dumps(create_app(ServerSettings()).openapi(), option=options)
Path(__file__).with_name("openapi.json").write_bytes(document)
