"""The ASGI application. Whoever runs it puts a `Service` in `app.state.service`."""

import functools

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi_offline import FastAPIOffline

from phistar import __version__
from phistar.app.server.http import job_routes, routes
from phistar.app.server.http.access import Access
from phistar.app.server.http.middleware import FrontDoor
from phistar.app.server.http.openapi import describe
from phistar.app.server.http.page import routes as page
from phistar.app.server.http.responses import EXCEPTION_HANDLERS
from phistar.app.server.settings import ServerSettings

_COMPRESS_FROM = 32_000  # bytes


def create_app(settings: ServerSettings) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="phistar",
        version=__version__,
        description="Certified exploration complexities of finite-horizon MDPs. Bodies are JSON, "
        "whatever their Content-Type, and may be gzipped. Errors are RFC 9457 problems.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
        exception_handlers=EXCEPTION_HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (routes.solving, job_routes.router, routes.operating):
        app.include_router(router)
    app.include_router(page.router, include_in_schema=False)
    app.add_middleware(GZipMiddleware, minimum_size=_COMPRESS_FROM, compresslevel=1)
    app.add_middleware(FrontDoor, access=Access(settings))
    app.openapi = functools.cache(lambda: describe(app))  # type: ignore[method-assign]
    return app
