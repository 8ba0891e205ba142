"""The source protects itself from the flags that users build with."""

import platform

import numpy as np
import pytest

import mercygen
from mercygen.backends.native import processor_flags
from mercygen.backends.reference import ReferenceBackend
from mercygen.project.settings import Settings
from mercygen.toolchain.compiler import BuildError, host_compiler
from mercygen.verify import answers
from mercygen.verify.stimuli import built_in
from mercygen.verify.targets.host import HostTarget

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="the flags are x86's")
FUSING = ["-O2", "-std=gnu99", "-mfma"]


@pytest.fixture(params=["zig", *(pytest.param(name, marks=pytest.mark.slow) for name in ("gcc", "clang"))])
def compiler(request, extra, program):
    return host_compiler(request.param if request.param == "zig" else program(request.param))


@pytest.fixture
def code(tmp_path):
    return mercygen.generate(tmp_path, Settings(algorithm="mercy-2016"))


def is_exact(code, compiler, flags, stimulus=None):
    words = np.vstack([each.script for each in built_in(code.model).all if stimulus in (None, each.name)])
    actual = HostTarget(compiler, flags).load(code, code.model)(words)
    return actual.digest == answers.play(ReferenceBackend(code.model), words).digest


def test_default_contraction_changes_nothing_thanks_to_the_pragmas(compiler, code, plant):
    if not processor_flags():
        pytest.skip("needs fused multiply-add")
    assert is_exact(code, compiler, FUSING)
    plant(code, r"(?s)#pragma STDC FP_CONTRACT OFF.*?#endif", "#endif")
    assert not is_exact(code, compiler, FUSING, "self-test")


@pytest.mark.parametrize("flag", ["-ffast-math", "-ffinite-math-only"])
def test_fast_math_stops_the_build_with_a_reason(compiler, code, flag):
    with pytest.raises(BuildError, match="Fast-math changes results"):
        is_exact(code, compiler, ["-O2", flag])


def test_fast_math_that_the_preprocessor_cannot_see_fails_the_self_test(compiler, code):
    hidden = [
        f"-U__{name}__" for name in ("FAST_MATH", "FINITE_MATH_ONLY", "ASSOCIATIVE_MATH", "RECIPROCAL_MATH")
    ]
    flags = ["-O2", "-funsafe-math-optimizations", *hidden]
    assert not is_exact(code, compiler, flags, "self-test")


def test_x87_arithmetic_stops_the_build_with_a_reason(extra, code):
    with pytest.raises(BuildError, match="Excess precision"):
        host_compiler("zig").run(["-target", "x86-freestanding", "-mcpu=i686", "-c", "mercy.c"], code.folder)


@pytest.mark.slow
def test_x87_arithmetic_that_the_compiler_does_not_announce_fails_the_self_test(program, code):
    flags = ["-O2", "-mfpmath=387", "-U__FLT_EVAL_METHOD__", "-D__FLT_EVAL_METHOD__=0"]
    assert not is_exact(code, host_compiler(program("gcc")), flags, "self-test")
