"""How to read files. Usual files need none of this."""

from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from rulestream.settings import Checked, SettingError, setting

DATE_FORMATS = ("dmy", "mdy", "ymd", "excel", "unix")
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


@dataclass(frozen=True)
class TextSettings(Checked):
    separator: str | None = setting(None, "What parts the cells of a row. Default: found from the file.")
    encoding: str = setting("utf-8-sig", "The text encoding, such as cp1252 or utf-16.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "x".encode(self.encoding)
        except LookupError:
            raise SettingError(f"--encoding {self.encoding!r} is not a text encoding") from None

    @property
    def mark(self) -> str | None:
        """The separator, for which a shell's `\\t` is a tab."""
        return self.separator and self.separator.replace("\\t", "\t")


@dataclass(frozen=True)
class FileSettings(TextSettings):
    format: str | None = setting(
        None, "A name that `rulestream formats` lists, or a mapping file. Default: found from the file."
    )
    set: dict[str, str] = setting({}, "NAME=VALUE: give every row this field, as in action=purchase.")
    columns: tuple[str, ...] = setting((), "The column names of a file that has no header.")
    split: tuple[str, ...] = setting((), "Columns whose cells are lists, such as A|B.")
    split_on: str = setting("|", "What parts the values of a list.")
    decimal_mark: str | None = setting(None, "Settles what 1,234 and 1.234 mean.", choices=(".", ","))
    date_format: str | None = setting(
        None, f"Settles what 01/02/2027 means: {', '.join(DATE_FORMATS)}, or a strptime pattern."
    )
    timezone: str = setting("UTC", "The zone of times that name none, such as Europe/Paris.")
    log_format: str | None = setting(None, "An access log's Apache LogFormat, if not common or combined.")
    keep_query: tuple[str, ...] = setting(
        ("product_id", "products_id", "id_product", "item_id", "article_id", "page_id", "sku"),
        "In an access log, the query parameters that tell one item from another.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.date_format and self.date_format not in DATE_FORMATS and "%" not in self.date_format:
            raise SettingError(f"--date-format takes {', '.join(DATE_FORMATS)} or a strptime pattern")
        if not self.split_on:
            raise SettingError("--split-on is empty")
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise SettingError(f"--timezone {self.timezone!r} is not a zone like Europe/Paris") from None
