"""Chooses the proxy for the API server by Go's rules, which kubectl follows.

Python's own rules know no CIDR ranges, and those are how clusters exempt their Service addresses.
"""

import contextlib
import ipaddress
import urllib.parse
from collections.abc import Mapping


def from_environment(server: str, environment: Mapping[str, str]) -> str:
    """Return the URL of the proxy to use for a server's URL, or "" to connect directly."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    url = urllib.parse.urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy, address = variable(f"{url.scheme}_proxy"), _address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return ""
    if any(_exempts(entry.strip().lower(), host, port) for entry in variable("no_proxy").split(",")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY covers a host: `*`, a range, an address or a domain, with any port."""
    address = _address(host)
    with contextlib.suppress(ValueError):
        network = ipaddress.ip_network(entry, strict=False)
        return address is not None and address in network
    name, colon, only_port = entry.rpartition(":")
    if not colon:
        name, only_port = entry, ""
    if not name or only_port not in ("", str(port)):
        return False
    if address is not None:
        return entry == "*" or _address(name.strip("[]")) == address
    # "example.com" covers that host and those under it. ".example.com" covers only those under it.
    name = name[1:] if name.startswith("*.") else name
    return entry == "*" or host == name or host.endswith(name if name.startswith(".") else f".{name}")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
