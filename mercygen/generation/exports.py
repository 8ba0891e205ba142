"""What `--export` can add to a folder."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from mercygen.exports import a2l, bus, dbc, fmu, node, simulink
from mercygen.language.model import Model
from mercygen.project.settings import Settings


class Export(NamedTuple):
    write: Callable[[str, Model, Settings], Mapping[str, str | bytes]]  # gives files by name
    tables: tuple[str, ...] = ()  # of the configuration, which shape those files


EXPORTS = {
    "fmi2": Export(fmu.export),
    "fmi3": Export(fmu.export),
    "simulink": Export(simulink.export),
    "a2l": Export(a2l.export),
    "bus": Export(bus.export, ("bus",)),
    "dbc": Export(dbc.export, ("can",)),
    "node": Export(node.export, ("can",)),
}


def tables_used(kinds: Iterable[str]) -> set[str]:
    return {table for kind in kinds if kind in EXPORTS for table in EXPORTS[kind].tables}
