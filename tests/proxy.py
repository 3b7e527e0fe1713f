"""A TCP proxy on loopback that makes a line rough: it throttles, delays, stalls and cuts."""

import queue
import socket
import threading
import time
from contextlib import suppress

_BUFFER = 16_384  # bytes that the line itself holds in each direction; the rest waits at the sender


class Proxy:
    """`up` is the way to the server and `down` the way back, each in bytes a second. `delay` is one way."""

    def __init__(self, server_port, *, up=None, down=None, delay=0.0):
        self.server_port, self.rates, self.delay = server_port, {"up": up, "down": down}, delay
        self.connections, self.carried = 0, {"up": 0, "down": 0}
        self._flowing = {way: threading.Event() for way in self.rates}
        self.flow()
        self._sockets = []
        self._listener = socket.socket()
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen()
        self.port = self._listener.getsockname()[1]
        _start(self._accept)

    def stall(self, *ways):
        """Nothing moves, and nobody is told."""
        for way in ways or self._flowing:
            self._flowing[way].clear()

    def flow(self):
        for flowing in self._flowing.values():
            flowing.set()

    def cut(self):
        """Ends every connection, and loses what is on the line."""
        ended, self._sockets = self._sockets, []
        for one in ended:
            _hang_up(one)

    def close(self):
        _hang_up(self._listener)
        self.cut()
        self.flow()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.socket()
                server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER)
                if server.connect_ex(("127.0.0.1", self.server_port)):
                    client.close()
                    server.close()
                    continue
                self.connections += 1
                self._sockets += client, server
                for way, source, sink in (("up", client, server), ("down", server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.Queue(256)
                    _start(self._read, way, source, line)
                    _start(self._write, way, line, source, sink)

    def _read(self, way, source, line):
        with suppress(OSError):
            while data := source.recv(max(1, self.rates[way] // 20) if self.rates[way] else 65_536):
                if rate := self.rates[way]:
                    time.sleep(len(data) / rate)
                line.put((time.monotonic() + self.delay, data))
        line.put((0, b""))

    def _write(self, way, line, source, sink):
        while (item := line.get())[1]:
            time.sleep(max(0, item[0] - time.monotonic()))
            self._flowing[way].wait()
            with suppress(OSError):
                sink.sendall(item[1])
                self.carried[way] += len(item[1])
        _hang_up(source)
        _hang_up(sink)


def _start(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


def _hang_up(one):
    with suppress(OSError):
        one.shutdown(socket.SHUT_RDWR)
    one.close()
