"""`python -m faultsweep` runs the command, for when its folder is not on PATH."""

import os
import sys

from ._native import command

os.execv(command(), ["faultsweep", *sys.argv[1:]])
