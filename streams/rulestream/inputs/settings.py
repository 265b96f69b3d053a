"""Where records' schemas are kept."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rulestream.settings import Checked, SettingError, setting

if TYPE_CHECKING:
    from rulestream.inputs.registry import Registry


@dataclass(frozen=True)
class RegistrySettings(Checked):
    schema_registry: str | None = setting(
        None, "The URL of a registry of Avro and JSON schemas. It may hold USER:PASSWORD@.", secret=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.schema_registry and not self.schema_registry.startswith(("http://", "https://")):
            raise SettingError("--schema-registry takes a URL that starts with http:// or https://")

    def new_registry(self) -> "Registry | None":
        from rulestream.inputs.registry import Registry

        return Registry(self.schema_registry) if self.schema_registry else None
