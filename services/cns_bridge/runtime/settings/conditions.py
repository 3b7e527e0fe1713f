"""The language of a trigger's `when`: a small part of Python's expressions, checked here and never run as code."""

import ast
from typing import NamedTuple

from cns_bridge.errors import PacketError
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.protocol.topics import check_topic

LONGEST, DEEPEST = 500, 20
CONSTANTS = {"true": True, "false": False}
NAMES = ("data", "message", "value", "topic", "sun_elevation", "hour", "minute", "weekday", *CONSTANTS)
FUNCTIONS = ("last", "age", "abs")

_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Not, ast.USub, ast.UAdd)


class Condition(NamedTuple):
    """`topics` are those whose last values it reads."""

    text: str
    tree: ast.expr
    topics: frozenset[str]
    needs_sun: bool


def parse_condition(text: str) -> Condition:
    """Raises ValueError, with the place of the fault."""
    if len(text) > LONGEST:
        raise ValueError(f"it may have {LONGEST} characters, not {len(text):,}")
    text = text.translate(str.maketrans("\r\n\t", "   ")).strip()
    try:
        tree = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"{error.msg}, at character {error.offset or len(text)} of {text!r}") from None
    except (RecursionError, MemoryError):
        raise ValueError(f"it is nested more than {DEEPEST} deep") from None
    checker = _Checker(text)
    checker.check(tree, DEEPEST)
    return Condition(text, tree, frozenset(checker.topics), "sun_elevation" in checker.names)


class _Checker:
    def __init__(self, text: str) -> None:
        self._text = text
        self.topics: set[str] = set()
        self.names: set[str] = set()

    def check(self, node: ast.expr, room: int) -> None:
        if not room:
            raise self._fault(node, f"it is nested more than {DEEPEST} deep")
        for part in self._parts_of(node):
            self.check(part, room - 1)

    def _parts_of(self, node: ast.expr) -> list[ast.expr]:
        """What is left to check of a node that is allowed."""
        match node:
            case ast.Constant(value=str() | int() | float()):
                return []
            case ast.Name(id=name) if name in NAMES:
                self.names.add(name)
                return []
            case ast.Name(id=name):
                hint = did_you_mean(name, NAMES) or f" (a field is data.{name}, and text needs quotes)"
                raise self._fault(node, f"there is no name {name}{hint}")
            case ast.Attribute(attr=key) if key.startswith("__"):
                raise self._fault(node, f'a key that starts with __ must be written as ["{key}"]')
            case ast.Attribute(value=inner) | ast.Subscript(value=inner, slice=ast.Constant(str() | int())):
                return [inner]
            case ast.Call():
                return self._arguments_of(node)
            case ast.BoolOp(values=values) | ast.List(elts=values) | ast.Tuple(elts=values):
                return values
            case ast.Compare(ops=operators) if not any(
                isinstance(one, ast.Is | ast.IsNot) for one in operators
            ):
                return [node.left, *node.comparators]
            case ast.BinOp(op=operator) if isinstance(operator, _OPERATORS):
                return [node.left, node.right]
            case ast.UnaryOp(op=operator) if isinstance(operator, _OPERATORS):
                return [node.operand]
        raise self._fault(
            node, f"{ast.unparse(node):.60} is not allowed; use comparisons, and, or, not, + - * /"
        )

    def _arguments_of(self, call: ast.Call) -> list[ast.expr]:
        name = call.func.id if isinstance(call.func, ast.Name) else ast.unparse(call.func)
        if name not in FUNCTIONS:
            raise self._fault(call, f"{name:.60} cannot be called; the functions are {', '.join(FUNCTIONS)}")
        if len(call.args) != 1 or call.keywords:
            raise self._fault(call, f"{name} takes one argument")
        if name == "abs":
            return call.args
        (topic,) = call.args
        if not isinstance(topic, ast.Constant):
            raise self._fault(topic, f'{name} takes a topic in quotes, as in {name}("house.light")')
        try:
            self.topics.add(check_topic(topic.value))
        except PacketError as error:
            raise self._fault(topic, str(error)) from None
        return []

    def _fault(self, node: ast.expr, why: str) -> ValueError:
        before = self._text.encode()[: node.col_offset].decode()  # the parser counts bytes
        return ValueError(f"{why}, at character {len(before) + 1} of {self._text!r}")
