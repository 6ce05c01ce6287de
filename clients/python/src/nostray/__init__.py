"""Run a command as `subprocess` does, and own every process that it starts.

This package also holds the pytest plugin, whose interface is an option and two markers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._asyncio import AsyncProcess as AsyncProcess
    from ._asyncio import create_subprocess_exec as create_subprocess_exec
    from ._asyncio import create_subprocess_shell as create_subprocess_shell
    from ._outcome import GuardError as GuardError
    from ._outcome import LimitExceeded as LimitExceeded
    from ._outcome import NotReadyError as NotReadyError
    from ._outcome import Outcome as Outcome
    from ._outcome import ProcessInfo as ProcessInfo
    from ._outcome import UnconfirmedError as UnconfirmedError
    from ._popen import Popen as Popen
    from ._run import CompletedProcess as CompletedProcess
    from ._run import run as run
    from ._tree import Tree as Tree
    from ._tree import wrap as wrap
else:
    # pytest imports this package on every run, so a module is loaded only when it is first used.
    _MODULES = {
        "AsyncProcess": "._asyncio",
        "create_subprocess_exec": "._asyncio",
        "create_subprocess_shell": "._asyncio",
        "GuardError": "._outcome",
        "NotReadyError": "._outcome",
        "Outcome": "._outcome",
        "ProcessInfo": "._outcome",
        "LimitExceeded": "._outcome",
        "UnconfirmedError": "._outcome",
        "Popen": "._popen",
        "CompletedProcess": "._run",
        "run": "._run",
        "Tree": "._tree",
        "wrap": "._tree",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
