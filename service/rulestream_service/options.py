"""Turns a group of settings into flags and environment variables."""

import functools
import types
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any, get_args, get_origin

import click

from rulestream.settings import Checked, flag

Command = Callable[..., Any]


def variable(name: str) -> str:
    return f"RULESTREAM_{name.upper()}"


class Pair(click.ParamType):
    name = "name=value"
    envvar_list_splitter = ","

    def __init__(self, value_type: type, bare: str | None = None) -> None:
        self.bare = bare  # the value of a name that is given alone
        self.value_type = click.types.convert_type(value_type)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name, equals, rest = value.partition("=")
        if not equals and self.bare:
            return name.strip(), self.bare
        if not equals:
            self.fail(f"{value!r} has no '='", param, ctx)
        return name.strip(), self.value_type.convert(rest, param, ctx)


def _option(spec: Field[Any]) -> Callable[[Command], Command]:
    kind: Any = spec.type
    if isinstance(kind, types.UnionType):
        kind = get_args(kind)[0]
    default = spec.default_factory()  # type: ignore[operator]
    names, extra = flag(spec.name), {"type": kind, "default": default}
    if kind is bool:
        names += "/" + flag("no_" + spec.name)
    elif get_origin(kind) is dict:
        extra = {
            "type": Pair(get_args(kind)[1], spec.metadata.get("bare")),
            "multiple": True,
            "callback": lambda _c, _p, pairs: dict(pairs),
        }
    elif get_origin(kind) is tuple:
        extra = {
            "default": ",".join(default),
            "metavar": "A,B",
            "callback": lambda _c, _p, text: _split(text),
        }
    elif "choices" in spec.metadata:
        extra["type"] = click.Choice(spec.metadata["choices"], case_sensitive=False)
    return click.option(
        names, envvar=variable(spec.name), help=spec.metadata["help"], show_default=True, **extra
    )


def _split(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


def given() -> set[str]:
    """Return the names of the running command's settings that a flag or a variable has set."""
    context = click.get_current_context()
    sources = click.core.ParameterSource.COMMANDLINE, click.core.ParameterSource.ENVIRONMENT
    return {name for name in context.params if context.get_parameter_source(name) in sources}


def with_settings(**groups: type[Checked]) -> Callable[[Command], Command]:
    """Give a command the flags of each group, and pass it each group whole under its keyword."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**values: Any) -> Any:
            for keyword, group in groups.items():
                values[keyword] = group(**{spec.name: values.pop(spec.name) for spec in fields(group)})
            return command(**values)

        decorated: Command = run
        for spec in reversed([spec for group in groups.values() for spec in fields(group)]):
            decorated = _option(spec)(decorated)
        return decorated

    return decorate
