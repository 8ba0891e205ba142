"""Fill the templates."""

from functools import cache
from typing import TYPE_CHECKING

from mercygen import __version__
from mercygen.codegen import c_body, c_text, numba_printer
from mercygen.codegen.c_printer import CPrinter
from mercygen.codegen.primitives import primitives
from mercygen.language import tree
from mercygen.language.inputs import AllFinite
from mercygen.language.model import Model
from mercygen.language.scalars import plain

if TYPE_CHECKING:
    import jinja2


@cache
def environment() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mercygen.templates", "."),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(("html.j2", "xml.j2"), default_for_string=False),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.globals.update(version=__version__, describe=describe)
    templates.filters.update(
        comment=c_text.comment,
        comment_lines=c_text.comment_lines,
        inert=c_text.inert,
        c_string=c_text.string,
        wrap=lambda line, indent=0: "\n".join(c_text.wrap(line, indent)).lstrip(),
        c_body=c_body.body,
        numba=numba_printer.definition,
        plain=plain,
    )
    templates.tests["derived"] = lambda feed: isinstance(feed, AllFinite)
    return templates


def render(template: str, model: Model | None = None, **context: object) -> str:
    """With a model, a template has `model`, `unit`, the printer `c`, and the prefix as `p` and `P`."""
    if model is not None:
        prefix = model.prefix
        context |= {
            "model": model,
            "unit": model.unit,
            "c": CPrinter(prefix),
            "p": prefix,
            "P": prefix.upper(),
        }
    return environment().get_template(template).render(context)


def core_files(model: Model) -> dict[str, str]:
    """The one header and the one source file of a model."""
    uses_sqrt = any(isinstance(node, tree.Intrinsic) and node.name == "sqrt" for node in model.unit.nodes)
    return {
        f"{model.prefix}.h": render("c/model.h.j2", model),
        f"{model.prefix}.c": render(
            "c/model.c.j2",
            model,
            primitives=primitives(model.unit),
            uses_sqrt=uses_sqrt,
            homes=c_body.table_homes(model.unit),
        ),
    }


def describe(field: tree.Field) -> str:
    """A field's description, with its unit and range."""
    facts = [field.unit] if field.unit else []
    if field.range and not field.choices:
        facts.append("{:g} to {:g}".format(*map(plain, field.range)))
    return f"{field.doc} [{', '.join(facts)}]" if facts else field.doc
