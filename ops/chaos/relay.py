"""A loopback TCP relay between consumers and a server, which can cut or delay what passes."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from streamer.local.folder import LOOPBACK, free_port


class Link:
    """One connection through a relay."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client, self.server = client, server
        # For the watcher: whether a transaction that writes counts is open.
        self.writing = False

    def drop_client(self) -> None:
        with suppress(OSError):
            self.client.shutdown(socket.SHUT_RDWR)

    def cut(self) -> None:
        self.drop_client()
        with suppress(OSError):
            self.server.shutdown(socket.SHUT_RDWR)


class Relay:
    """`watch` sees what a client sends before the server does, and holds it up while it runs."""

    def __init__(self, target_port: int, watch: Callable[[Link, bytes], None] | None = None):
        self.port = free_port()
        self._listener = socket.create_server((LOOPBACK, self.port))
        self._target_port, self._watch = target_port, watch
        self._links: set[Link] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        for link in list(self._links):
            link.cut()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with (
            suppress(OSError),
            client,
            socket.create_connection((LOOPBACK, self._target_port)) as server,
        ):
            link = Link(client, server)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._links.add(link)
            replies = threading.Thread(target=self._pass_replies, args=(link,), daemon=True)
            replies.start()
            self._pass_requests(link)
            replies.join()
            self._links.remove(link)

    def _pass_requests(self, link: Link) -> None:
        with suppress(OSError):
            while data := link.client.recv(1 << 18):
                if self._watch:
                    self._watch(link, data)
                link.server.sendall(data)
        # Only our half is closed, so that the server still acts on all that it was sent.
        with suppress(OSError):
            link.server.shutdown(socket.SHUT_WR)

    def _pass_replies(self, link: Link) -> None:
        with suppress(OSError):
            while data := link.server.recv(1 << 18):
                link.client.sendall(data)
        link.drop_client()
