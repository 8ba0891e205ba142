"""The example model of docs/subset.md, which stands for a user's own."""

import re
from pathlib import Path

USER_MODEL = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/subset.md").read_text("utf-8"), re.S
)[1]
