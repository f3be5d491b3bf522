"""A proxy before a real gateway, which fails at the moments that a test chooses."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

from . import PATIENCE
from .gateway import Gateway


@dataclass
class Fault:
    """Befalls a request to `/jms/<action>` once the gateway has answered it with `status`."""

    action: str
    status: int = 200
    meanwhile: Callable[[], object] = lambda: None
    # What the client gets in place of the answer. None closes the connection.
    instead: int | None = None
    lost: bool = True


class Relay(ThreadingHTTPServer):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.gateway = gateway
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults: list[Fault] = []
        self.actions: list[str] = []
        self.hidden_feature: str | None = None
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Forwarder(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        relay, action = self.server, self.path.split("?")[0].split("/")[2]
        relay.actions.append(action)
        answer = httpx.request(
            self.command,
            relay.gateway.url + self.path,
            headers=self.headers.items(),
            content=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            timeout=PATIENCE,
            trust_env=False,
            verify=False,
        )
        for fault in relay.faults:
            if (fault.action, fault.status) == (action, answer.status_code):
                relay.faults.remove(fault)
                fault.meanwhile()
                if not fault.lost:
                    break
                if fault.instead:
                    self.send_error(fault.instead)
                return
        body = answer.content
        if action == "capabilities":
            features = set(answer.json()["features"]) - {relay.hidden_feature}
            body = json.dumps({**answer.json(), "features": sorted(features)}).encode()
        self.send_response_only(answer.status_code)
        for name, value in {**answer.headers, "content-length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST
