"""The JAX programs that Troupe must run correctly and quickly."""

from . import dispatch, fusion, linalg, loops, models, more_loops, more_models
from .core import Workload, collect

WORKLOADS: dict[str, Workload] = collect(loops, more_loops, linalg, fusion, models, more_models, dispatch)

__all__ = ["WORKLOADS", "Workload"]
