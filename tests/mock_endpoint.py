"""A scripted OpenAI-compatible server."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from inspect import isgenerator

KEY = "sk-secret-0123456789"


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
    """`answer` maps a request's body to a status and a body, or a generator of its bytes.

    Each request joins `requests`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(
                {**body, "authorization": self.headers["Authorization"], "path": self.path}
            )
            status, reply = answer(body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            if not isinstance(reply, list):  # as Gemini's errors are, which have no such header
                self.send_header("Retry-After", "0.7" if status == 429 else "0.01")
            self.end_headers()
            with suppress(ConnectionError):  # the client has had enough
                for chunk in reply if isgenerator(reply) else [json.dumps(reply).encode()]:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    return Handler
