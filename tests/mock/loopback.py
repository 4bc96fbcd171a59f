"""What every mock server shares."""

import socket
import threading
from http.server import ThreadingHTTPServer


class Loopback(ThreadingHTTPServer):
    """As a context manager, it serves from a thread of its own."""

    request_queue_size = 256

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._leaving = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def _serve(self):
        while not self._leaving:
            self.handle_request()

    def verify_request(self, request, client_address):
        return not self._leaving

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self._leaving = True
        with socket.socket() as knock:  # `shutdown` would wait for the next poll, in every test
            knock.connect_ex(self.server_address)
        self._thread.join()
        self.server_close()
