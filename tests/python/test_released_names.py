"""Programs written against release 100a136 keep working."""

import dataclasses
import inspect

import npuprof
import npuprof.mstx
import pytest

# The parameters that may be given by position, in order, and those that are keywords only.
FUNCTIONS = [
    (npuprof.analyse, "profiler_path max_process_number export_type", "output_path memory_limit force"),
    (npuprof.open, "path", "ranks"),
    (npuprof.ray.analyse, "path address", "shared export_type output_path memory_limit force by steps"),
    (npuprof.mstx.mark, "message domain", ""),
    (npuprof.mstx.range, "message domain", ""),
]

CLASSES = [
    (npuprof.Table, "columns __len__ __arrow_c_schema__ __arrow_c_stream__"),
    (npuprof.Job, "ranks kernels api_calls markers collectives steps"),
    (npuprof.Finding, "severity code file offset cause remedy"),
    (npuprof.Health, "status findings absent"),
    (npuprof.Result, "path outputs health unchanged error"),
    (npuprof.ray.RankResult, "path outputs health unchanged error rank node attempts"),
    (npuprof.ray.Analysis, "results top text unsearched"),
    (npuprof.mstx.range, "__enter__ __exit__ __call__"),
]


@pytest.mark.parametrize(("function", "positional", "keywords"), FUNCTIONS)
def test_functions_keep_their_parameters(function, positional, keywords):
    parameters = inspect.signature(function).parameters
    positional, keywords = positional.split(), keywords.split()
    assert list(parameters)[: len(positional)] == positional
    assert all(parameters[name].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD for name in positional)
    assert set(keywords) <= set(parameters)
    required = [name for name, parameter in parameters.items() if parameter.default is inspect.Parameter.empty]
    assert set(required) <= {positional[0]}


@pytest.mark.parametrize(("kind", "names"), CLASSES)
def test_classes_keep_their_attributes(kind, names):
    fields = {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    assert set(names.split()) <= fields | set(dir(kind))


def test_the_package_keeps_its_error_and_its_version():
    assert issubclass(npuprof.AnalyseError, RuntimeError)
    assert isinstance(npuprof.__version__, str)


def test_a_star_import_keeps_its_names():
    assert {"AnalyseError", "Finding", "Health", "Job", "Result", "Table", "analyse"} <= set(npuprof.__all__)
    assert {"Analysis", "RankResult", "analyse"} <= set(npuprof.ray.__all__)
    assert {"mark", "range"} <= set(npuprof.mstx.__all__)
