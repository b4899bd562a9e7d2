"""The reference of the Python package, made from its source, so that no wheel has to be built."""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "python/sandlot"
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns):\n((?: {4}.*\n?)+)", re.MULTILINE)
LONGEST_SIGNATURE = 80


def statements_of(module: str) -> list[ast.stmt]:
    return ast.parse((PACKAGE / f"{module}.py").read_text(encoding="utf-8")).body


def name_of(statement: ast.stmt) -> str | None:
    """The name that a statement defines."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return None


def docstring_of(statement: ast.stmt, body: list[ast.stmt]) -> str:
    """As Markdown. The docstring of an assignment is the string after it in `body`."""
    text = ""
    match statement, body[body.index(statement) + 1 :]:
        case (ast.FunctionDef() | ast.ClassDef() as definition, _):
            text = ast.get_docstring(definition) or ""
        case _, [ast.Expr(value=ast.Constant(value=str(string))), *_]:
            text = string

    def as_a_list(section: re.Match[str]) -> str:
        entries = re.sub(r"^(\w+):", r"- `\1`:", textwrap.dedent(section[2]), flags=re.MULTILINE)
        return f"**{section[1]}**\n\n{entries}"

    return SECTION.sub(as_a_list, text)


def signature_of(statement: ast.stmt) -> str:
    if not isinstance(statement, ast.FunctionDef):
        return ast.unparse(statement)
    parameters = ast.unparse(statement.args)
    if len(parameters) > LONGEST_SIGNATURE:
        parameters = "\n    " + re.sub(r", (?=\*|\w+:)", ",\n    ", parameters) + ",\n"
    returns = f" -> {ast.unparse(statement.returns)}" if statement.returns else ""
    decorators = "".join(f"@{ast.unparse(it)}\n" for it in statement.decorator_list)
    return f"{decorators}def {statement.name}({parameters}){returns}"


def members_of(definition: ast.ClassDef, module: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Each public member's signature and docstring, including those from a private base class."""
    for member in definition.body:
        name, docstring = name_of(member) or "_", docstring_of(member, definition.body)
        if not name.startswith("_") or (name == "__init__" and docstring):
            yield signature_of(member), docstring
    bases = [ast.unparse(base) for base in definition.bases]
    for other in module:
        if isinstance(other, ast.ClassDef) and other.name.startswith("_") and other.name in bases:
            yield from members_of(other, module)


def entry(name: str, module: list[ast.stmt]) -> Iterator[str]:
    (definition,) = [it for it in module if name_of(it) == name]
    yield f"### `{name}`"
    if not isinstance(definition, ast.ClassDef):
        yield f"```python\n{signature_of(definition)}\n```\n\n{docstring_of(definition, module)}"
        return
    yield docstring_of(definition, module)
    members = list(members_of(definition, module))
    if undescribed := [signature for signature, docstring in members if not docstring]:
        yield "\n".join(["```python", *undescribed, "```"])
    for signature, docstring in members:
        if docstring:
            yield f"```python\n{signature}\n```\n\n{docstring}"


def page() -> str:
    package = statements_of("__init__")
    (public,) = [
        ast.literal_eval(it.value)
        for it in package
        if isinstance(it, ast.Assign) and name_of(it) == "__all__"
    ]
    module_of = {
        alias.name: it.module
        for it in package
        if isinstance(it, ast.ImportFrom) and it.module
        for alias in it.names
    }
    parts = []
    for heading, is_wanted in [("Functions", str.islower), ("Classes and types", str.isupper)]:
        parts.append(f"## {heading}")
        for name in public:
            if is_wanted(name[0]):
                parts += entry(name, statements_of(module_of[name]))
    return "\n\n".join(parts)
