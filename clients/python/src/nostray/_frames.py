"""Finds the line of the user's own code in the current stack."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import PurePath
from types import FrameType

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, os.path.dirname(__file__) + os.sep)


def users_line() -> tuple[str, int] | None:
    """The file and line of the innermost frame that is not a library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        # Beyond pytest's own frames there is only the script that started pytest.
        if frame.f_globals.get("__package__") in ("_pytest", "pluggy"):
            return None
        if frame.f_lineno and _is_users(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


@functools.cache
def _is_users(file: str) -> bool:
    # Code from a string or a frozen module has a name like `<string>`. JSON cannot carry a name
    # that is not Unicode, and such a name is not printable.
    path = PurePath(file)
    is_file = path.is_absolute() and file.isprintable()
    return is_file and not file.startswith(_LIBRARIES) and _PACKAGE_FOLDERS.isdisjoint(path.parts)
