"""Which proxy a request takes, by `http_proxy`, `https_proxy` and `no_proxy`."""

from __future__ import annotations

import urllib.request
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from otel_pt2.export.endpoints import Endpoint, basic_credentials

_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


class Proxy(NamedTuple):
    url: str  # without its credentials
    headers: dict[str, str]


class Proxies:
    """Reads the environment once, when it is built."""

    def __init__(self) -> None:
        self._variables = urllib.request.getproxies_environment()

    def choose(self, endpoint: Endpoint) -> Proxy | None:
        address = self._variables.get(endpoint.scheme)
        direct = [*_LOOPBACK, *self._variables.get("no", "").lower().replace(",", " ").split()]
        if not address or any(_covers(entry, endpoint) for entry in direct):
            return None
        # Split by hand: a password may hold characters that would end a URL's host early.
        scheme, _, rest = address.rpartition("://")
        credentials, _, place = rest.rpartition("@")
        user, _, password = credentials.partition(":")
        headers = {"proxy-authorization": basic_credentials(user, password)} if user else {}
        return Proxy(f"{scheme or 'http'}://{place.partition('/')[0]}", headers)


def _covers(entry: str, endpoint: Endpoint) -> bool:
    """An entry is `*`, an address, a network, or a domain with or without a port."""
    try:
        return ip_address(endpoint.host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:  # expected: it is a name, and no address
        domain = "." + entry.lstrip("*.")
        names = (endpoint.host, endpoint.authority)
        return entry == "*" or any(f".{name}".endswith(domain) for name in names)
