import multiprocessing

import pytest
import strays


@pytest.fixture(params=multiprocessing.get_all_start_methods())
def context(request):
    return multiprocessing.get_context(request.param)


def start_worker(context):
    ready, announce = context.Pipe(duplex=False)
    with ready, announce:
        worker = context.Process(target=strays.idle, args=[announce], daemon=True)
        worker.start()
        strays.record(f"worker-{context.get_start_method()}", ready.recv())
    return worker


def test_starts_the_janitors(context):
    with context.Pool(1) as pool:
        assert pool.apply(abs, [-1]) == 1


def test_leak(context):
    start_worker(context)


def test_janitors_still_serve(context):
    assert not strays.running()
    worker = start_worker(context)
    worker.kill()
    worker.join()
