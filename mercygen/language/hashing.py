"""What a model computes, as text and as a hash. Comments and descriptions have no part in it."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from mercygen.language import tree
from mercygen.language.scalars import plain

if TYPE_CHECKING:
    from mercygen.language.model import Model


def fingerprint(model: "Model") -> dict[str, str]:
    """Each named part of the arithmetic, with its value or a digest. Parameter values are not among them."""
    return parts(model.unit, {name: option.value for name, option in model.program.options.items()})


def parts(unit: tree.Unit, options: Mapping[str, bool]) -> dict[str, str]:
    found = {"dtype": unit.real.dtype.name, "rate": repr(float(unit.rate))}
    found |= {f"option {name}": str(value).lower() for name, value in options.items()}
    groups = {
        "input": unit.inputs,
        "parameter": unit.params.fields,
        "state": unit.state.fields,
        "output": unit.output.fields,
    }
    for group, fields in groups.items():
        found[f"{group} order"] = ", ".join(field.name for field in fields)
        found |= {f"{group} {field.name}": _field(field) for field in fields}
    found |= {f"constant {each.name}": f"{each.type}({plain(each.value)!r})" for each in unit.constants}
    found |= {f"table {each.name}": digest(each.type.name, plain(each.values))[:16] for each in unit.tables}
    for function in unit.functions:
        returns = function.returns and function.returns.name
        found[f"function {function.name}"] = digest(
            _shape(function.arguments), returns, _shape(function.body)
        )[:16]
    return found


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()


def _field(field: tree.Field) -> str:
    facts = [f"{field.length} of {field.type}" if field.length else str(field.type), *field.choices]
    if field.range:
        facts.append("{!r} to {!r}".format(*map(plain, field.range)))
    if field.estimate:
        facts.append("estimate")
    return ", ".join(facts)


def _shape(node: Any) -> Any:
    """Spelt out, so that a new attribute in the tree does not change every stored hash."""
    match node:
        case None:
            return None
        case tuple():
            return [_shape(part) for part in node if not isinstance(part, tree.Remark)]
        case tree.Literal(kind, value):
            return [kind.name, plain(value)]
        case tree.Constant(_, name) | tree.Table(_, name):
            return ["constant", name]
        case tree.Variable(kind, name):
            return [kind.name, name]
        case tree.Local(kind, name, length):
            return [kind.name, name, length]
        case tree.Reference(kind, name, path):
            return [kind.name, name, path]
        case tree.ArrayField(_, owner, name):
            return ["field", owner.name, name]
        case tree.Member(kind, owner, name, index):
            return ["field", kind.name, owner.name, name, _shape(index)]
        case tree.Element(_, array, indices):
            return ["element", _shape(array), _shape(indices)]
        case tree.Operation(kind, name, operands) | tree.Intrinsic(kind, name, operands):
            return [name, kind.name, _shape(operands)]
        case tree.Call(_, name, arguments) | tree.Perform(name, arguments):
            return ["call", name, _shape(arguments)]
        case tree.Choice(_, condition, then, otherwise) | tree.If(condition, then, otherwise):
            return ["if", _shape(condition), _shape(then), _shape(otherwise)]
        case tree.Assign(target, value) | tree.Fill(target, value):
            return ["=", _shape(target), _shape(value)]
        case tree.Declare(target):
            return ["new", _shape(target)]
        case tree.For(counter, values, body):
            return ["for", counter.name, values.start, values.stop, values.step, _shape(body)]
        case tree.Return(value):
            return ["return", _shape(value)]
    raise TypeError(f"{node!r} is not a part of the tree.")
