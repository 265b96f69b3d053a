"""Who may use the API, and how much they may send."""

import ipaddress
import re
from dataclasses import dataclass

from rulestream.settings import Checked, SettingError, setting

HOST = re.compile(r"(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]+)?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class ApiSettings(Checked):
    api_key: str | None = setting(None, "The key that the API asks for. Prefer the variable.", secret=True)
    read_key: str | None = setting(None, "A second key, which cannot post events.", secret=True)
    max_body_kb: int = setting(1024, "The largest request body, in KiB.", least=1, most=65_536)
    picture_hosts: tuple[str, ...] = setting(
        (), "Hosts that the console may load articles' pictures from, such as cdn.shop.example."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for host in self.picture_hosts:
            if not HOST.fullmatch(host):
                raise SettingError(f"--picture-hosts takes hosts such as cdn.shop.example, not {host!r}")
        for key in filter(None, (self.api_key, self.read_key)):
            if not (key.isascii() and key.isprintable() and key == key.strip()):
                raise SettingError("a key must be printable ASCII, with no space or newline at either end")
        if self.api_key and self.api_key == self.read_key:
            raise SettingError("--read-key must differ from --api-key")

    @property
    def any_key(self) -> str | None:
        return self.read_key or self.api_key

    def check_host(self, host: str) -> None:
        if not (self.any_key or is_loopback(host)):
            raise SettingError(
                f"--host {host} opens the API to other machines, so it needs a key: set RULESTREAM_API_KEY"
            )
