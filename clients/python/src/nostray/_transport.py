"""The library's layer for each system: the channel to a guard, and how a command is spelled."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any, Protocol, Union

Word = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Command = Union[Word, Sequence[Word]]

_READ_SIZE = 1 << 16


class Channel(Protocol):
    """The host's end of one control connection."""

    address: str

    def accept(self) -> None:
        """Waits until the guard has connected."""

    def interrupt_accept(self) -> None:
        """Makes `accept` return, with a connection that has already ended."""

    def receive(self) -> bytes:
        """The next bytes, or none at the end of the connection."""

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def words_of(command: Command) -> list[str]:
    words = [command] if isinstance(command, (str, bytes, os.PathLike)) else list(command)
    if not words:
        raise ValueError("the command is empty")
    return [os.fsdecode(word) for word in words]


def _unique_name() -> str:
    return f"nostray-{os.urandom(16).hex()}"


if sys.platform == "win32":
    import _winapi
    import subprocess

    HANG_UP: int | None = None
    TERMINATE: int | None = None
    TIMEOUT_OUTPUT_IS_BYTES = False
    _PIPE_REJECT_REMOTE_CLIENTS = 0x8

    class _NamedPipe:
        """By default, only its creator and administrators may write to a named pipe."""

        def __init__(self) -> None:
            self.address = rf"\\.\pipe\{_unique_name()}"
            # Without overlapped I/O, a write would wait for the read that is always pending.
            access = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
            access |= _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
            self._handle = _winapi.CreateNamedPipe(
                self.address, access, _PIPE_REJECT_REMOTE_CLIENTS, 1, _READ_SIZE, _READ_SIZE, 0, 0
            )

        def accept(self) -> None:
            # This fails if the guard has already come and gone. What it wrote can still be read.
            with contextlib.suppress(OSError):
                _winapi.ConnectNamedPipe(self._handle, overlapped=True).GetOverlappedResult(True)

        def interrupt_accept(self) -> None:
            with contextlib.suppress(OSError):
                os.close(os.open(self.address, os.O_RDWR))

        def receive(self) -> bytes:
            reading, _ = _winapi.ReadFile(self._handle, _READ_SIZE, overlapped=True)
            reading.GetOverlappedResult(True)
            return reading.getbuffer() or b""

        def send(self, data: bytes) -> None:
            writing, _ = _winapi.WriteFile(self._handle, data, overlapped=True)
            writing.GetOverlappedResult(True)

        def close(self) -> None:
            _winapi.CloseHandle(self._handle)

    def listen() -> Channel:
        return _NamedPipe()

    def channel_for_child(keywords: dict[str, Any], after_spawn: contextlib.ExitStack) -> Channel:
        return listen()

    def spell(command: Command, shell: bool, executable: Word | None) -> list[str]:
        """The words of the command that `subprocess` would run."""
        words = words_of(command)
        is_line = isinstance(command, (str, bytes))
        if shell:
            line = words[0] if is_line else subprocess.list2cmdline(words)
            default = os.path.join(os.environ.get("SYSTEMROOT", ""), "System32", "cmd.exe")
            program = os.fsdecode(executable or os.environ.get("COMSPEC") or default)
            return [program, "/c", f'"{line}"']
        words = _split(words[0]) if is_line else words
        return [os.fsdecode(executable or words[0]), *words[1:]]

    def _split(line: str) -> list[str]:
        import ctypes

        split = ctypes.WinDLL("shell32").CommandLineToArgvW
        split.restype = ctypes.POINTER(ctypes.c_wchar_p)
        count = ctypes.c_int()
        # Given an empty line, the function would return the path of this program.
        words = split(line.strip() or '""', ctypes.byref(count))
        try:
            return list(words[: count.value])
        finally:
            ctypes.WinDLL("kernel32").LocalFree(words)

    def start_error(number: int, program: str) -> OSError:
        import ctypes

        return OSError(0, ctypes.FormatError(number), program, number)

