"""The scope protocol with no plugin in between."""

import json
import os
import socket

import strays


class Client:
    def __init__(self, address=None):
        address = address or os.environ["NOSTRAY_SOCKET"]
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(strays.LIFETIME / 2)
        self.socket.connect(address.replace("@", "\0", 1) if address[0] == "@" else address)
        self.lines = self.socket.makefile("rb")

    def send(self, data):
        """False if the keeper has hung up."""
        try:
            self.socket.sendall(data)
        except ConnectionError:
            return False
        return True

    def receive(self):
        """None if the keeper has hung up."""
        try:
            return json.loads(self.lines.readline() or "null")
        except ConnectionError:
            return None

    def ask(self, op, **keys):
        self.send(line(op, **keys))
        return self.receive()

    def begin(self, name, **keys):
        return self.ask("begin", name=name, **keys)["scope"]

    def end(self, scope):
        """The names of the strays that the scope is blamed for."""
        names = {pid: name for name, pid, _ in strays.recorded(os.environ["STRAYS"])}
        return {names[process["pid"]] for process in self.ask("end", scope=scope)["processes"]}

    def close(self):
        self.lines.close()
        self.socket.close()


def line(op, **keys):
    return json.dumps({"v": 1, "op": op, **keys}).encode() + b"\n"
