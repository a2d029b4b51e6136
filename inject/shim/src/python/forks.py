"""Prepares an interpreter from which each run is forked. The shim runs this inside the program under test."""

import atexit
import gc
import os
import sys
import time

modules_before: set[str] = set()
files_before: set[str] = set()
# The modules that every run shares. They are kept here, so that a run need not take them apart.
shared: dict[str, object] = {}


def thread_names() -> list[str]:
    names = []
    for thread in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{thread}/comm", errors="replace") as name:
                names += [name.read().strip()] if int(thread) != os.getpid() else []
        except OSError:
            pass  # It has ended.
    return names


def open_files() -> set[str]:
    """The files, pipes and sockets that this process has open. Devices keep no position, and are left out."""
    links = [f"/proc/self/fd/{descriptor}" for descriptor in os.listdir("/proc/self/fd")]
    targets = {os.readlink(link) for link in links if os.path.lexists(link)}
    return {target for target in targets if not target.startswith("/dev/")}


def threads_lost_by_a_fork() -> list[str]:
    """A pool that stops before a fork, or starts again after one, is not lost."""
    child = os.fork()
    if child == 0:
        os._exit(min(len(thread_names()), 255))
    in_child = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    deadline = time.monotonic() + 1
    while len(thread_names()) > in_child and time.monotonic() < deadline:
        time.sleep(0.01)
    return thread_names()[in_child:]


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def before_imports() -> None:
    # Being the first, this runs after every other exit function.
    atexit.register(sys.audit, "faultsweep.exit")
    modules_before.update(sys.modules)
    files_before.update(open_files())


def import_all(modules: bytes) -> bytes:
    """Says which import failed, or nothing if none did."""
    for module in os.fsdecode(modules).split(","):
        try:
            __import__(module)
        except BaseException as error:  # noqa: BLE001 - An import can raise anything, even SystemExit.
            return f"importing {module} raised {type(error).__name__}: {error}".encode(errors="replace")
    return b""


def obstacle() -> str:
    sys.stdout.flush()
    sys.stderr.flush()
    if opened := open_files() - files_before:
        return f"the imports keep {min(opened)} open, which all runs would share"
    if has_children():
        return "the imports have started another process, which all runs would share"
    if threads := threads_lost_by_a_fork():
        return f"the imports have started a thread ({threads[0]}), which a fork would lose"
    return ""


def after_imports() -> bytes:
    """Says why a fork would be unsafe, or nothing if it is safe."""
    why = obstacle()
    shared.update((name, module) for name, module in sys.modules.items() if name not in modules_before)
    # A collection would write to every object, and so copy all of their pages in each run.
    gc.freeze()
    return why.encode(errors="replace")


def begin_run(request: bytes) -> bytes:
    """Gives a new fork its own variables and arguments, which an empty field separates."""
    variables, _, command = os.fsdecode(request).partition("\0\0")
    for variable in variables.split("\0"):
        name, _, value = variable.partition("=")
        os.environ[name] = value
    sys.orig_argv[1:] = command.split("\0")[1:]
    sys.argv[1:] = sys.orig_argv[len(sys.orig_argv) - len(sys.argv) + 1 :]
    return b""


def keep_shared_modules() -> None:
    """The interpreter is about to take apart each module that it still lists."""
    for name in shared:
        sys.modules.pop(name, None)
