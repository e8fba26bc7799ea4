"""The ASGI application. Whoever runs it puts a `Service` in `app.state.service`."""

import functools

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from phistar import __version__
from phistar.app.server.http import job_routes, routes
from phistar.app.server.http.access import Access
from phistar.app.server.http.middleware import Compression, FrontDoor
from phistar.app.server.http.openapi import describe
from phistar.app.server.http.page import routes as page
from phistar.app.server.http.prefix import PathPrefix
from phistar.app.server.http.responses import EXCEPTION_HANDLERS
from phistar.app.server.settings import ServerSettings

_SWAGGER = "static-offline-docs"


def create_app(settings: ServerSettings) -> FastAPI:
    app = FastAPI(
        title="phistar",
        version=__version__,
        description="Certified exploration complexities of finite-horizon MDPs. Bodies are JSON, "
        "whatever their Content-Type, and may be gzipped. Errors are RFC 9457 problems.",
        openapi_url=None,  # FastAPI's own routes for it assume that they know the path's prefix
        exception_handlers=EXCEPTION_HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    for router in (routes.solving, job_routes.router, routes.operating):
        app.include_router(router)
    app.include_router(page.router, include_in_schema=False)
    app.add_api_route("/docs", _reference, include_in_schema=False)
    app.add_api_route("/openapi.json", _description, include_in_schema=False)
    app.mount(f"/{_SWAGGER}", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.add_middleware(Compression)
    app.add_middleware(FrontDoor, access=Access(settings))
    app.add_middleware(PathPrefix, root_path=settings.root_path)
    app.openapi = functools.cache(lambda: describe(app))  # type: ignore[method-assign]
    return app


async def _reference() -> Response:
    return get_swagger_ui_html(
        title="phistar's API",
        openapi_url="openapi.json?relative=true",
        swagger_js_url=f"{_SWAGGER}/swagger-ui-bundle.js",
        swagger_css_url=f"{_SWAGGER}/swagger-ui.css",
        swagger_favicon_url=f"{_SWAGGER}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
    )


async def _description(request: Request, relative: bool = False) -> Response:
    """A relative address is right behind any proxy, but not every tool can read one."""
    address = "." if relative else request.scope["prefix"]
    servers = {"servers": [{"url": address}]} if address else {}
    return JSONResponse(request.app.openapi() | servers)
