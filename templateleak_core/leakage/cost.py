"""The former home of `high_cost`, kept until its importers name `auditor`."""

from templateleak_core.leakage.auditor import high_cost

__all__ = ["high_cost"]
