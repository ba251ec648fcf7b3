"""An open profiler toolchain for Huawei Ascend NPUs.

`analyse` stands in for `torch_npu.profiler.profiler.analyse`, and needs neither torch nor CANN::

    from npuprof import analyse

    for result in analyse("./profiles"):
        print(result.path, result.health.status)
"""

from npuprof._analyse import analyse
from npuprof._native import VERSION as _VERSION
from npuprof._native import AnalyseError
from npuprof._result import Finding, Health, Result

__all__ = ["AnalyseError", "Finding", "Health", "Result", "analyse"]
__version__ = _VERSION
