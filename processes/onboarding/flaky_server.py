"""An account service on loopback that turns each request away twice. Usage: flaky_server.py [PORT]"""

import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

attempts: Counter[str] = Counter()


class Accounts(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Idempotency-Key"]  # The same on every attempt, so a repeat opens no new account.
        attempts[key] += 1
        if attempts[key] <= 2:
            self.answer(503, {"error": "busy"})
        else:
            self.answer(201, {"number": 1001 + list(attempts).index(key), "holder": request["customer"]})

    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8642), Accounts)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
