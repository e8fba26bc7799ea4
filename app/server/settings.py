"""The server's settings. Each is read from the variable PHISTAR_<NAME>."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.numerics.machine import cores

MEGABYTE = 10**6
_PORT = 8000
_Words = Annotated[tuple[str, ...], NoDecode]


def _private_directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "phistar")


class ServerSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PHISTAR_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        allow_inf_nan=False,
        frozen=True,
    )

    host: str = "127.0.0.1"
    port: int = Field(default=_PORT, ge=0, le=65535)
    data_dir: Path = Field(default_factory=_private_directory)
    api_keys: _Words = Field(default=(), repr=False)
    allowed_hosts: _Words = ()
    dask_scheduler: str | None = None
    root_path: str = ""

    threads: PositiveInt | None = None
    # Apple's BLAS and system libraries may crash in a copy of a process that has used them.
    fork_workers: bool = sys.platform == "linux"
    request_workers: PositiveInt = max(4, 2 * cores())
    max_waiting_requests: int = Field(default=64, ge=0)
    max_wait_seconds: PositiveFloat = 30
    job_workers: PositiveInt = cores()
    max_jobs: PositiveInt = 256
    max_attempts: PositiveInt = 3
    result_ttl_seconds: float = Field(default=7 * 86_400, gt=0, le=1e10)

    max_body_mb: PositiveFloat = 256
    transfer_seconds: PositiveFloat = 120
    memory_limit_mb: PositiveInt = 4000
    max_time_limit: PositiveFloat = 86_400
    limits: Limits = DEFAULT_LIMITS

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: object) -> object:
        """Kubernetes sets PHISTAR_PORT=tcp://... in every pod beside a Service named phistar."""
        return _PORT if str(port).startswith("tcp://") else port

    @field_validator("root_path")
    @classmethod
    def _as_prefix(cls, path: str) -> str:
        return quote(unquote(f"/{path.strip('/')}"), safe="/@+").rstrip("/")

    @field_validator("api_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if words := value.replace(",", " ").split():
            return words
        raise ValueError("it holds only separators")

    @field_validator("dask_scheduler")
    @classmethod
    def _needs_dask(cls, address: str | None) -> str | None:
        if address and not find_spec("distributed"):
            raise ValueError("install phistar with its dask extra to use a cluster")
        return address

    @field_validator("data_dir")
    @classmethod
    def _expand(cls, path: Path) -> Path:
        try:
            return path.expanduser()
        except RuntimeError:
            raise ValueError("this user has no home directory, so name a folder") from None


def read_settings(**options: Any) -> ServerSettings:
    """Options that are not None override the environment."""
    try:
        return ServerSettings(
            **{name: value for name, value in options.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = "__".join(map(str, first["loc"])).upper()
        raise InputError(f"PHISTAR_{name}: {first['msg'].removeprefix('Value error, ')}.") from None
