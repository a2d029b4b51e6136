"""Classifies failures, and injects faults in tests. The `faultsweep` command comes with it."""

from ._classify import Cause, Classification, Status, classify
from ._faults import FaultNeverFired, Faults

__all__ = ["Cause", "Classification", "FaultNeverFired", "Faults", "Status", "classify"]
