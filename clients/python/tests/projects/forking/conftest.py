"""Runs each test in a fork and announces its reports in the parent, as pytest-forked does."""

import multiprocessing

import pytest
from _pytest.runner import runtestprotocol


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    hook = item.config.hook

    def run():
        reports = runtestprotocol(item, log=False)
        theirs.send(
            [
                hook.pytest_report_to_serializable(config=item.config, report=each)
                for each in reports
            ]
        )

    ours, theirs = multiprocessing.Pipe()
    with ours:
        child = multiprocessing.get_context("fork").Process(target=run)
        with theirs:
            child.start()
        for data in ours.recv():
            report = hook.pytest_report_from_serializable(config=item.config, data=data)
            hook.pytest_runtest_logreport(report=report)
        child.join()
    return True
