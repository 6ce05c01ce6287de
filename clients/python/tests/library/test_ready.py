import asyncio
import os
import socket

import pytest
from trees import PIPE, python

import nostray

# It listens after its first line of input, and its health check fails once.
SERVER = """
import http.server, itertools, os, threading
threading.Timer(60, os._exit, [1]).start()
asked = itertools.count()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status = 404 if self.path != "/health" else 200 if next(asked) else 503
        print(status, flush=True)
        self.send_response(status)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(input())), Handler).serve_forever()
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def failure(tree, *arguments, **options):
    with pytest.raises(nostray.NotReadyError) as caught:
        tree.ready(*arguments, **options)
    return caught.value


def test_it_waits_for_the_listener_and_then_for_its_health(port):
    with nostray.Popen(python(SERVER), stdin=PIPE, stdout=PIPE, text=True) as server:
        assert failure(server, port, timeout=0).reason == "timeout"
        print(port, file=server.stdin, flush=True)
        server.ready(port=port, path="/health")
        assert "status 404" in str(failure(server, port, path="/other", timeout=0))
        server.stop()
        assert server.stdout.read().split() == ["503", "200", "404"]


def test_a_stranger_is_named_unless_it_is_a_forwarder():
    with (
        socket.create_server(("127.0.0.1", 0)) as stranger,
        nostray.Popen(python(SERVER), stdin=PIPE) as server,
    ):
        port = stranger.getsockname()[1]
        error = failure(server, port, path="/")
        assert error.reason == "taken"
        assert f"pid {os.getpid()} " in str(error)
        server.ready(port, forwarded=True)


def test_it_ends_with_the_command_and_refuses_bad_input(port):
    with nostray.Popen(python("exit(3)")) as server:
        assert failure(server, port).reason == "ended"
        with pytest.raises(ValueError, match="port"):
            server.ready(0)
        with pytest.raises(ValueError, match="path"):
            server.ready(port, path="/a\r\nb")


def test_asyncio_can_cancel_it_and_wait_again(port):
    async def main():
        async with await nostray.create_subprocess_exec(*python(SERVER), stdin=PIPE) as server:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(server.ready(port), 0.01)
            server.stdin.write(b"%d\n" % port)
            await server.ready(port, path="/health")
            assert [process.ports for process in await server.processes()][-1] == [port]

    asyncio.run(main())
