"""Reads the modules of a Rust crate, and which other modules each one imports."""

import re
from pathlib import Path

USE = re.compile(r"\buse ([\w:{},*\s]+);")
QUALIFIED_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
INLINE_TESTS = re.compile(r"#\[cfg\((?:all\()?test[^\n]*\n(?:pub(?:\(\w+\))? )?mod \w+ \{")
TEST_ATTRIBUTE = re.compile(r"#\[cfg\(all\(test,.*")


def expand(tree):
    """The paths in a `use` tree such as `a::{b, c::d}`, each as a tuple of names."""
    paths, prefixes, names = [], [()], ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree) + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + names)
        elif token in ",}":
            paths += [prefixes[-1] + names] if names else []
            if token == "}":
                prefixes.pop()
        names = () if token in "{}," else (*names, token)
    return [tuple(name for name in path if name != "self") for path in paths]


class Crate:
    """A module is a tuple of names, and the crate's root is the empty tuple."""

    def __init__(self, src: Path):
        self.code = {}
        for path in src.rglob("*.rs"):
            parts = path.relative_to(src).with_suffix("").parts
            code = re.sub(r"(?m)^\s*//.*", "", path.read_text())
            module = tuple(part for part in parts if part not in ("mod", "lib"))
            if module[-1:] not in (("tests",), ("model",), ("fuzzing",)):
                self.code[module] = TEST_ATTRIBUTE.sub("", INLINE_TESTS.split(code)[0])
        self.uses = {
            module: [path for tree in USE.findall(code) for path in expand(tree)]
            for module, code in self.code.items()
        }

    def resolve(self, module, path):
        """The module that defines `path`, through any re-exports; None for another crate's."""
        if path[0] not in ("crate", "super") and (*module, path[0]) not in self.code:
            return None
        for name in path:
            if name in ("crate", "super"):
                module = module[:-1] if name == "super" else ()
            elif (*module, name) in self.code:
                module = (*module, name)
            else:
                exports = [use for use in self.uses.get(module, []) if use[-1] == name != "*"]
                return self.resolve(module, exports[0]) if exports else module
        return module

    def imports(self):
        """Every pair of a module and another module that it names."""
        for module, code in self.code.items():
            inline = [tuple(it.split("::")) for it in QUALIFIED_PATH.findall(USE.sub("", code))]
            targets = {self.resolve(module, path) for path in self.uses[module] + inline}
            yield from ((module, target) for target in targets - {None, module})

    def cycles(self):
        """Each set of files or folders, within one folder, that all import each other."""
        edges = {}
        for module, target in self.imports():
            for depth, (own, other) in enumerate(zip(module, target, strict=False), 1):
                if own != other:
                    source, sibling = "/".join(module[:depth]), "/".join(target[:depth])
                    edges.setdefault(source, set()).add(sibling)
                    break

        def reachable(start):
            found, pending = set(), [start]
            while pending:
                new = edges.get(pending.pop(), set()) - found
                found |= new
                pending += new
            return found

        reach = {start: reachable(start) for start in edges}
        groups = {frozenset(b for b in reach[a] if a in reach.get(b, ())) for a in reach}
        return sorted(sorted(group) for group in groups if group)
