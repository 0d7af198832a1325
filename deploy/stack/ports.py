"""Choose a port for a server that will start later, in another process."""

import socket


def free_port() -> int:
    """A loopback port on which nothing listens, and which the kernel keeps back for a while.

    A port that is merely closed can go to the next socket that asks for any, before our server
    has bound it. Closing a connection from the server's end leaves the port in TIME_WAIT, for a
    minute on Linux. It then goes only to a server that names it and sets SO_REUSEADDR, as Go's,
    gRPC's, Python's and torchrun's do.
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        address: tuple[str, int] = server.getsockname()
        with socket.create_connection(address):
            server.accept()[0].close()
    return address[1]
