"""A scripted OpenAI-compatible server."""

import json
from http.server import BaseHTTPRequestHandler


def completion(content, finish_reason="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 50}}


def failure(status, message):
    return status, {"error": {"message": message}}


def handler_for(answer, requests):
    """`answer` maps a request's body to a status and a body. Each request joins `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({**body, "authorization": self.headers["Authorization"]})
            status, reply = answer(body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.7" if status == 429 else "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    return Handler
