"""What a shell word expands to, as far as that can be known without running anything."""

import os
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from operator import add, mul, sub
from typing import Literal

from tree_sitter import Node

from slotd.migrate.found import decoded

UNKNOWN = "\0"  # stands for any part of a value that only running the script would tell
ITEM_END = "\1"  # an array is kept as the variable NAME[@], with this after each item
_LONGEST_VALUE = 10_000
_ARITHMETIC = {"+": add, "-": sub, "*": mul}
_BARE = ("word", "number", "extglob_pattern", "test_operator", "variable_name")
_OPERATION = re.compile(r"\$\{?(\w+|[@*#])(?:\[0\])?(?:(:?[-=?+]|##?|%%?)(.*))?\}?", re.DOTALL)


def known(value: str | None) -> bool:
    return value is not None and UNKNOWN not in value


def text_of(node: Node | None) -> str:
    return decoded(node.text or b"") if node else ""


@dataclass(slots=True)
class Scope:
    """A shell's state at one point of a script."""

    variables: dict[str, str]
    exported: set[str]
    cwd: str
    arguments: list[str] = field(default_factory=list)  # from $0
    export_all: bool = False
    blind: bool = False  # something that cannot be read may have set any variable
    ended: Literal["exit", "return"] | None = None

    def copy(self) -> "Scope":
        return replace(self, variables=dict(self.variables), exported=set(self.exported))

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported}

    def assign(self, name: str, value: str) -> None:
        self.variables[name] = value
        if self.export_all:
            self.exported.add(name)

    def lookup(self, name: str) -> str | None:
        if name in ("@", "*"):
            return " ".join(self.arguments[1:])
        if name == "#":
            return str(len(self.arguments) - 1) if all(map(known, self.arguments)) else UNKNOWN
        if name.isdecimal():
            return next(iter(self.arguments[int(name[:9]) :]), None)
        if name == "PWD":
            return self.cwd
        if name in ("RANDOM", "SECONDS", "PPID", "UID", "USER", "TMPDIR", "HOSTNAME", "OSTYPE"):
            return self.variables.get(name, UNKNOWN)
        return self.variables.get(name, UNKNOWN if self.blind else None)

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, name)) if known(name) else UNKNOWN

    def join(self, branches: list["Scope"]) -> None:
        """Become what holds whichever of the branches was taken."""
        going = [branch for branch in branches if not branch.ended]
        if not going:
            self.ended = "return" if any(b.ended == "return" for b in branches) else "exit"
            return
        first = going[0]
        self.variables = {
            name: value if all(b.variables.get(name) == value for b in going) else UNKNOWN
            for branch in going
            for name, value in branch.variables.items()
        }
        self.exported = {name for branch in going for name in branch.exported}
        self.cwd = first.cwd if all(b.cwd == first.cwd for b in going) else UNKNOWN
        same = all(branch.arguments == first.arguments for branch in going)
        self.arguments = first.arguments if same else [first.arguments[0], *[UNKNOWN] * 9]
        self.blind = any(branch.blind for branch in going)


def _parameter(node: Node, scope: Scope) -> str:
    text = text_of(node).strip()
    operation = _OPERATION.fullmatch(text.removesuffix("}"))
    if not operation:
        return UNKNOWN
    name, operator, pattern = operation.groups()
    value = scope.lookup(name)
    if not operator or (value is not None and not known(value)):
        return UNKNOWN if operator else value or ""
    if operator[0] in "#%":
        trimmed = {
            ("%", "/*"): (value or "").rsplit("/", 1)[0],
            ("##", "*/"): os.path.basename(value or ""),
        }
        return trimmed.get((operator, pattern), UNKNOWN)
    is_set = bool(value) if operator[0] == ":" else value is not None
    if is_set != operator.endswith("+"):
        return (value or "") if is_set else ""
    other = "".join(expand(child, scope) for child in node.named_children[1:])
    if operator.endswith("="):
        scope.assign(name, other)
    return UNKNOWN if operator.endswith("?") else other


def _substitution(node: Node, scope: Scope) -> str:
    """The output of the idioms by which a script finds its own folder."""
    output, scope = UNKNOWN, scope.copy()
    pending = list(node.named_children)
    while pending:
        part = pending.pop(0)
        if part.type in ("list", "redirected_statement") and "||" not in text_of(part):
            pending[:0] = [child for child in part.named_children if child.type != "file_redirect"]
            continue
        words = [expand(child, scope) for child in part.named_children]
        match [word for word in words if word not in ("--", "-P", "-f")]:
            case ["cd", folder]:
                scope.cwd = scope.path(folder)
            case ["pwd"]:
                output = scope.cwd
            case ["dirname", path] if known(path):
                output = os.path.dirname(path) or "."
            case ["basename", path] if known(path):
                output = os.path.basename(path)
            case ["which", name] | ["command", "-v", name]:
                output = f"{UNKNOWN}/{name}"
            case ["realpath" | "readlink", path] if os.path.exists(scope.path(path)):
                output = os.path.realpath(scope.path(path))
            case _:
                return UNKNOWN
    return output


