"""Runs a command of the command line in this process, on jobs that are already parsed."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from npuprof import _native

_FAILED = 1
_WRONG_USAGE = 2


def id_list(ids: int | Iterable[int] | str | None) -> str | None:
    """Numbers as the command line lists them."""
    if ids is None or isinstance(ids, str):
        return ids
    return ",".join(map(str, ids)) if isinstance(ids, Iterable) else str(ids)


def words_of(options: Mapping[str, object]) -> list[str]:
    """`only_rank=2` becomes `--only-rank=2`, and `from_` becomes `--from`. An option that is None is left out."""
    values = {name: id_list(value) if isinstance(value, Iterable) else value for name, value in options.items()}
    return [f"--{name.rstrip('_').replace('_', '-')}={value}" for name, value in values.items() if value is not None]


@dataclass(frozen=True)
class Command:
    jobs: Sequence[_native.Ranks]
    words: Sequence[str]

    def run(self, *more_words: str, stacklevel: int | None = None) -> str:
        """Its output. With a `stacklevel`, its warnings become Python's."""
        code, output, messages, error = _native.answer(self.jobs, [*self.words, *more_words])
        if code == _WRONG_USAGE:
            raise ValueError(error or "\n".join(messages))
        if error:
            raise _native.AnalyseError("\n".join([*messages, error]))
        if stacklevel:
            # A gate that fails says so last, and the answer has that too.
            for message in messages[:-1] if code == _FAILED else messages:
                warnings.warn(message.removeprefix("warning: "), stacklevel=stacklevel + 1)
        return output
