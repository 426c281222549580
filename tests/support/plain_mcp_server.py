"""An MCP server over HTTP with no SDK, for the tools and answers that an SDK would refuse to send."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


@dataclass
class Http:
    """An answer that is not JSON-RPC. With no status, the connection is closed instead."""

    status: int | None
    body: str = ""
    content_type: str = "text/plain"
    retry_after: str | None = None


class PlainMcpServer(ThreadingTCPServer):
    """`schemas` are by tool name. `answer` is for every call, and `calls` holds their names and arguments."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/mcp"
        self.schemas = {"act": {"type": "object"}}
        self.instructions = None
        self.answer = {"result": {"content": [{"type": "text", "text": "acted"}]}}
        self.calls = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer_to(self, message):
        if "id" not in message:
            return Http(202)
        if message["method"] == "initialize":
            about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "plain", "version": "1"}}
            return {"result": about | {"capabilities": {"tools": {}}, "instructions": self.instructions}}
        if message["method"] == "tools/list":
            return {"result": {"tools": [{"name": n, "inputSchema": s} for n, s in self.schemas.items()]}}
        if message["method"] == "tools/call":
            self.calls.append((message["params"]["name"], message["params"]["arguments"]))
            return self.answer
        return {"error": {"code": -32601, "message": "Method not found"}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer_to(message)
        if not isinstance(answer, Http):
            body = json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer)
            answer = Http(200, body, "application/json")
        if answer.status:
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.content_type)
            self.send_header("Content-Length", str(len(answer.body.encode())))
            if message["method"] == "initialize":
                self.send_header("Mcp-Session-Id", "one")
            if answer.retry_after:
                self.send_header("Retry-After", answer.retry_after)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer.body.encode())

    def do_DELETE(self):
        self.send_error(405)

    def log_message(self, *_):
        pass
