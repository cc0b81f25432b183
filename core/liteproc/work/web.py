"""An HTTP call is one exchange, redirects included, under one deadline.

Exchanges run on the client's own event loop: unlike a blocked thread, a coroutine can always be cut off.
"""

import asyncio
import re
import threading
import time
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote

import httpx
from msgspec.json import encode

from liteproc.errors import EvaluationError
from liteproc.expressions import Template
from liteproc.graph import Http
from liteproc.rules.context import Context
from liteproc.work.attempt import Attempt, Logbook, Outcome, Ticket, kinds_of
from liteproc.work.calls import delay_ms
from liteproc.work.results import BadResult
from liteproc.work.secrets import Mask
from liteproc.work.texts import MAX_BODY_BYTES, TOO_LARGE, read_output, render_map, spell

DEFAULT_TIMEOUT_MS = 60_000
MAX_REDIRECTS = 10
EXCERPT = 500

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Client:
    """Connections are shared between attempts. Cookies are not."""

    def __init__(self) -> None:
        try:
            self.session = httpx.AsyncClient(
                headers={"User-Agent": "liteproc", "Accept-Encoding": "identity"},
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
                timeout=None,
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            raise EvaluationError(
                f"the environment's proxy or certificate settings are wrong: {error}"
            ) from None
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="liteproc http", daemon=True)
        self._thread.start()

    def wait_for[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def close(self) -> None:
        self.wait_for(self.session.aclose())
        self.wait_for(self.loop.shutdown_asyncgens())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()


class HttpAttempt(Attempt):
    def __init__(
        self, ticket: Ticket, logbook: Logbook, mask: Mask, action: Http, context: Context, client: Client
    ) -> None:
        super().__init__(ticket, logbook, mask)
        self._action = action
        self._client = client
        self._keeps = action.output is not None or action.merges_json
        self._request = _request(client.session, action, context, ticket.idempotency_key)
        self._request.extensions["trace"] = self._trace
        # The rest of a URL can be a credential, as a webhook's is.
        self._name = f"{self._request.method} {self._request.url.netloc.decode()}"
        self._sent = False
        self._deadline: asyncio.Timeout | None = None

    def stop(self) -> None:
        super().stop()
        with suppress(RuntimeError):  # The client is closed, so there is nothing to stop.
            self._client.loop.call_soon_threadsafe(self._expire)

    def work(self) -> Outcome:
        try:
            return self._judge(*self._client.wait_for(self._exchange()))
        except TimeoutError:
            return self.cut_short(DEFAULT_TIMEOUT_MS)
        except BadResult:
            raise
        except Exception as error:  # httpx lets some errors of h11, ssl and idna through unwrapped.
            message = f"{self._name} failed: {_root_cause(error)}"
            return self.failed(message, kinds=kinds_of(error), answered=not self._sent)

    def _expire(self) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def _trace(self, step: str, _: object) -> None:
        self._sent |= step.endswith("send_request_headers.started")

    async def _exchange(self) -> tuple[httpx.Response, bytearray]:
        if self.stopping:
            raise TimeoutError
        try:
            async with asyncio.timeout(
                (self.ticket.timeout_ms or DEFAULT_TIMEOUT_MS) / 1000
            ) as self._deadline:
                response, body = await self._send(self._request)
                for _ in range(MAX_REDIRECTS):
                    onward = response.next_request
                    if not onward or _origin(onward.url) != _origin(self._request.url):
                        break
                    if cookie := self._request.headers.get("Cookie"):
                        onward.headers["Cookie"] = cookie
                    response, body = await self._send(onward)
                return response, body
        finally:
            self._deadline = None

    async def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytearray]:
        body = bytearray()
        async with aclosing(await self._client.session.send(request, stream=True)) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    break
        return response, body

    def _judge(self, response: httpx.Response, body: bytearray) -> Outcome:
        code = response.status_code
        answer = f"{self._name} answered {code} {response.reason_phrase}".rstrip()
        if onward := response.next_request:
            reason = f"after {MAX_REDIRECTS} others"
            if _origin(onward.url) != _origin(self._request.url):
                reason = f"to another origin, {_origin(onward.url)}"
            return self.failed(f"{answer}: a redirect {reason}, which is not followed.", code, retry=False)
        if response.is_error:
            text = self.mask.text(body.decode(response.encoding or "utf-8", "replace"))
            excerpt = " ".join(text[:EXCERPT].split())
            wait_ms = _retry_after_ms(response.headers.get("Retry-After"))
            return self.failed(
                f"{answer}: {excerpt}" if excerpt else f"{answer}.", code, retry_after_ms=wait_ms
            )
        return self.completed(self._output(response, body) if self._keeps else None, code)

    def _output(self, response: httpx.Response, body: bytearray) -> object:
        what = f"the response to {self._name}"
        if len(body) > MAX_BODY_BYTES:
            raise BadResult(f"{what} {TOO_LARGE}")
        try:
            text = body.decode(response.encoding or "utf-8").removeprefix("\ufeff")
        except UnicodeError:
            raise BadResult(f"{what} is not {response.encoding} text.") from None
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        return read_output(self._action, text, what, self.mask, media_type.endswith(("/json", "+json")))


def _request(session: httpx.AsyncClient, action: Http, context: Context, key: str) -> httpx.Request:
    method = "POST" if action.json else "GET"
    if action.method:
        method = spell(action.method.render(context), "http.method")
    if not _TOKEN.fullmatch(method):
        raise EvaluationError("http.method must be one word, such as POST.")
    headers = httpx.Headers({"Idempotency-Key": key}, encoding="utf-8")
    if action.json:
        headers["Content-Type"] = "application/json"
    try:
        for name, value in render_map(action.headers, context, "http.headers").items():
            text = spell(value, f"http.headers.{name}")
            if _CONTROL.search(text) or not _TOKEN.fullmatch(name):
                raise EvaluationError(
                    f"the header {name!r} holds a line break or another forbidden character."
                )
            headers[name] = text.strip()
        content = encode(action.json.render(context)) if action.json else None
        return session.build_request(method, _url(action, context), headers=headers, content=content)
    except (httpx.InvalidURL, UnicodeError) as error:
        cause = str(error).partition(":")[0]  # What follows quotes a piece, perhaps of a secret.
        raise EvaluationError(f"cannot make a request of http.url and its headers: {cause}.") from None


def _url(action: Http, context: Context) -> httpx.URL:
    url = httpx.URL(_render_url(action.url, context))
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise EvaluationError("http.url must start with http:// or https://, a host and any valid port.")
    pairs = [
        f"{_component(name)}={_component(spell(item, f'http.query.{name}'))}".encode()
        for name, value in render_map(action.query, context, "http.query").items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return url.copy_with(query=b"&".join(filter(None, [url.query, *pairs]))) if pairs else url


def _render_url(template: Template, context: Context) -> str:
    """A value at the very start is the base URL. Any other is one component."""
    bases = [str] if template.source.startswith("{{") else []
    return spell(
        template.render(context, lambda text: (bases.pop() if bases else _component)(text)), "http.url"
    )


def _component(text: str) -> str:
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _retry_after_ms(header: str | None) -> int | None:
    try:
        return delay_ms(parsedate_to_datetime(header or "").timestamp() - time.time())
    except ValueError, OverflowError:
        return delay_ms(header)


def _root_cause(error: BaseException) -> str:
    """httpx wraps the error that says what happened in several that do not."""
    text = type(error).__name__
    cause: BaseException | None = error
    while cause:
        text, cause = str(cause) or text, cause.__cause__ or cause.__context__
    return text
