"""What the reference's results depend on, so that they can be kept from one run to the next."""

import platform
import sys

import numpy as np

from mercygen.language.model import Model
from mercygen.toolchain.cache import digest, package_digest


def reference_name() -> str:
    python = f"{platform.python_implementation()} {platform.python_version()}"
    return f"{python}, NumPy {np.__version__}, on {platform.system()} {platform.machine()}"


def reference_key(model: Model) -> str:
    """The text counts beside the hash: an edit that the translator misreads leaves the hash as it was."""
    texts = [source.text for source in model.program.sources.values()]
    return digest([model.hash, texts, package_digest(), reference_name(), sys.version])
