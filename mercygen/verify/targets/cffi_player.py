"""A program that plays the script on its standard input. It takes the arguments of `main`.

It starts once for each batch, so it imports next to nothing.
"""

import os
import sys


def main(
    cffi_folder: str,
    binding: str,
    library: str,
    function: str,
    word_bytes: int,
    command_words: int,
    frame_words: int,
) -> None:
    sys.path += [cffi_folder, os.path.dirname(binding)]  # noqa: PTH120
    ffi = __import__(os.path.basename(binding).removesuffix(".py")).ffi  # noqa: PTH119
    word = f"uint{8 * word_bytes}_t"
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
    cffi_folder, binding, library, function, *sizes = sys.argv[1:]
    main(cffi_folder, binding, library, function, *map(int, sizes))
