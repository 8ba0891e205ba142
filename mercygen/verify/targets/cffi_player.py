"""A program that plays the script on its standard input. It takes the arguments of `main`."""

import os
import runpy
import sys


def main(
    binding: str, library: str, function: str, word_bytes: int, command_words: int, frame_words: int
) -> None:
    ffi, word = runpy.run_path(binding)["ffi"], f"uint{8 * word_bytes}_t"
    script = ffi.from_buffer(f"{word}[]", sys.stdin.buffer.read())
    frame, played, count = ffi.new(f"{word}[]", frame_words), 0, len(script) // command_words
    with os.fdopen(os.dup(1), "wb", 1 << 20) as output:
        os.dup2(2, 1)  # a printf added to the code must not end up among the answers
        handle = ffi.dlopen(library)
        probe = getattr(handle, function)
        while played < count:
            length = probe(script + played * command_words, count - played, frame)
            output.write(ffi.buffer(frame, length * word_bytes))
            played += frame[0]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]), int(sys.argv[6]))
