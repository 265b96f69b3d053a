"""Where a long-running process keeps its data, and where it listens."""

from dataclasses import dataclass

from rulestream.inputs.settings import RegistrySettings
from rulestream.settings import SettingError, setting


@dataclass(frozen=True)
class ServerSettings(RegistrySettings):
    data_dir: str = setting("rulestream-data", "Where this process keeps its tables. Each needs its own.")
    host: str = setting("127.0.0.1", "The address that the API listens on.")
    port: int = setting(8080, "The API's port.", least=0, most=65535)
    metrics_host: str | None = setting(None, "The address for metrics and probes. Default: --host.")
    metrics_port: int = setting(9464, "The port of /metrics, /healthz and /readyz.", least=0, most=65535)
    mappings: tuple[str, ...] = setting(
        (), "Mapping files of your own, which posts may name as their format."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.host:
            raise SettingError("--host is empty")

    @property
    def mapping_files(self) -> tuple[str, ...]:
        return self.mappings

    def url_at(self, host: str) -> str:
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
