"""A TCP port that serves each admitted peer on a thread of its own."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread

from inbore.live import limits
from inbore.live.access import Access
from inbore.live.board import Board

_POLL = 0.02
"""s."""


def admits(access: Access, board: Board, address: str, title: str | None = None) -> bool:
    if not (is_admitted := access.admits(address, title)):
        who = address if title is None else f"{title}@{address}"
        board.notice(f"Refused {who}, which --allow does not name.")
    return is_admitted


def hang_up(connection: socket.socket) -> None:
    """It wakes any thread that waits on the connection."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def listening(
    access: Access, board: Board, port: int, option: str, serve: Callable[[socket.socket], None]
) -> Iterator[int]:
    """Gives the port's number, which is a free one for 0."""
    stopping = Event()
    peers: dict[socket.socket, Thread] = {}

    def attend(connection: socket.socket) -> None:
        with connection, suppress(OSError), ExitStack() as ending:
            ending.callback(peers.pop, connection)
            connection.settimeout(limits.SILENCE)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            serve(connection)

    def accept() -> None:
        while not stopping.is_set():
            try:
                connection, (address, *_) = server.accept()
            except OSError:
                continue
            if len(peers) >= limits.CONNECTIONS:
                board.notice(f"Refused a connection: {option} already has {limits.CONNECTIONS}.")
            elif admits(access, board, address):
                peers[connection] = thread = Thread(target=attend, args=[connection], daemon=True)
                thread.start()
                continue
            connection.close()

    with access.listen(port, option) as server:
        server.settimeout(_POLL)
        acceptor = Thread(target=accept, name=f"inbore {option}", daemon=True)
        acceptor.start()
        try:
            yield server.getsockname()[1]
        finally:
            stopping.set()
            acceptor.join()
            for connection, thread in list(peers.items()):
                hang_up(connection)
                thread.join()
