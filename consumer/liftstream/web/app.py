"""The endpoints. Work that takes time runs in threads, so that the probes always answer."""

import asyncio
import time
from collections.abc import Callable

from msgspec import json
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from liftstream import Scorer
from liftstream.config.settings import Http
from liftstream.errors import InputError, LiftstreamError
from liftstream.kafka.following import Follower
from liftstream.kafka.vitals import Pulse
from liftstream.times import SECOND
from liftstream.view import html
from liftstream.view.composing import narrowed
from liftstream.web import scoring
from liftstream.web.guard import Guard, refusal


class Endpoints:
    def __init__(self, http: Http, follower: Follower, scorer: Scorer, pulse: Pulse) -> None:
        self._http, self._follower, self._scorer = http, follower, scorer
        self.pulse = pulse  # the worker's latest
        self._rendering = asyncio.Lock()  # one view at a time, which leaves room for scoring

    def app(self) -> ASGIApp:
        routes = [
            Route("/", self.page),
            Route("/view.json", self.view),
            Route("/assets/{name}", self.asset),
            Route("/score", self.score, methods=["POST"]),
            Route("/openapi.json", self.openapi),
            Route("/healthz", self.healthz),
            Route("/readyz", self.readyz),
            Route("/metrics", self.metrics),
        ]
        return Guard(GZipMiddleware(Starlette(routes=routes), 10_000, compresslevel=1), self._http)

    async def page(self, request: Request) -> Response:
        opened = request.query_params.getlist("open")
        page = await self._in_turn(lambda: html.live_page(self._follower.view(), opened))
        return HTMLResponse(page)

    async def view(self, request: Request) -> Response:
        if not self._follower.ready:
            return refusal(503, "The results have yet to be read from Kafka.")
        experiment = request.query_params.get("experiment")
        try:
            body = await self._in_turn(
                lambda: json.encode(narrowed(self._follower.view(), experiment))
            )
        except InputError as error:
            return refusal(404, str(error))
        return Response(body, media_type="application/json")

    async def asset(self, request: Request) -> Response:
        if not (asset := html.ASSETS.get(request.path_params["name"])):
            return refusal(404, "There is no such file.")
        return FileResponse(str(asset), headers={"cache-control": "max-age=31536000, immutable"})

    async def score(self, request: Request) -> Response:
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > scoring.MAX_BODY_BYTES:
                    limit = f"{scoring.MAX_BODY_BYTES:,} bytes"
                    return refusal(413, f"The body is over {limit}. Send fewer units at once.")
        except ClientDisconnect:
            return refusal(400, "The body ended early.")
        if not self._scorer.ready:
            return refusal(503, "The models have yet to be read from Kafka.", {"retry-after": "1"})
        try:
            scores = await run_in_threadpool(scoring.answer, self._scorer, bytes(body))
        except LiftstreamError as error:
            return refusal(400 if isinstance(error, InputError) else 503, str(error))
        return Response(scores, media_type="application/json")

    async def openapi(self, request: Request) -> Response:
        return JSONResponse(scoring.openapi(needs_token=self._http.token is not None))

    async def healthz(self, request: Request) -> Response:
        return self._probe("stuck" if self._is_stuck() else self.pulse.phase, not self._is_stuck())

    async def readyz(self, request: Request) -> Response:
        status: str = "stuck" if self._is_stuck() else self.pulse.phase
        if status == "running" and not (self._follower.ready and self._scorer.ready):
            status = "loading"
        return self._probe(status, status == "running")

    async def metrics(self, request: Request) -> Response:
        return Response(self.pulse.metrics, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _is_stuck(self) -> bool:
        return time.monotonic() - self.pulse.turned_at > self._http.stuck_after / SECOND

    def _probe(self, status: str, passes: bool) -> Response:
        return JSONResponse({"status": status}, 200 if passes else 503)

    async def _in_turn(self, render: Callable[[], str | bytes]) -> str | bytes:
        async with self._rendering:
            return await run_in_threadpool(render)
