"""What the `faults` fixture gives a test."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ._native import request


class FaultNeverFired(AssertionError):
    """A `with` block ended before its fault had any effect, so it has not tested what it was meant to."""


class Faults:
    """Injects faults into this process, each for the length of a `with` block.

    A size is a number of bytes, or a text such as `"4MiB"`. An API is `"host"`, `"cuda"`, `"hip"`,
    `"vulkan"` or `"ggml"`. A block whose fault never fires raises `FaultNeverFired`, unless it has
    `must_fire=False`.
    """

    def __init__(self, on_block: Callable[[], None]) -> None:
        self._on_block = on_block
        self.unfired: list[FaultNeverFired] = []
        """The errors of the blocks whose fault never fired, which fail the test even if it catches them."""

    def refuse(
        self, api: str, at_least: int | str | None = None, *, must_fire: bool = True
    ) -> AbstractContextManager[None]:
        """Fails every allocation of `at_least` this size with out-of-memory. For the host, the default is 64 KiB."""
        smallest = "" if at_least is None else f",min={at_least}"
        return self.inject(f"memory:{api}=out_of_memory{smallest}", must_fire=must_fire)

    def limit(self, api: str, size: int | str, *, must_fire: bool = True) -> AbstractContextManager[None]:
        """Lets the block hold `size` more than was held before it, and refuses what would go beyond that."""

        def begin() -> Callable[[], list[str]]:
            limit = request("begin_limit", f"{api} {size}")
            unfired = f"the limit of {size} on {api} memory refused nothing"
            return lambda: [unfired] if request("end_limit", limit) == "0" else []

        return _Block(self, begin, must_fire)

    def inject(self, rule: str, *, must_fire: bool = True) -> AbstractContextManager[None]:
        """Puts a rule in force, as `faultsweep run --fault` takes it. Several are joined by `;`."""

        def end(indices: list[str]) -> list[str]:
            counts = [request("remove_rule", index).split() for index in indices]
            which = [f"rule {number} of " if len(counts) > 1 else "the rule " for number in range(1, len(counts) + 1)]
            return [
                f"{name}`{rule}` never fired; calls that matched it: {matched}"
                for name, (fired, matched) in zip(which, counts, strict=True)
                if fired == "0"
            ]

        def begin() -> Callable[[], list[str]]:
            indices = request("add_rules", rule).split()
            if not indices:
                raise ValueError("the rule is empty; write it as TARGET=FAULT[,OPTION...]")
            return lambda: end(indices)

        return _Block(self, begin, must_fire)


class _Block:
    """`begin` starts the fault, and gives the function that ends it and says what never fired."""

    def __init__(self, faults: Faults, begin: Callable[[], Callable[[], list[str]]], must_fire: bool) -> None:
        self.faults, self.begin, self.must_fire = faults, begin, must_fire

    def __enter__(self) -> None:
        __tracebackhide__ = True
        self.faults._on_block()
        try:
            self.end = self.begin()
        except ValueError as error:
            raise error.with_traceback(None) from None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        __tracebackhide__ = True
        reasons = self.end()
        if reasons and self.must_fire:
            self.faults.unfired.append(FaultNeverFired("\n".join(reasons)))
            if kind is None:
                raise self.faults.unfired[-1]
