"""Paths into a record. The language is JMESPath, with a few functions added."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import jmespath
import orjson
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from rulestream.events.actions import plain
from rulestream.inputs.cells import number, price
from rulestream.inputs.names import column_for, columns_for
from rulestream.inputs.stock import Stock

UNCHANGED = "__debezium_unavailable_value"  # stands for a long value that an update left alone
ANY: Any = {"types": []}
TEXT: Any = {"types": ["string"]}
OBJECT: Any = {"types": ["object"]}


def _parsed(value: Any) -> Any:
    if type(value) is str:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _listed(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


@lru_cache(256)
def _stock(names: tuple[str, ...]) -> Stock:
    return Stock(names)


@lru_cache(256)
def _column(names: tuple[str, ...], role: str) -> str | None:
    if role != "item":
        return column_for(role, names)
    pages = columns_for("page", names)
    return next((name for name in columns_for(role, names) if name not in pages), column_for("id", names))


class _Functions(Functions):
    """docs/inputs.md describes these."""

    @signature(ANY)
    def _func_json(self, value: Any) -> Any:
        return _parsed(value)

    @signature(ANY)
    def _func_number(self, value: Any) -> Any:
        return number(value)

    @signature(ANY, ANY)
    def _func_times(self, one: Any, other: Any) -> float | None:
        factors = [number(one), number(other)]
        return None if None in factors else float(factors[0]) * float(factors[1])

    @signature(ANY, TEXT)
    def _func_split(self, text: Any, mark: str) -> Any:
        return [part for part in map(str.strip, text.split(mark)) if part] if type(text) is str else text

    @signature(ANY, TEXT)
    def _func_has(self, value: Any, name: str) -> bool:
        return type(value) is dict and name in value

    @signature(ANY)
    def _func_pairs(self, entries: Any) -> dict[str, Any]:
        found = {}
        for entry in _listed(_parsed(entries)):
            value = entry.get("value")
            if type(value) is dict:  # BigQuery has a place for each type, and fills one
                value = next((typed for typed in value.values() if typed is not None), None)
            found[str(entry.get("key") or entry.get("name"))] = value
        return found

    @signature(ANY, ANY)
    def _func_visit(self, device: Any, visit: Any) -> Any:
        return f"{device} visit {visit}" if device and visit else device

    @signature(OBJECT, TEXT)
    def _func_entities(self, record: dict[str, Any], schema: str) -> list[Any]:
        """Snowplow's stream has its entities in three columns; its JSON and tables have one for each kind."""
        described = _listed(_data(record.get("unstruct_event")))
        described += _listed(_data(record.get("contexts"))) + _listed(_data(record.get("derived_contexts")))
        found = [entity["data"] for entity in described if entity["schema"].startswith(f"iglu:{schema}/")]
        for name in _entity_columns(tuple(record), schema):
            found += _listed(_parsed(record[name]))
        return found

    @signature(OBJECT, TEXT)
    def _func_column(self, row: dict[str, Any], role: str) -> Any:
        name = _column(tuple(row), role)
        return name and row[name]

    @signature(OBJECT)
    def _func_for_sale(self, row: dict[str, Any]) -> bool | None:
        return _stock(tuple(row)).for_sale(row)

    @signature(OBJECT)
    def _func_attributes(self, row: dict[str, Any]) -> dict[str, Any]:
        fields = {_column(tuple(row), role) for role in ("item", "available", "expires")}
        return {
            name: price(name, value)
            for name, value in row.items()
            if name not in fields and not name.startswith("__") and value != UNCHANGED
        }


def _data(self_describing: Any) -> Any:
    return _parsed(self_describing)["data"] if self_describing else None


@lru_cache(256)
def _entity_columns(names: tuple[str, ...], schema: str) -> list[str]:
    """As in contexts_com_acme_product_1, or with the whole version, _1_0_2."""
    wanted = (f"contexts{plain(schema)}", f"unstructevent{plain(schema)}")
    return [name for name in names if plain(name).rstrip("0123456789") in wanted]


# One interpreter serves every path: `search` would build another for each record.
_interpreter = TreeInterpreter(jmespath.Options(custom_functions=_Functions()))
_evaluate: Callable[[Any, Any], Any] = _interpreter.visit


Find = Callable[[Any], Any]


def _finder(tree: Any) -> Find:
    """Most paths are only keys, dots and `||`. Those skip the interpreter, for speed."""
    parts = [_finder(child) for child in tree["children"] if isinstance(child, dict)]
    match tree["type"], parts:
        case "field", _:
            key = tree["value"]
            return lambda record: record.get(key) if type(record) is dict else None
        case "subexpression", [outer, inner]:
            return lambda record: inner(outer(record))
        case "or_expression", [first, second]:
            return lambda record: found if (found := first(record)) or _is_zero(found) else second(record)
    return partial(_evaluate, tree)


def _is_zero(value: Any) -> bool:
    """JMESPath takes the number 0 for true."""
    return value == 0 and value is not False


class Path:
    """A compiled expression. Raises ValueError if the text is none.

    >>> Path("properties.sku || properties.id").find({"properties": {"id": 7}})
    7
    """

    def __init__(self, text: str) -> None:
        self.text = text
        tree = jmespath.compile(text).parsed
        for node in _nodes(tree):
            if node["type"] == "function_expression" and node["value"] not in _Functions.FUNCTION_TABLE:
                raise ValueError(f"there is no function {node['value']}()")
        self.names: set[str] = {node["value"] for node in _nodes(tree) if node["type"] == "field"}
        self.find = _finder(tree)

    def holds(self, record: Any) -> bool:
        value = self.find(record)
        return bool(value) or _is_zero(value)


def _nodes(tree: Any) -> Iterator[Any]:
    if isinstance(tree, dict):
        yield tree
        for child in tree["children"]:
            yield from _nodes(child)
