"""Reports and progress in the terminal. Users' text is never read as markup or as control codes."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console
from rich.text import Text

from mercygen.report.columns import lay_out
from mercygen.report.page import Block, Page, Table
from mercygen.report.prose import wrapped

# What is being done, how much of it is done, and out of how much.
Progress = Callable[[str, float, float], None]


def show_blocks(blocks: Iterable[Block]) -> None:
    """Paragraphs and tables. Pictures and listings are for HTML only."""
    console = Console()
    for block in blocks:
        if isinstance(block, str):
            console.print(_prose(block), soft_wrap=True)
        elif isinstance(block, Table):
            header, *rows = ([_text(cell).plain for cell in row] for row in (block.header, *block.rows))
            head, body = lay_out(header, rows, console)
            console.print(Text("\n".join(head), "bold"), Text("\n".join(body)), sep="\n", soft_wrap=True)
            if block.caption:
                console.print(_prose(block.caption, "dim"), soft_wrap=True)
            console.print()


def show_verdict(page: Page) -> None:
    word, style = {True: ("PASSED: ", "bold green"), False: ("FAILED: ", "bold red"), None: ("", "")}[
        page.passed
    ]
    text = _prose(word + page.verdict)
    text.stylize(style, 0, len(word))
    Console().print(text, soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal. It draws only when told, so it disturbs no timing."""
    console = Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(
        *columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", visible=False)
        yield lambda doing, done, total: bar.update(
            task, description=_text(doing).plain, completed=done, total=total, visible=True, refresh=True
        )


def _prose(text: str, style: str = "") -> Text:
    return Text(wrapped(_text(text).plain), style)


def _text(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)
