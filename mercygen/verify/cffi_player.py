"""A program that plays the script on its standard input: LIBRARY FUNCTION COMMANDS RESULT_BYTES."""

import os
import sys

import cffi


def main(library: str, function: str, commands: str, result_bytes: str) -> None:
    ffi = cffi.FFI()
    ffi.cdef(f"void {function}(const void *, uint32_t, void *);")
    script, results = bytearray(sys.stdin.buffer.read()), bytearray(int(result_bytes))
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # a printf added to the code must not end up among the results
        getattr(ffi.dlopen(library), function)(
            ffi.from_buffer(script), int(commands), ffi.from_buffer(results)
        )
        output.write(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