def _integer(node: Node, scope: Scope) -> int | None:
    """The value of a sum or a product, as scripts derive one timeout from another."""
    match node.type, node.children:
        case "arithmetic_expansion" | "parenthesized_expression", [_, inner, _]:
            return _integer(inner, scope)
        case "binary_expression", [left, operator, right] if operator.type in _ARITHMETIC:
            first, second = _integer(left, scope), _integer(right, scope)
            if first is None or second is None:
                return None
            return int(_ARITHMETIC[operator.type](first, second))
    is_name = node.type in ("variable_name", "word")
    value = scope.lookup(text_of(node)) if is_name else expand(node, scope)
    return int(value) if value and re.fullmatch(r"0|[1-9][0-9]{0,8}", value) else None


def _double_quoted(node: Node, scope: Scope) -> str:
    source, pieces, position = node.text or b"", [], 1

    def plain(end: int) -> str:
        text = decoded(source[position:end]).replace("\\\n", "")
        return re.sub(r'\\([$`"\\])', r"\1", text)

    for child in node.named_children:
        if child.type != "string_content":
            # The parser counts white space in front of an expansion as part of it.
            start = child.end_byte - len((child.text or b"").lstrip()) - node.start_byte
            pieces += [plain(start), expand(child, scope)]
            position = child.end_byte - node.start_byte
    return "".join(pieces) + plain(-1)


def expand(node: Node | None, scope: Scope) -> str:
    if node is None:
        return ""
    match node.type:
        case kind if kind in _BARE or re.fullmatch(r"~/[\w./-]*", text_of(node)):
            value = re.sub(r"\\(.)", r"\1", text_of(node))
            if re.match(r"~(?:/|$)", text_of(node)):
                value = (scope.lookup("HOME") or UNKNOWN) + value[1:]
        case "raw_string":
            value = text_of(node)[1:-1]
        case "string":
            value = _double_quoted(node, scope)
        case "concatenation" | "command_name":
            value = "".join(expand(child, scope) for child in node.children)
        case "simple_expansion" | "expansion":
            value = _parameter(node, scope)
        case "command_substitution":
            value = _substitution(node, scope)
        case "arithmetic_expansion" if node.child_count == 3 and len(text_of(node)) < 200:
            value = UNKNOWN if (number := _integer(node, scope)) is None else str(number)
        case "array":
            items = (child for child in node.named_children if child.type != "comment")
            value = "".join(text + ITEM_END for item in items for text in fields(item, scope))
        case _:
            value = UNKNOWN if node.is_named else text_of(node)
    return value if len(value) <= _LONGEST_VALUE else UNKNOWN


def fields(node: Node, scope: Scope) -> list[str]:
    """The arguments that one word of a command becomes."""
    if text_of(node).strip('"') in ("$@", "${@}"):
        return scope.arguments[1:]
    if array := re.fullmatch(r'"\$\{(\w+\[@\])\}"', text_of(node)):
        *items, rest = scope.variables.get(array[1], UNKNOWN).split(ITEM_END)
        return [*items, rest] if rest else items
    value = expand(node, scope)
    return value.split() if node.type in ("simple_expansion", "expansion") else [value]


def verdict(test: Node, scope: Scope) -> bool | None:
    """The result of a simple `[ … ]`, or None if it cannot be known."""
    parts = test.named_children[0].children if len(test.named_children) == 1 else []
    words = [expand(part, scope) for part in parts]
    if not all(map(known, words)):
        return None
    match words:
        case ["-z" | "-n" as operator, value]:
            return bool(value) == (operator == "-n")
        case ["-e" | "-f" | "-r" | "-s" | "-x", path] if os.path.isfile(scope.path(path)):
            return True
        case [left, "=" | "==" | "!=" as operator, right]:
            if not re.search(r"[*?\[(]", right):
                return (left == right) == (operator != "!=")
            if test.children[0].type == "[[" and re.fullmatch(r"[\w.*?-]+", text_of(parts[2])):
                return fnmatchcase(left, right) == (operator != "!=")
    return None
