"""The counts and bounds, on machine code whose answers are known."""

import pytest

from mercygen.toolchain import cortex_m, thumb
from mercygen.toolchain.compiler import cross_compiler
from mercygen.toolchain.processors import PROCESSORS, bare_metal_flags
from mercygen.toolchain.tools import NotInstalled

CALLER = "push {r4, lr}; mov r0, r1; bl other; bl f; pop {r4, pc}"
LEAF = "push {r4, r5}; nop; pop {r4, r5}; bx lr"
LOOP = "f has a loop of unknown length"
COUNTER_ON_STACK = "movs r1, #2; push {r1, lr}; 1:"
COUNT_DOWN = "ldr r2, [sp]; subs r2, #1; str r2, [sp]; bne 1b; pop {r1, pc}"
LOOPS = """
static const float WEIGHTS[24][40] = {{1.0f, 2.0f}, {3.0f}};
struct { unsigned char ring[750]; float in[40], out[24]; unsigned total; } state;
__attribute__((noinline)) void f(__typeof__(state) *s, unsigned n)
{
    float hidden[24];
    for (unsigned i = 0; i < 24; i++) {
        float sum = 0.0f;
        for (unsigned j = 0; j < 40; j++) sum += WEIGHTS[i][j] * s->in[j];
        hidden[i] = sum > 0.0f ? sum : 0.0f;
    }
    s->ring[n & 511] = 1;
    for (unsigned i = 0; i < 750; i++) s->total += s->ring[i];
    for (unsigned i = 0; i < 24; i++) s->out[i] = hidden[23 - i];
}
volatile unsigned done;
void caller(void *data, unsigned n) { f(&state, n); done = 0; }
"""


@pytest.fixture
def build(require):
    def linked(source, name="cortex-m4f", level="-O2"):
        try:
            compiler, flags = cross_compiler(PROCESSORS[name].compiler)
        except NotInstalled as error:
            require(False, error)
        flags += [*bare_metal_flags(compiler), level, "-fno-sanitize=undefined", "-Wl,--entry=caller"]
        return cortex_m.read_image(compiler.build({"f.c": source}, [*flags, "-Wl,--gc-sections"], ".elf"))

    return linked


def count(image, core, value):
    emulator = cortex_m.Emulator(image, core, "caller", "f")
    emulator.call(b"", value, 60)
    return emulator.most


def assembly(body):
    functions = {
        "caller": CALLER,
        "other": "push {lr}; bl leaf; bl leaf; bl leaf; pop {pc}",
        "leaf": LEAF,
        "poke": "str r0, [r1]; bx lr",
        "f": body,
    }
    text = "".join(
        f".global {name}; .type {name}, %function; {name}: {code}; .size {name}, . - {name};"
        for name, code in functions.items()
    )
    return f'__asm__(".syntax unified; .thumb; {text}");'


@pytest.mark.parametrize(
    ("body", "with_zero", "with_one", "stack"),
    [
        ("bx lr", 1, 1, 0),
        ("push {lr}; bl 1f; .word 0xffffffff; 1: pop {pc}", 3, 3, 4),
        ("cbz r0, 1f; nop; nop.w; 1: bx lr", 2, 4, 0),
        ("cmp r0, #0; beq.w 1f; bx lr; 1: nop; b.w 2f; udf #0; 2: bx lr", 5, 3, 0),
        ("cmp r0, #0; itt eq; moveq r1, #1; bxeq lr; nop; bx lr", 4, 6, 0),
        ("b 2f; 1: bx lr; 2: cmp r0, #0; bne 1b; nop; b 1b", 6, 4, 0),
        ("push {r4-r8, lr}; vpush {d8}; bl leaf; vpop {d8}; pop {r4-r8, pc}", 9, 9, 40),
        ("str lr, [sp, #-4]!; sub sp, #8; add sp, #8; ldr pc, [sp], #4", 4, 4, 12),
        ("sub.w sp, sp, #1024; subw sp, sp, #1028; addw sp, sp, #2052; b leaf", 8, 8, 2052),
        (
            "movs r1, #3; 1: movs r2, #0; 2: adds r2, #1; cmp r2, #5; blt 2b; subs r1, #1; bne 1b; bx lr",
            56,
            56,
            0,
        ),
        ("add r1, r0, #8; 1: adds r0, #4; cmp r0, r1; bne 1b; bx lr", 8, 8, 0),
        ("movs r1, #4; 1: cbz r0, 2f; subs r1, #1; bne 1b; 2: bx lr", 3, 14, 0),
        (
            "movs r1, #2; push {r1}; 1: ldr r2, [sp]; subs r2, #1; str r2, [sp]; bne 1b; pop {r1}; bx lr",
            12,
            12,
            4,
        ),
    ],
)
def test_counts_and_bounds_are_exact(build, body, with_zero, with_one, stack):
    image = build(assembly(body))
    counts = [count(image, "cortex-m4", value) for value in (0, 1)]
    assert counts == [with_zero, with_one]
    assert thumb.bounds(image, "f") == thumb.Bounds(max(counts), stack)


@pytest.mark.parametrize(
    ("body", "stack", "obstacle"),
    [
        ("push {lr}; 1: subs r0, #1; bne 1b; pop {pc}", 4, LOOP),
        # The counter is changed by the data: on one path, by a multiplication, and through a pointer.
        ("movs r1, #4; 1: cbz r0, 2f; adds r1, #1; 2: subs r1, #1; bne 1b; bx lr", 0, LOOP),
        ("movs r1, #4; 1: umull r2, r1, r0, r0; subs r1, #1; bne 1b; bx lr", 0, LOOP),
        (f"{COUNTER_ON_STACK} str r0, [sp, r0]; {COUNT_DOWN}", 8, LOOP),
        (f"{COUNTER_ON_STACK} mov r1, sp; bl poke; {COUNT_DOWN}", 8, LOOP),
        ("push {lr}; bl f; pop {pc}", None, "f calls itself"),
        ("push {lr}; blx r1; pop {pc}", None, "f jumps through a register"),
        ("tbb [pc, r0]; bx lr", None, "f jumps through a register"),
        ("sub.w sp, sp, r0; bx lr", None, "f sets its stack from a register"),
    ],
)
def test_says_why_there_is_no_bound(build, body, stack, obstacle):
    assert thumb.bounds(build(assembly(body)), "f") == thumb.Bounds(None, stack, obstacle)


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("cortex-m4f", "-O2"),
        ("cortex-m0", "-O2"),
        *(
            pytest.param(name, level, marks=pytest.mark.slow)
            for name in ("cortex-m4f", "cortex-m7", "cortex-m4f-gcc")
            for level in ("-O0", "-Os", "-O3")
        ),
    ],
)
def test_nested_loops_of_constant_length_have_a_bound(build, name, level):
    image = build(LOOPS, name, level)
    seen, bound = count(image, PROCESSORS[name].emulator, 1), thumb.bounds(image, "f")
    slack = 6 if name == "cortex-m0" else 1.02  # software floats are quick on zeros
    assert 3000 < seen <= bound.instructions <= slack * seen, bound
