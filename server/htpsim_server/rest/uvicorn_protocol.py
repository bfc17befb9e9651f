"""Two gaps in uvicorn's fast HTTP parser, which its slower one does not have."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from htpsim_device.core.reporting.format import MIB, format_bytes

MAX_HEAD_BYTES = MIB


class HttpProtocol(HttpToolsProtocol):
    """Bounds a request's headers, and keeps the body of one that offers an upgrade.

    Java's client and `curl --http2` offer HTTP/2 with an ordinary request. The parser then skips
    the body, as if the offer had been taken, so the request is parsed again without it.
    """

    _head_bytes = 0  # Received since the parser last handed anything on.

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.send_400_response("The request is not valid HTTP.")
            return
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(
                f"The headers are past the limit, {format_bytes(MAX_HEAD_BYTES)}."
            )

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _parse(self, data: bytes) -> None:
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":  # An upgrade whatever its headers say.
                    raise httptools.HttpParserError from None
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
