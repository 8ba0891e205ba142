"""Options that belong together: as one parameter of a command, and under one heading of its help."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from typer.core import TyperCommand

Command = Callable[..., None]


def option_group(
    name: str, annotations: Mapping[str, Any], gather: Callable[..., object]
) -> Callable[[Command], Command]:
    """Put these options in the place of the parameter `name`, which gets what `gather` makes of them."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    group = [
        inspect.Parameter(key, keyword, default=None, annotation=each) for key, each in annotations.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            gathered = gather(**{key: arguments.pop(key) for key in annotations})
            command(**arguments, **{name: gathered})

        signature = inspect.signature(command, eval_str=True)
        parameters = [
            each
            for own in signature.parameters.values()
            for each in (group if own.name == name else [own.replace(kind=keyword)])
        ]
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


class CommandWithHeadings(TyperCommand):
    """typer shows headings only in its boxed help, which leaves half of 80 columns for the text."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in ctx.command.params:
            usage, text = parameter.get_help_record(ctx)
            if parameter.param_type_name == "argument":
                sections["Arguments"].append((parameter.metavar, text))
            else:
                sections[parameter.rich_help_panel or "Options"].append((usage, text))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
