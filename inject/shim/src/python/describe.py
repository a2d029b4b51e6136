"""Describes an exception for the judge. The shim runs this inside the program under test.

A description is fields that each end in a zero byte, as `Exception::decode` reads them.
"""

import sys

LONGEST_MESSAGE = 4000
MOST_FRAMES = 128
MOST_EXCEPTIONS = 32

# A traceback is shown in many steps, and each of them brings us here.
last_shown: tuple[int, int] | None = None


def message_of(error: BaseException) -> str:
    try:
        return "\n".join([str(error), *getattr(error, "__notes__", [])])[:LONGEST_MESSAGE]
    except Exception:  # noqa: BLE001 - `__str__` is the program's code, and can raise anything.
        return ""


def causes_of(error: BaseException) -> list[BaseException]:
    """The exceptions that a traceback would show with this one."""
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return list(getattr(error, "exceptions", []))
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return [] if cause is None else [cause]


def fields_of(error: BaseException, seen: set[int]) -> list[object]:
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    fields: list[object] = [module + kind.__qualname__, " ".join(base.__name__ for base in kind.__mro__)]

    frames, entry = [], error.__traceback__
    while entry is not None:
        frames.append((entry.tb_frame.f_code.co_filename, entry.tb_frame.f_code.co_name, entry.tb_lineno))
        entry = entry.tb_next
    frames = frames[::-1][:MOST_FRAMES]
    fields += [message_of(error), len(frames), *(field for frame in frames for field in frame)]

    seen.add(id(error))
    causes = []
    for cause in causes_of(error):
        if id(cause) not in seen and len(seen) < MOST_EXCEPTIONS:
            causes.append(fields_of(cause, seen))
    return [*fields, len(causes), *(field for cause in causes for field in cause)]


def describe(error: BaseException, origin: str = "process") -> bytes:
    fields = [origin, *fields_of(error, set())]
    return "".join(str(field).replace("\0", "") + "\0" for field in fields).encode(errors="replace")


def ending_the_process(event: tuple[object, object, BaseException, object]) -> bytes:
    return describe(event[2])


def find_shown() -> tuple[str, BaseException | None]:
    """The exception that the standard library or a test runner is showing, and what it has ended."""
    frame, callee = sys._getframe(), ""
    while frame.f_back is not None:
        callee, frame = frame.f_code.co_name, frame.f_back
        match frame.f_globals.get("__name__"), frame.f_code.co_name:
            case "threading", "invoke_excepthook":
                return "thread", sys.exc_info()[1]
            case "multiprocessing.process", "_bootstrap" if callee == "print_exc":
                return "process", sys.exc_info()[1]
            case "unittest.result", "addError" | "addFailure" | "addSubTest":
                return "test", frame.f_locals["err"][1]
            case "_pytest.nodes", "_repr_failure_py":
                return "test", frame.f_locals["excinfo"].value
    return "", None


def being_shown() -> bytes | None:
    global last_shown
    origin, error = find_shown()
    if error is None or last_shown == (identity := (id(error), hash((type(error), message_of(error))))):
        return None
    last_shown = identity
    return describe(error, origin)