else:
    import fcntl
    import signal
    import socket
    import struct
    import tempfile

    HANG_UP: int | None = signal.SIGHUP
    TERMINATE: int | None = signal.SIGTERM
    TIMEOUT_OUTPUT_IS_BYTES = True

    class _Socket(socket.socket):
        def __init__(self, descriptor: int | None = None) -> None:
            super().__init__(socket.AF_UNIX, socket.SOCK_STREAM, fileno=descriptor)
            self.settimeout(None)  # whatever socket.setdefaulttimeout() said

        def __del__(self) -> None:
            # A fork of the host has a copy that it cannot know of, and is not to be warned of it.
            self.close()

    class _Connected:
        def __init__(self, stream: _Socket, address: str) -> None:
            self._stream = stream
            self.address = address

        def accept(self) -> None:
            pass

        def interrupt_accept(self) -> None:
            pass

        def receive(self) -> bytes:
            return self._stream.recv(_READ_SIZE)

        def send(self, data: bytes) -> None:
            # The flag protects a host that has restored the default action of SIGPIPE.
            self._stream.sendall(data, getattr(socket, "MSG_NOSIGNAL", 0))

        def close(self) -> None:
            # Unlike a close, a shutdown ends the connection while a fork still has a copy of it.
            with contextlib.suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)
            self._stream.close()

    class _Listener(_Connected):
        """Linux has sockets without a file. Elsewhere the file is in a private folder."""

        def __init__(self) -> None:
            super().__init__(_Socket(), f"@{_unique_name()}")
            self._folder: str | None = None
            self._name = "\0" + self.address[1:]
            if sys.platform != "linux":
                # TMPDIR may be longer than the hundred bytes that a socket's path can have.
                self._folder = tempfile.mkdtemp(prefix="nostray-", dir="/tmp")
                self.address = self._name = os.path.join(self._folder, "control")
            self._stream.bind(self._name)
            self._stream.listen()

        def accept(self) -> None:
            with self._stream as listener:
                while True:
                    peer = _Socket(listener.accept()[0].detach())
                    if self._is_same_user(peer):
                        break
                    peer.close()
                self._stream = peer
            self._remove_file()

        def _is_same_user(self, peer: socket.socket) -> bool:
            if sys.platform == "linux":
                credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                _pid, user, _group = struct.unpack("iII", credentials)
                return user in (0, os.geteuid())
            else:
                return True  # nobody else can enter the folder

        def interrupt_accept(self) -> None:
            with contextlib.suppress(OSError), _Socket() as stream:
                stream.setblocking(False)
                stream.connect(self._name)

        def close(self) -> None:
            super().close()
            self._remove_file()

        def _remove_file(self) -> None:
            if self._folder:
                with contextlib.suppress(OSError):
                    os.unlink(self._name)
                    os.rmdir(self._folder)

    def listen() -> Channel:
        return _Listener()

    def channel_for_child(keywords: dict[str, Any], after_spawn: contextlib.ExitStack) -> Channel:
        """A channel to a guard that is started with `keywords`, which this function amends."""
        passed = keywords.get("pass_fds", ())
        if not passed and not keywords.get("close_fds", True):
            # To pass one descriptor, `subprocess` would close all the others.
            return listen()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            # In a host without standard streams, the pair may have taken their numbers.
            inherited = fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, 3)
            after_spawn.callback(os.close, inherited)
            keywords["pass_fds"] = (*passed, inherited)
            return _Connected(_Socket(ours.detach()), f"fd:{inherited}")

    def spell(command: Command, shell: bool, executable: Word | None) -> list[str]:
        """The words of the command that `subprocess` would run."""
        words = ["/bin/sh", "-c", *words_of(command)] if shell else words_of(command)
        return [os.fsdecode(executable or words[0]), *words[1:]]

    def start_error(number: int, program: str) -> OSError:
        return OSError(number, os.strerror(number), program)
