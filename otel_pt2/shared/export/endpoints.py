"""Where each signal goes, by the standard `OTEL_EXPORTER_OTLP_*` variables."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, unquote, urlsplit

from otel_pt2.shared.faults import BadInputError, warn_once
from otel_pt2.shared.settings import positive_variable

SIGNALS = ("traces", "metrics", "logs")
GRPC, HTTP = "grpc", "http/protobuf"
GRPC_PORT = 4317
GRPC_SCHEMES = ("unix:", "unix-abstract:", "dns:", "ipv4:", "ipv6:", "grpc://")

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
# gRPC's own forms of address, less those with a name server or a list of addresses.
_UNIX_TARGET = re.compile(r"unix(?:(-abstract):|:(?://(?=/))?(?!//))(.+)")
_NETWORK_TARGET = re.compile(r"(?:(?:dns|ipv4|ipv6):(?:///)?|grpc://)([^/]+)/?")


@dataclass(frozen=True)
class Endpoint:
    signal: str
    variable: str  # the one that gave the address
    protocol: str
    secure: bool
    host: str
    port: int
    path: str
    headers: dict[str, str] = field(repr=False)
    compression: str
    timeout: float
    certificate: str | None
    client_certificate: str | None
    client_key: str | None
    socket_path: str | None = None  # of a Unix socket, which then stands for the host and port

    @property
    def scheme(self) -> str:
        return "https" if self.secure else "http"

    @property
    def authority(self) -> str:
        if self.socket_path:
            return f"unix:{self.socket_path}".replace(":\0", "-abstract:")
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return self.authority if self.socket_path else f"{self.scheme}://{self.authority}"

    @property
    def path_hint(self) -> str:
        """For a 404: what may be wrong with the path, or nothing."""
        own = f"/v1/{self.signal}"
        for signal in SIGNALS:
            if self.path.endswith(f"/v1/{signal}{own}"):
                return (
                    f"/v1/{signal} is doubled: {self.variable} gets each signal's path added, so "
                    f"take it off, or give that URL as OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT"
                )
        is_whole = self.protocol == GRPC or self.path.partition("?")[0].endswith(own)
        return "" if is_whole else f"{self.variable} is used as given, so it should end in {own}"

    @property
    def url(self) -> str:
        """For messages: without the credentials or the query that the variable may hold."""
        return self.origin + self.path.partition("?")[0]


def _variable(signal: str, setting: str) -> tuple[str, str]:
    """The signal's own variable if it is set, or else the common one, with its value."""
    own, common = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"
    name = own if os.environ.get(own, "").strip() else common
    return name, os.environ.get(name, "").strip()


def is_switched_off(signal: str) -> bool:
    name = f"OTEL_{signal.upper()}_EXPORTER"
    chosen = {word.strip() for word in os.environ.get(name, "").lower().split(",")} - {""}
    if not chosen:  # Jaeger and Tempo take no logs, so those are sent only on request
        return signal == "logs" and "LOGS" not in _variable(signal, "ENDPOINT")[0]
    if not chosen & {"otlp", "none"}:
        warn_once(name, f"{name}={os.environ[name]} is not otlp; the bridge sends no {signal}.")
    return "otlp" not in chosen


