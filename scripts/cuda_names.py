"""Rewrites inject/simulate/names, the lists of the functions that NVIDIA's libraries export.

Usage: cuda_names.py FOLDER...

The folders are searched for NVIDIA's libraries and headers, as pip installs them. Names that are
already listed stay, so that programs built for an older release still load.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

NAMES = Path(__file__).parent.parent / "inject/simulate/names"


def found(pattern: str) -> list[Path]:
    return [path for folder in sys.argv[1:] for path in Path(folder).rglob(pattern)]


def exported(library: str) -> set[str]:
    names: set[str] = set()
    for path in found(f"lib{library}.so.*"):
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
        names.update(re.findall(r" T (\w+)", symbols))
    return names


def driver_names() -> set[str]:
    """Each export as NAME@VERSION, with the version from which cuGetProcAddress gives it."""
    names: set[str] = set()
    for path in found("cudaTypedefs.h") + found("cudaProfilerTypedefs.h"):
        types = re.findall(r"\*PFN_(cu\w+?)_v(\d+)(_pt[sd][sz])?\)", path.read_text())
        for name, version, stream in types:
            plain = sorted({int(v) for n, v, s in types if n == name and not s})
            earlier = [own for own in plain if own <= int(version)]
            # CUDA 3.2 widened the sizes and addresses. Nothing calls the forms from before that.
            if not earlier or (3020 in plain and earlier[-1] < 3020):
                continue
            suffix = f"_v{len(earlier)}" if len(earlier) > 1 else ""
            names.add(name + suffix + (stream or f"@{earlier[-1]}"))
    return names


def nvml_names() -> set[str]:
    headers = "".join(path.read_text() for path in found("nvml.h"))
    return set(re.findall(r"DECLDIR (nvml\w+)\s*\(", headers))


def main() -> None:
    lists = {name: exported(name) for name in ("cudart", "cublas", "cublasLt", "cudnn")}
    for library, names in (lists | {"cuda": driver_names(), "nvml": nvml_names()}).items():
        path = NAMES / f"{library}.txt"
        names.update(path.read_text().split() if path.exists() else [])
        path.write_text(textwrap.fill(" ".join(sorted(names)), 160) + "\n")


if __name__ == "__main__":
    main()
