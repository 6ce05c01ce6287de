"""Runs inside a guard, with the plugin off: this process is the worker."""

import contextlib
import multiprocessing
import os
import sys

import pytest
import strays
from raw_client import Client, line

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs the inherited tag")


@pytest.fixture
def connect():
    clients = []
    yield lambda: clients.append(Client()) or clients[-1]
    for client in clients:
        client.close()
    assert not strays.running()


@pytest.fixture
def client(connect):
    return connect()


def labelled(name):
    return {**os.environ, "NOSTRAY_TEST": name}


def test_the_answer_to_end(client):
    clean = client.ask("end", scope=client.begin("clean", unknown_key=1))
    assert (clean["failed"], clean["report"], clean["processes"]) == (False, "", [])

    scope = client.begin("leaky")
    pid = strays.start("leak").pid
    answer = client.ask("end", scope=scope)
    assert not strays.running()
    assert (answer["failed"], answer["tree"]) == (True, "observed")
    assert [(p["pid"], p["test"], p["verdict"]) for p in answer["processes"]] == [
        (pid, "leaky", "leak")
    ]
    assert str(pid) in answer["report"]
    assert "error" in client.ask("end", scope=scope)


def test_nesting(client):
    outer = client.begin("outer", kind="fixture")
    strays.start("before")
    inner = client.begin("inner", parent=outer)
    strays.start("inside")
    assert client.end(inner) == {"inside"}
    assert set(strays.running()) == {"before"}
    strays.start("after")
    assert client.end(outer) == {"before", "after"}


def test_ending_a_parent_leaves_its_child(client):
    outer = client.begin("outer")
    inner = client.begin("inner", parent=outer)
    strays.start("inside")
    assert client.end(outer) == set()
    assert client.end(inner) == {"inside"}


def test_pause_and_resume(client):
    scope = client.begin("fixture", kind="fixture")
    strays.start("set-up")
    assert client.ask("pause", scope=scope) == {}
    nobodys = strays.start("nobodys")
    assert client.ask("resume", scope=scope) == {}
    strays.start("teardown")
    assert client.end(scope) == {"set-up", "teardown"}
    assert nobodys.poll() is None
    strays.stop(nobodys)


@pytest.mark.parametrize("concurrent", [True, False])
def test_scopes_side_by_side_go_by_label(client, concurrent):
    left = client.begin("left", concurrent=concurrent)
    right = client.begin("right", concurrent=concurrent)
    strays.start("lefts", "detach", env=labelled("left")).wait()
    strays.start("rights", env=labelled("right"))
    unlabelled = strays.start("unlabelled")
    assert client.end(right) == {"rights"}
    assert client.end(left) == {"lefts"}
    strays.stop(unlabelled)


@linux_only
def test_a_daemon_with_no_environment(client):
    scope = client.begin("daemon")
    strays.start_daemon("daemon")
    assert client.end(scope) == {"daemon"}


def test_a_child_changes_scope_with_its_descendants(client):
    wider = client.begin("wider", kind="fixture")
    client.ask("pause", scope=wider)
    test = client.begin("test")
    parent, other = strays.start("grandchild", "parent"), strays.start("other")
    strays.record("child", parent.pid)
    children = client.ask("end", scope=test, ask_first=True)["children"]
    assert set(children) == {parent.pid, other.pid}
    assert client.ask("claim", scope=wider, pid=parent.pid) == {}
    assert client.end(test) == {"other"}
    assert client.end(wider) == {"child", "grandchild"}


def test_a_scope_can_end_on_another_connection(connect):
    scope = connect().begin("roaming")
    strays.start("roaming")
    assert connect().end(scope) == {"roaming"}


def work(name, orders):
    client = Client()
    scope = client.begin("the same name in each")
    strays.start(name)
    orders.send(scope)
    if orders.poll(strays.LIFETIME):
        orders.send(client.end(scope))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_several_workers(client):
    context = multiprocessing.get_context("fork")
    workers = {}
    for name in ["a", "b", "c"]:
        ours, theirs = context.Pipe()
        process = context.Process(target=work, args=[name, theirs], daemon=True)
        process.start()
        theirs.close()
        assert "error" in client.ask("end", scope=ours.recv()), "ended another worker's scope"
        workers[name] = (process, ours)
    while workers:
        name, (process, orders) = workers.popitem()
        orders.send("end")
        assert orders.recv() == {name}
        assert set(strays.running()) == set(workers)
        process.join()
        orders.close()


def test_answers_keep_their_order_behind_a_slow_one(client):
    scope = client.begin("slow")
    strays.start("slow")
    client.send(line("end", scope=scope) + line("begin", name="next"))
    assert client.receive()["failed"]
    assert client.end(client.receive()["scope"]) == set()


MALFORMED = [
    b"not json",
    b"\xff\xfe",
    b"[]",
    b"[" * 10_000,
    b'{"op":"begin","name":"no version"}',
    b'{"v":2,"op":"begin","name":"a later version"}',
    b'{"v":1,"op":"dance"}',
    b'{"v":1,"op":"begin"}',
    b'{"v":1,"op":"begin","name":7}',
    b'{"v":1,"op":"begin","name":"orphan","parent":123456789}',
    b'{"v":1,"op":"end","scope":123456789}',
    b'{"v":1,"op":"pause","scope":-1}',
]


@pytest.mark.parametrize("data", MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_request_gets_an_error(client, data):
    client.send(data + b"\n")
    assert client.receive()["error"]
    assert client.end(client.begin("still served")) == set()


@pytest.mark.parametrize("ending", [b'"}\n', b""], ids=["whole", "endless"])
def test_an_oversized_request_closes_the_connection(connect, ending):
    client = connect()
    client.send(b'{"v":1,"op":"begin","name":"' + b"x" * 70_000 + ending)
    assert client.receive()["error"]
    assert client.receive() is None
    other = connect()
    assert other.end(other.begin("still served")) == set()


def test_a_stalled_client_delays_nobody(connect):
    request = line("begin", name="stalled")
    connect()  # says nothing at all
    stalled, other = connect(), connect()
    stalled.send(request[:10])
    scope = other.begin("meanwhile")
    strays.start("meanwhile")
    assert other.end(scope) == {"meanwhile"}
    stalled.send(request[10:])
    assert stalled.end(stalled.receive()["scope"]) == set()


def test_a_client_that_never_reads_delays_nobody(connect):
    deaf, other = connect(), connect()
    deaf.socket.setblocking(False)
    # Each of these short lines earns a longer error, so the answers fill the socket first.
    for _ in range(20):
        with contextlib.suppress(BlockingIOError):
            deaf.socket.send(b"?\n" * 50_000)
        assert other.end(other.begin("still served")) == set()
    scope = other.begin("meanwhile")
    strays.start("meanwhile")
    assert other.end(scope) == {"meanwhile"}


def test_a_client_that_hangs_up_during_end(connect):
    hasty, other = connect(), connect()
    scope = hasty.begin("hasty")
    process = strays.start("hasty")
    hasty.send(line("end", scope=scope))
    hasty.close()
    process.wait(strays.LIFETIME / 2)
    assert other.end(other.begin("still served")) == set()


def test_the_limit_on_open_scopes(client):
    scopes = []
    while "error" not in (answer := client.ask("begin", name="many", concurrent=True)):
        scopes.append(answer["scope"])
        assert len(scopes) <= 4096
    assert len(scopes) == 4096
    for scope in reversed(scopes):
        assert not client.ask("end", scope=scope)["failed"]
