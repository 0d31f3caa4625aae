from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from ._code import Adapter

_Path: TypeAlias = str | PathLike[str]
_Vector: TypeAlias = NDArray[np.float64]

__all__ = ["VERSION", "Draft", "Job", "Options", "Outcome", "Port", "Table", "forward_logs", "join", "main"]

VERSION: str

@final
class Table:
    def __new__(cls, name: str, columns: Sequence[tuple[str, _Vector | list[str | None]]]) -> Self: ...
    @staticmethod
    def file(path: _Path) -> Table: ...

@final
class Options:
    def __new__(
        cls,
        *,
        out: _Path | None = None,
        workers: int | None = None,
        save_iterates: int | None = None,
        checkpoint_every: float | None = None,
        wait: float | None = None,
        progress: bool = False,
    ) -> Self: ...
    def interrupt(self) -> None: ...
    def rounds_served(self) -> int | None: ...

@final
class Draft:
    def __new__(
        cls, path: _Path | None, document: str, tables: Mapping[str, Table], overrides: Sequence[tuple[str, str]]
    ) -> Self: ...
    def job(self, verb: str, initial: _Vector | None, code_version: str | None) -> Job: ...
    def sweep(
        self,
        vary: Sequence[tuple[str, Sequence[str]]],
        seeds: int | None,
        alone: bool,
        options: Options,
        wanted: Sequence[str],
    ) -> tuple[str, str, list[str]]: ...

@final
class Port:
    def __new__(cls, listen: str) -> Self: ...
    @property
    def address(self) -> str: ...

@final
class Job:
    @property
    def names(self) -> list[str]: ...
    @property
    def coded(self) -> list[str]: ...
    def simulate(self, adapters: Sequence[Adapter], options: Options) -> Outcome: ...
    def run(self, adapters: Sequence[Adapter], options: Options, command: Sequence[str]) -> Outcome: ...
    def coordinate(self, options: Options, port: Port, credentials: _Path | None, advertise: str | None) -> Outcome: ...
    def analyze(self, effort: float) -> tuple[str, str]: ...

@final
class Outcome:
    @staticmethod
    def load(folder: _Path) -> Outcome: ...
    def texts(self) -> tuple[str, str, str]: ...
    def vectors(self) -> list[_Vector | None]: ...
    def names(self) -> list[str]: ...
    @property
    def folder(self) -> Path | None: ...
    @property
    def reprinted(self) -> bool: ...
    @property
    def observes_points(self) -> bool: ...
    def predict(self, table: Table) -> list[tuple[str, _Vector | list[str]]]: ...

def join(
    ticket: tuple[_Path | None, str],
    coordinator: str | None,
    adapt: Callable[[str], Adapter | None],
    tables: tuple[Table | None, Table | None],
    share_values: Sequence[str],
    options: Options,
) -> None: ...
def forward_logs() -> None: ...
def main(own_command: Sequence[str], arguments: Sequence[str]) -> int: ...
