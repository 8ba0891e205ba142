"""From the name of a target to a link. Local targets build and start their node, and stop it afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

from mercygen.backends.compiler import LIBRARY_SUFFIX, host_compiler
from mercygen.errors import unknown
from mercygen.exports.node import node_sources
from mercygen.hil_harness.links import InProcessLink, Link
from mercygen.manifest import GeneratedCode

_FLAGS = ("-O2", "-ffp-contract=off", "-fno-math-errno")


@contextmanager
def open_target(target: str, code: GeneratedCode) -> Iterator[Link]:
    if target != "in-process":
        raise unknown("target", target, ["in-process"])
    compiler = host_compiler()
    sources = code.sources(code.model, "_self_test.c") | node_sources(code.model, "in-process")
    yield InProcessLink(compiler.build(sources, compiler.library_flags(_FLAGS), LIBRARY_SUFFIX))
