"""Uses tunnels through the proxy in one harmless way, several times over.

The arguments are that way, and the site's certificate and key.
"""

import socket
import ssl
import sys
from collections.abc import Callable

PROXY = ("198.51.100.1", 3128)
HOST = "open.example.com"
REQUEST = b"GET /SESAME HTTP/1.1\r\nHost: site\r\n\r\n"


def tunnel(port: int) -> socket.socket:
    connection = socket.create_connection(PROXY)
    connection.sendall(f"CONNECT {HOST}:{port} HTTP/1.0\r\n\r\n".encode())
    expect_ok(connection)
    return connection


def expect_ok(connection: socket.socket) -> None:
    if b" 200 " not in connection.recv(4096):
        sys.exit("no 200")


def secure(
    context: ssl.SSLContext, port: int = 443, session: ssl.SSLSession | None = None
) -> ssl.SSLSocket:
    return context.wrap_socket(tunnel(port), server_hostname=HOST, session=session)


def use(connection: socket.socket) -> None:
    connection.sendall(REQUEST)
    expect_ok(connection)


def trusted(context: ssl.SSLContext) -> None:
    with secure(context) as connection:
        use(connection)


def resumed(context: ssl.SSLContext) -> None:
    with secure(context) as first:
        use(first)
        session = first.session
    with secure(context, session=session) as second:
        use(second)
        if not second.session_reused:
            sys.exit("not resumed")


def cancelled(context: ssl.SSLContext) -> None:
    with secure(context) as connection:
        connection.sendall(REQUEST)
    tunnel(443).close()


def spares(context: ssl.SSLContext) -> None:
    pool = [secure(context) for _ in range(5)]
    for spare in pool[1:]:
        spare.close()
    with pool[0] as connection:
        use(connection)


def plain(_: ssl.SSLContext) -> None:
    with tunnel(80) as connection:
        use(connection)


def mutual(context: ssl.SSLContext) -> None:
    context.load_cert_chain(*sys.argv[2:])
    with secure(context, 8443) as connection:
        use(connection)


def main(name: str, certificate: str) -> None:
    ways: list[Callable[[ssl.SSLContext], None]] = [trusted, resumed, cancelled, spares, plain, mutual]
    way = next(way for way in ways if way.__name__ == name)
    for version in [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3] * 3:
        context = ssl.create_default_context(cafile=certificate)
        context.maximum_version = version
        way(context)


if __name__ == "__main__":
    main(*sys.argv[1:3])
