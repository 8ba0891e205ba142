"""The counts and bounds, on machine code whose answers are known."""

import pytest

from mercygen.project.settings import Settings
from mercygen.toolchain import cortex_m, thumb
from mercygen.verify.catalogue import find_target

CALLER = "push {r4, lr}; mov r0, r1; bl other; bl f; pop {r4, pc}"
LEAF = "push {r4, r5}; nop; pop {r4, r5}; bx lr"


def link(body):
    functions = {
        "caller": CALLER,
        "other": "push {lr}; bl leaf; bl leaf; bl leaf; pop {pc}",
        "leaf": LEAF,
        "f": body,
    }
    text = "".join(
        f".global {name}; .type {name}, %function; {name}: {code}; .size {name}, . - {name};"
        for name, code in functions.items()
    )
    target = find_target("cortex-m4f", Settings())
    files = {"f.c": f'__asm__(".syntax unified; .thumb; {text}");'}
    return cortex_m.read_image(
        target.toolchain.build(files, [*target.flags, "-g", "-Wl,--entry=caller"], ".elf")
    )


@pytest.mark.parametrize(
    ("body", "with_zero", "with_one", "stack"),
    [
        ("bx lr", 1, 1, 0),
        ("cbz r0, 1f; nop; nop.w; 1: bx lr", 2, 4, 0),
        ("cmp r0, #0; beq.w 1f; bx lr; 1: nop; b.w 2f; udf #0; 2: bx lr", 5, 3, 0),
        ("cmp r0, #0; itt eq; moveq r1, #1; bxeq lr; nop; bx lr", 4, 6, 0),
        ("b 2f; 1: bx lr; 2: cmp r0, #0; bne 1b; nop; b 1b", 6, 4, 0),
        ("push {r4-r8, lr}; vpush {d8}; bl leaf; vpop {d8}; pop {r4-r8, pc}", 9, 9, 40),
        ("str lr, [sp, #-4]!; sub sp, #8; add sp, #8; ldr pc, [sp], #4", 4, 4, 12),
        ("sub.w sp, sp, #1024; subw sp, sp, #1028; addw sp, sp, #2052; b leaf", 8, 8, 2060),
    ],
)
def test_counts_and_bounds_are_exact(extra, body, with_zero, with_one, stack):
    image = link(body)
    counts = [cortex_m.run(image, "cortex-m4", "caller", "f", b"", value, 0, 5)[1] for value in (0, 1)]
    assert counts == [with_zero, with_one]
    assert thumb.bounds(image, "f") == thumb.Bounds(max(counts), stack)


@pytest.mark.parametrize(
    ("body", "stack", "obstacle"),
    [
        ("push {lr}; 1: subs r0, #1; bne 1b; pop {pc}", 4, "f has a loop"),
        ("push {lr}; bl f; pop {pc}", None, "f calls itself"),
        ("push {lr}; blx r1; pop {pc}", None, "f jumps through a register"),
        ("tbb [pc, r0]; bx lr", None, "f jumps through a register"),
        ("sub.w sp, sp, r0; bx lr", None, "f sets its stack from a register"),
    ],
)
def test_says_why_there_is_no_bound(extra, body, stack, obstacle):
    assert thumb.bounds(link(body), "f") == thumb.Bounds(None, stack, obstacle)
