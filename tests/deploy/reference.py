"""Writes docs/reference.md from the code: `make reference`."""

from collections import defaultdict
from dataclasses import fields

from rulestream.runtime import earnings
from rulestream.runtime.metrics import COUNTERS, Metrics
from rulestream.settings import Checked, flag
from rulestream_service.cli import main
from rulestream_service.options import variable
from tests.deploy.files import ROOT

PAGE = ROOT / "docs/reference.md"
TEMPLATE = """\
# Reference: settings and metrics

<!-- Written from the code by `make reference`. -->

## Settings

Every setting is a flag and an environment variable: `--max-rating` is `RULESTREAM_MAX_RATING`. The flag wins.
Turn a switch off with `--no-because` or `RULESTREAM_BECAUSE=false`. Repeat a `NAME=VALUE` flag, or join the
pairs with commas in its variable. `rulestream COMMAND --help` also lists a command's own options.

{settings}

## Metrics

`worker` and `serve` publish these at `/metrics` on `--metrics-port`, with the usual `process_*` metrics. Each
process reports its own share, and no label names a user or an item. A labelled series may appear only once it
has something to count. [Alerts](alerts.md) says which values call for action.

{metrics}
"""


def table(header, rows):
    rows = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)


def spelled(value):
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return f"{value:f}".rstrip("0").rstrip(".")
    return f"`{','.join(value) if isinstance(value, tuple) else value}`" if value else ""


def allowed(limits):
    if "choices" in limits:
        return ", ".join(map(spelled, limits["choices"]))
    if "most" in limits:
        return f"{spelled(limits['least'])} to {spelled(limits['most'])}"
    return f"{spelled(limits['least'])} or more" if "least" in limits else ""


def declared(group=Checked):
    """Every setting's field, by its variable and its help."""
    found = {(variable(spec.name), spec.metadata["help"]): spec for spec in fields(group)}
    for subclass in group.__subclasses__():
        found |= declared(subclass)
    return found


def commands(group=main, prefix=""):
    for name, command in sorted(group.commands.items()):
        yield prefix + name, command
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")


def settings():
    """One table for each set of commands that share settings, the worker's first."""
    specs, takers, sections = declared(), defaultdict(list), defaultdict(list)
    for name, command in sorted(commands(), key=lambda pair: pair[0] != "worker"):
        for option in filter(lambda option: option.envvar, command.params):
            takers[option.envvar, option.help].append(f"`{name}`")
    for key, names in takers.items():
        spec = specs[key]
        row = [f"`{flag(spec.name)}`", spelled(spec.default_factory()), allowed(spec.metadata), key[1]]
        sections[", ".join(names)].append(row)
    header = ["Flag", "Default", "Allowed", "Meaning"]
    return "\n\n".join(f"### For {names}\n\n{table(header, rows)}" for names, rows in sections.items())


def metrics():
    """Gauges show their label only once they have a value, so each is given one."""
    source, rows = Metrics(), []
    source.lag = {"events": 0}
    source._sizes["visitors"] = source.tally["predictions", ""] = 1
    for family in source.collect():
        name = family.name + "_total" * (family.type == "counter")
        if family.type == "counter":
            label = COUNTERS[family.name.removeprefix("rulestream_")][0]
        elif family.name.startswith("rulestream_placement_"):
            label = ",".join(earnings.LABELS)
        else:
            label = ",".join(family.samples[-1].labels)
        rows.append([f"`{name}`", family.type, spelled(label), family.documentation])
    return table(["Metric", "Type", "Label", "Meaning"], rows)


def page():
    return TEMPLATE.format(settings=settings(), metrics=metrics())


if __name__ == "__main__":
    PAGE.write_text(page())
