"""Where a monitor listens, and whom it lets in."""

import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from inbore.errors import InputError


@dataclass(frozen=True)
class Peer:
    network: IPv4Network | IPv6Network
    title: str
    """The calling AE title that it must give over DICOM. Empty for any."""

    @classmethod
    def of(cls, text: str) -> Peer:
        title, _, address = text.rpartition("@")
        try:
            return cls(ip_network(address, strict=False), title.strip())
        except ValueError:
            raise InputError(
                f"--allow takes an IP address or a network, such as 10.1.2.3, 10.1.2.0/24 or "
                f"SCANNER@10.1.2.3, not {text!r}."
            ) from None


class Access:
    def __init__(self, host: str, allowed: Sequence[str], has_ports: bool) -> None:
        """`has_ports` if any is to be opened besides the page's."""
        self.host, self._peers = host, [Peer.of(text) for text in allowed]
        try:
            self.address = ip_address("127.0.0.1" if host == "localhost" else host)
        except ValueError:
            raise InputError(
                f"--host takes one of this computer's IP addresses, or 0.0.0.0 for all, not "
                f"{host!r}."
            ) from None
        if has_ports and not (self.address.is_loopback or self._peers):
            raise InputError(
                f"With --host {host}, other computers can reach the monitor. Name each sender and "
                "OpenIGTLink viewer with --allow ADDRESS."
            )
        self.token = "" if self.address.is_loopback else secrets.token_urlsafe(24)

    def admits(self, address: str, title: str | None = None) -> bool:
        """With no `title`, by the address alone."""
        peer = ip_address(address)
        peer = (peer.ipv4_mapped or peer) if isinstance(peer, IPv6Address) else peer
        return not self._peers or any(
            peer in each.network and (title is None or each.title in ("", title))
            for each in self._peers
        )

    def is_own_name(self, name: str) -> bool:
        """Whether a browser may call the page so. Another name may be a hostile site's."""
        try:
            return ip_address(name).is_loopback or bool(self.token)
        except ValueError:
            own = socket.gethostname().lower() if self.token else "localhost"
            return name in ("localhost", own)

    def where(self, port: int) -> str:
        host = socket.gethostname() if self.address.is_unspecified else str(self.address)
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def listen(self, port: int, option: str) -> socket.socket:
        family = socket.AF_INET6 if self.address.version == 6 else socket.AF_INET
        with self.binding(port, option):
            return socket.create_server((str(self.address), port), family=family)

    @contextmanager
    def binding(self, port: int, option: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = str(error.strerror or error).partition(" (while")[0]
            raise InputError(
                f"Cannot listen on port {port} of {self.address}: {cause}. Stop the program that "
                f"has it, or give another {option} or --host."
            ) from None
