"""Finds the `faultsweep` command, and makes requests of the library that it carries."""

import functools
import os
from collections.abc import Callable
from typing import cast

# The plug-in loads this file in every run of pytest, so what only its functions need is imported in them.

_REQUEST = "faultsweep_shim_python_request"


@functools.cache
def command() -> str:
    """The path of the command that was installed with this module, or else of the one on PATH."""
    import importlib.metadata
    import shutil

    package = next(iter(importlib.metadata.distributions(name="faultsweep")), None)
    files = (package.files if package else None) or []
    installed = [os.path.normpath(file.locate()) for file in files if file.name == "faultsweep"]
    # `pip install --target` moves the command, and does not record where.
    beside = os.path.join(os.path.dirname(os.path.dirname(__file__)), "bin", "faultsweep")
    found = next(filter(os.path.isfile, [*installed, beside]), None) or shutil.which("faultsweep")
    if found is None:
        raise FileNotFoundError("the faultsweep command is not beside this module or on PATH; reinstall the package")
    return found


@functools.cache
def _entry_point() -> Callable[[bytes, object], bytes]:
    import ctypes
    import subprocess

    # Under the command, the library is loaded already.
    library = ctypes.PyDLL(None)
    if not hasattr(library, _REQUEST):
        path = subprocess.run([command(), "shim-path"], stdout=subprocess.PIPE, check=True).stdout
        library = ctypes.PyDLL(os.fsdecode(path.rstrip(b"\n")))
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object)
    return cast("Callable[[bytes, object], bytes]", signature((_REQUEST, library)))


def request(name: str, argument: str | bytes | BaseException = "") -> str:
    """Gives the library's answer, or raises `ValueError` with its reason for having none."""
    given = argument.encode(errors="replace") if isinstance(argument, str) else argument
    answer = _entry_point()(name.encode(), given).decode()
    if answer.startswith("-"):
        raise ValueError(answer[1:])
    return answer[1:]
