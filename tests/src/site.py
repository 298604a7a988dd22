"""Answers every GET over TLS with an empty page.

The arguments are the address, the port, a certificate and its key. On port 8443 a client must show
that certificate too.
"""

import ssl
import sys
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer, ThreadingMixIn


class EmptyPage(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Site(ThreadingMixIn, TCPServer):
    daemon_threads = True
    request_queue_size = 64


def main(address: str, port: str, certificate: str, key: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    if port == "8443":
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(certificate)
    site = Site((address, int(port)), EmptyPage)
    site.socket = context.wrap_socket(site.socket, server_side=True, do_handshake_on_connect=False)
    site.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
