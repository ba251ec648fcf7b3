"""An open profiler toolchain for Huawei Ascend NPUs.

`analyse` stands in for `torch_npu.profiler.profiler.analyse`, and needs neither torch nor CANN::

    from npuprof import analyse

    for result in analyse("./profiles"):
        print(result.path, result.health.status)
"""

from npuprof import ray as ray
from npuprof._analyse import analyse
from npuprof._answers import Advice, Answer, Diff, Memory, Top, WhatIf
from npuprof._handler import trace_handler
from npuprof._job import Job, diff
from npuprof._job import open as open
from npuprof._native import VERSION as _VERSION
from npuprof._native import AnalyseError
from npuprof._result import Finding, Health, Result
from npuprof._table import Table

# `open` and `ray` are left out, so that a star import hides neither the built-in nor Ray.
__all__ = [
    "Advice",
    "AnalyseError",
    "Answer",
    "Diff",
    "Finding",
    "Health",
    "Job",
    "Memory",
    "Result",
    "Table",
    "Top",
    "WhatIf",
    "analyse",
    "diff",
    "trace_handler",
]
__version__ = _VERSION