def endpoint_for(signal: str, *, in_engine: bool = False) -> Endpoint | None:
    """None if the signal has no address: there is no default. Raises `BadInputError`.

    vLLM puts its own flag into the variable for traces, and means gRPC without TLS by it.
    """
    variable, address = _variable(signal, "ENDPOINT")
    if not address or is_switched_off(signal):
        return None
    shown = without_secrets(address)
    is_target = address.startswith(GRPC_SCHEMES)
    try:
        address, socket_path = _read_grpc_target(address) if is_target else (address, None)
        has_scheme = "://" in address
        url = urlsplit(address if has_scheme else f"//{address}")
        if url.scheme not in ("http", "https", ""):
            raise ValueError(f"its scheme is {url.scheme}")
        host, port = host_and_port(url)
    except ValueError as error:
        problem = f"is not a URL such as http://localhost:4318: {error}"
        raise BadInputError(f"{variable}={shown!r} {problem}") from None
    is_engines = in_engine and "TRACES" in variable and not url.path.strip("/")
    usual = GRPC if is_target or port == GRPC_PORT else HTTP
    protocol = _choice(signal, "PROTOCOL", usual, GRPC, HTTP)
    if is_engines and "TRACES" not in _variable(signal, "PROTOCOL")[0]:
        protocol = GRPC
    if protocol == HTTP and is_target:
        raise BadInputError(f"{variable}={shown!r} is an address for gRPC, not for {HTTP}")
    if protocol == HTTP and not has_scheme:
        raise BadInputError(f"{variable}={shown!r} has no scheme; try http://{shown}")
    certificate, insecure = _file(signal, "CERTIFICATE"), _variable(signal, "INSECURE")[1].lower()
    if (socket_path or is_engines) and not certificate:
        insecure = insecure or "true"
    secure = url.scheme == "https" if has_scheme else insecure != "true"
    if signal.upper() not in variable:
        url = url._replace(path=f"{url.path.rstrip('/')}/v1/{signal}")
    headers = _headers(signal)
    if url.username and "authorization" not in headers:
        headers["authorization"] = basic_credentials(url.username, url.password)
    return Endpoint(
        signal=signal,
        variable=variable,
        protocol=protocol,
        secure=secure,
        host=host,
        port=port or (443 if secure or is_target else 80),
        path=request_path(url) if protocol == HTTP else "",
        headers=headers,
        compression=_choice(signal, "COMPRESSION", "none", "none", "gzip", "deflate"),
        timeout=timeout_seconds(_variable(signal, "TIMEOUT")[0]),
        certificate=certificate,
        client_certificate=_file(signal, "CLIENT_CERTIFICATE"),
        client_key=_file(signal, "CLIENT_KEY"),
        socket_path=socket_path,
    )


def usable_endpoints(*, in_engine: bool = False) -> dict[str, Endpoint]:
    """For a job, which must go on: a bad address gets one line, and its signals no endpoint."""
    found = {}
    for signal in SIGNALS:
        try:
            if endpoint := endpoint_for(signal, in_engine=in_engine):
                found[signal] = endpoint
        except BadInputError as error:
            warn_once("endpoint", f"{error}; nothing is sent there.")
    return found


def timeout_seconds(variable: str) -> float:
    """The specification says milliseconds, but Python's own exporters read seconds."""
    number = positive_variable(variable, 10_000)
    return number / 1000 if number >= 100 else number


def host_and_port(url: SplitResult) -> tuple[str, int | None]:
    """Raises `ValueError`."""
    host = (url.hostname or "").encode("idna").decode()
    if not re.fullmatch(r"[\w.:%-]+", host):
        raise ValueError("it has no valid host")
    return host, url.port


def request_path(url: SplitResult) -> str:
    path = url.path or "/"
    return quote(f"{path}?{url.query}" if url.query else path, safe="/?&=%:@+,;~")


def without_secrets(address: str) -> str:
    return re.sub(r"[^/@]*@|\?.*", "", address)


def basic_credentials(user: str, password: str | None) -> str:
    from base64 import b64encode

    return "Basic " + b64encode(unquote(f"{user}:{password or ''}").encode()).decode()


def _read_grpc_target(address: str) -> tuple[str, str | None]:
    """The host and port, and the Unix socket if it names one. Raises `ValueError`."""
    if unix := _UNIX_TARGET.fullmatch(address):
        name = unquote(unix[2])
        return "localhost", f"\0{name}" if unix[1] else os.path.abspath(name)
    if network := _NETWORK_TARGET.fullmatch(address):
        return network[1], None
    raise ValueError("for gRPC, try unix:///path or dns:///host:port")


def _choice(signal: str, setting: str, default: str, *choices: str) -> str:
    name, value = _variable(signal, setting)
    if value and value.lower() not in choices:
        warn_once(name, f"{name} must be {' or '.join(choices)}, not {value!r}; using {default}.")
        return default
    return value.lower() or default


def _file(signal: str, setting: str) -> str | None:
    name, path = _variable(signal, setting)
    if path and not os.path.isfile(path):
        raise BadInputError(f"{name}={path!r} is not a file")
    return os.path.abspath(path) if path else None


def _headers(signal: str) -> dict[str, str]:
    """The SDK's parser is not used because it logs a bad entry, secret and all."""
    variable, text = _variable(signal, "HEADERS")
    headers = {}
    for number, entry in enumerate(filter(str.strip, text.split(",")), 1):
        name, equals, value = (unquote(part).strip() for part in entry.partition("="))
        if equals and _HEADER_NAME.fullmatch(name.lower()) and re.fullmatch(r"[ -~]*", value):
            headers[name.lower()] = value
        else:
            warn_once(variable, f"entry {number} of {variable} is not name=value, and is ignored.")
    return headers
