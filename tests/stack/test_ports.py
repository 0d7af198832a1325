"""A port that is chosen now and bound later, while other tests open sockets."""

import socket

import pytest

from deploy.stack.ports import free_port


def any_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_chosen_port_goes_to_no_socket_that_asks_for_any():
    # Linux draws from about 7,000 ports: if these were merely closed, some 35 would come up again.
    chosen = {free_port() for _ in range(50)}
    assert chosen.isdisjoint(any_port() for _ in range(5000))
    assert len(chosen) == 50


def test_a_chosen_port_refuses_connections_until_a_server_takes_it():
    address = ("127.0.0.1", free_port())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
    with socket.create_server(address), socket.create_connection(address) as client:
        assert client.getpeername() == address
