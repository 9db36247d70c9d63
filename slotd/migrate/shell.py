"""Following a command through its shell scripts, by reading them, to the programs that it calls."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from slotd.migrate.calls import Call, Inner, Script, Word, read_script
from slotd.migrate.found import encoded, program_name
from slotd.migrate.launchers import SHELL, launch_of
from slotd.migrate.shell_words import UNKNOWN, Scope, expand, fields, known, text_of, verdict

_MOST_STEPS = 20_000
_DEEPEST = 8
_SHEBANG = re.compile(rb"#!.*\b%b\b" % SHELL.pattern.encode())
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_TO_FILE = re.compile(r"[1&]?>")


@lru_cache(maxsize=64)
def _parse(data: bytes) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(data).root_node


class Trace:
    """The calls of one command. `inner` tells what a known wrapper goes on to start."""

    def __init__(self, inner: Callable[[Call], Inner | None]) -> None:
        self.calls: list[Call] = []
        self.scripts: list[Script] = []
        self.unread: list[str] = []
        self.complete = True
        self._inner = inner
        self._functions: dict[str, tuple[Node, Script | None]] = {}
        self._script: Script | None = None
        self._manner: frozenset[str] = frozenset()
        self._steps = self._depth = 0

    def follow(self, argv: list[str], env: Mapping[str, str], cwd: str) -> None:
        variables = {"HOME": os.path.expanduser("~"), **env}
        try:
            self._start([Word(text) for text in argv], Scope(variables, set(variables), cwd))
        except RecursionError:
            self.complete = False

    @contextmanager
    def _within(self, script: Script | None, *manner: str, deeper: int = 0) -> Iterator[None]:
        before = self._script, self._manner, self._depth
        self._script, self._manner = script, self._manner.union(manner)
        self._depth += deeper
        yield
        self._script, self._manner, self._depth = before

    def _start(self, words: list[Word], scope: Scope) -> None:
        """Follow a command that runs in a process of its own."""
        launch = launch_of([word.text for word in words])
        if launch.program >= len(words):
            return
        lead, words = words[launch.start], words[launch.program :]
        env = scope.environment() | launch.variables
        texts = [word.text for word in words]
        child = Scope(env, set(env), scope.cwd, texts, blind=scope.blind)
        if launch.inline and known(texts[0]):
            child.arguments = texts[1:] or [lead.text]
            self._enter(Script(None, encoded(texts[0])), child)
            return
        manner = self._manner | ({"blind"} if scope.blind else set())
        call = Call(words, lead, dict(env), self._script, scope.cwd, manner)
        if (inner := self._inner(call)) is not None:
            self.calls.append(call)
            with self._within(self._script, *inner.manner):
                self._start(inner.words, child)
            return
        interpreted = launch.start < launch.program
        by_shell = interpreted and bool(SHELL.fullmatch(program_name(lead.text)))
        path = scope.path(texts[0])
        if not interpreted and "/" not in texts[0] and texts[0].endswith(".sh"):
            nearby = (scope.path(f"{f}/{texts[0]}") for f in env.get("PATH", "").split(":"))
            path = next(filter(os.path.isfile, nearby), UNKNOWN)
        is_file = interpreted or "/" in texts[0] or texts[0].endswith(".sh")
        script = read_script(path) if is_file else None
        if script and (by_shell or _SHEBANG.match(script.data) or path.endswith(".sh")):
            child.variables["BASH_SOURCE"] = texts[0]
            self._enter(script, child)
            return
        self.calls.append(call)
        if script:
            self.scripts.append(script)
        elif (by_shell or path.endswith(".sh")) and known(path) and "sourced" not in manner:
            self.unread.append(path)

    def _enter(self, script: Script, scope: Scope, *manner: str) -> None:
        self.scripts.append(script)
        root = _parse(script.data)
        self.complete &= not root.has_error or "sourced" in manner or "wrapped" in self._manner
        with self._within(script, *manner, deeper=1):
            self._walk(root, scope)

    def _sequence(self, nodes: list[Node], scope: Scope) -> bool | None:
        status = None
        for node in nodes:
            if node.next_sibling and node.next_sibling.type == "&":
                with self._within(self._script, "background"):
                    self._walk(node, scope.copy())
            elif node.is_named and node.type != "comment":
                status = self._walk(node, scope)
        return status

    def _walk(self, node: Node, scope: Scope) -> bool | None:
        """Apply a statement to `scope`, and give its success where that is certain."""
        self._steps += 1
        if self._steps > _MOST_STEPS or self._depth > _DEEPEST:
            self.complete = False
            return None
        if scope.ended:
            return None
        match node.type:
            case "command":
                return self._command(node, scope)
            case "test_command":
                return verdict(node, scope)
            case "variable_assignment":
                self._assign(node, scope)
                return None if "$(" in text_of(node) else True
            case "declaration_command" | "unset_command":
                self._declare(node, scope)
            case "function_definition":
                if body := node.child_by_field_name("body"):
                    name = text_of(node.child_by_field_name("name"))
                    self._functions[name] = body, self._script
            case "list":
                return self._list(node, scope)
            case "if_statement":
                self._if(node, [c for c in node.children if c.type.endswith("_clause")], scope)
            case "case_statement":
                self._case(node, scope)
            case "subshell":
                self._sequence(node.children, scope.copy())
            case "pipeline" | "command_substitution" | "process_substitution":
                shared = scope.copy()
                with self._within(self._script, "redirected"):
                    for child in node.named_children:
                        self._sequence([child], scope.copy() if node.type == "pipeline" else shared)
            case "redirected_statement" if any(_TO_FILE.match(text_of(c)) for c in node.children):
                if text_of(node.children[0]) == "exec":
                    self._manner |= {"redirected"}
                with self._within(self._script, "redirected"):
                    return self._sequence(node.children, scope)
            case kind if kind in _LOOPS:
                self._loop(node, scope)
            case "negated_command":
                self._sequence(node.children, scope)
            case _:
                return self._sequence(node.children, scope)
        return None

    def _assign(self, node: Node, scope: Scope) -> str:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        if "[" in name:
            scope.assign(name.partition("[")[0] + "[@]", UNKNOWN)
            return name
        if value and value.type == "array":
            scope.assign(name, UNKNOWN)
            name += "[@]"
        before = (scope.lookup(name) or "") if node.children[1].type == "+=" else ""
        if value:
            self._walk(value, scope)
        scope.assign(name, before + expand(value, scope))
        return name

    def _declare(self, node: Node, scope: Scope) -> None:
        keyword = node.children[0].type
        exports = keyword == "export" or " -x " in text_of(node)
        for child in node.named_children:
            assigns = child.type == "variable_assignment"
            name = self._assign(child, scope) if assigns else expand(child, scope)
            if keyword == "unset":
                scope.variables.pop(name, None)
            elif not known(name):
                scope.blind = True
            elif exports:
                scope.exported.add(name)

    def _list(self, node: Node, scope: Scope) -> bool | None:
        status = self._walk(node.children[0], scope)
        rest = node.children[2:]
        if status is None:
            branch = scope.copy()
            self._sequence(rest, branch)
            scope.join([branch, scope.copy()])
        elif status == (node.children[1].type == "&&"):
            return self._sequence(rest, scope)
        return status

    def _if(self, clause: Node, others: list[Node], scope: Scope) -> None:
        parts = [child for child in clause.children if not child.type.endswith("_clause")]
        then = next((index for index, part in enumerate(parts) if part.type == "then"), 0)
        status = self._sequence(parts[:then], scope) if then else True
        branches = []
        if status is not False:
            branches.append(scope.copy())
            self._sequence(parts[then:], branches[-1])
        if status is not True:
            branches.append(scope.copy())
            if others:
                self._if(others[0], others[1:], branches[-1])
        scope.join(branches)

    def _case(self, node: Node, scope: Scope) -> None:
        subject, branches = expand(node.child_by_field_name("value"), scope), []
        for item in (child for child in node.children if child.type == "case_item"):
            patterns = [expand(value, scope) for value in item.children_by_field_name("value")]
            certain = "*" in patterns or all(map(known, (subject, *patterns)))
            if certain and not any(fnmatchcase(subject, pattern) for pattern in patterns):
                continue
            branches.append(scope.copy())
            self._sequence(item.children, branches[-1])
            if certain:
                break
        else:
            branches.append(scope.copy())
        scope.join(branches)

    def _loop(self, node: Node, scope: Scope) -> None:
        body = scope.copy()
        if variable := node.child_by_field_name("variable"):
            body.assign(text_of(variable), UNKNOWN)
        with self._within(self._script, "loop"):
            self._sequence(node.children, body)
        scope.join([body, scope.copy()])

    def _command(self, node: Node, scope: Scope) -> bool | None:
        words: list[Word] = []
        own = scope.copy()
        for child in node.named_children:
            if child.type == "variable_assignment":
                own.exported.add(self._assign(child, own))
            elif not child.type.endswith("redirect") and child.type != "comment":
                self._walk(child, scope)
                texts = fields(child.children[0] if child.type == "command_name" else child, scope)
                span = (child.start_byte, child.end_byte) if len(texts) == 1 else None
                words += [Word(text, span) for text in texts]
        match [word.text for word in words]:
            case ["cd" | "pushd", *_, folder]:
                scope.cwd = scope.path(folder)
                return True
            case ["exit" | "return" as keyword, *_]:
                scope.ended = "exit" if keyword == "exit" else "return"
            case ["shift", *rest] if re.fullmatch(r"\d", count := " ".join(rest) or "1"):
                scope.arguments = scope.arguments[:1] + scope.arguments[1 + int(count) :]
            case ["set", *options] if "--" not in options:
                for option in options:
                    if re.fullmatch(r"[-+]\w*a\w*|allexport", option):
                        scope.export_all = "+" not in (option[0], options[0][0])
            case ["set" | "shift", *_]:
                scope.arguments = [scope.arguments[0], *[UNKNOWN] * 9]
            case ["read" | "getopts", *names]:
                scope.variables |= dict.fromkeys([*names, "OPTARG"], UNKNOWN)
            case ["eval", *_]:
                scope.blind = True
            case ["source" | ".", file, *_]:
                self._source(scope.path(file), scope)
            case [name, *arguments] if name in self._functions:
                self._function(name, arguments, scope, own)
            case [name, *arguments]:
                self._start(words, own)
                if name == "exec" and arguments:
                    scope.ended = "exit"
        return None

    def _source(self, path: str, scope: Scope) -> None:
        scope.blind |= not known(path)
        if script := read_script(path):
            outer = scope.variables.get("BASH_SOURCE", "")
            scope.variables["BASH_SOURCE"] = path
            self._enter(script, scope, "sourced")
            scope.variables["BASH_SOURCE"], scope.ended = outer, None

    def _function(self, name: str, arguments: list[str], scope: Scope, own: Scope) -> None:
        body, script = self._functions[name]
        own.arguments = [scope.arguments[0], *arguments]
        with self._within(script, deeper=1):
            self._walk(body, own)
        ended = None if own.ended == "return" else own.ended
        scope.join([replace(own, arguments=scope.arguments, ended=ended)])
