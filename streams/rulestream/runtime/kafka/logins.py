"""Logins by token: SASL's OAUTHBEARER, with a token from an OAuth server, a file, or AWS."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote_plus

from aiokafka.abc import AbstractTokenProvider

from rulestream.inputs.fetching import fetch_json, without_login
from rulestream.runtime.kafka.private_aiokafka import notice_refused_tokens
from rulestream.runtime.kafka.settings import MSK_IAM, KafkaSettings
from rulestream.settings import SettingError

RENEW_AT = 0.8  # of a token's life, as Kafka's own client does
RETRY_SECONDS = 2.0
UNSTATED_LIFE = 60.0

Token = tuple[str, float]  # and for how many seconds it is good

log = logging.getLogger(__name__)


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Each new connection asks for a token. Faust's do so from a thread of their own."""

    def __init__(self, fetch: Callable[[], Token], extensions: dict[str, str]) -> None:
        self._fetch = fetch
        self._extensions = extensions
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0
        self._expires_at = 0.0
        self.failure: str | None = None  # of the latest attempt

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        return await asyncio.to_thread(self._current)

    def refused(self, reason: str) -> NoReturn:
        self.failure = f"Kafka refused the login's token: {reason:.300}"
        self._renew_at = min(self._renew_at, time.monotonic() + RETRY_SECONDS)
        raise ConnectionError(self.failure)

    def _current(self) -> str:
        with self._lock:
            now = time.monotonic()
            if now >= self._renew_at:
                self._renew(now)
            if self.failure and now >= self._expires_at:
                raise ConnectionError(self.failure)  # which aiokafka takes as a reason to try again
            return self._token

    def _renew(self, now: float) -> None:
        try:
            self._token, life = self._fetch()
        except Exception as error:  # the AWS libraries raise many kinds
            self.failure = f"no token to log in to Kafka with: {error}"
            self._renew_at = time.monotonic() + RETRY_SECONDS
            log.warning("%s", self.failure)
        else:
            self.failure = None
            self._renew_at = now + life * RENEW_AT
            self._expires_at = now + life


def token_provider(kafka: KafkaSettings) -> Tokens:
    notice_refused_tokens()
    if kafka.sasl_mechanism == MSK_IAM:
        fetch = _from_aws(str(kafka.region))
    elif kafka.oauth_token_file:
        fetch = partial(_from_file, Path(kafka.oauth_token_file))
    else:
        fetch = partial(_from_server, kafka)
    return Tokens(fetch, kafka.sasl_extension)


def _from_file(path: Path) -> Token:
    """Another program keeps the file fresh, so it is read for each connection."""
    return path.read_text().strip(), 0.0


def _from_server(kafka: KafkaSettings) -> Token:
    """OAuth's grant for client credentials: RFC 6749, sections 2.3.1 and 4.4."""
    url = str(kafka.oauth_token_url)
    form = {"grant_type": "client_credentials"} | ({"scope": kafka.oauth_scope} if kafka.oauth_scope else {})
    login = f"{quote_plus(str(kafka.sasl_username))}:{quote_plus(str(kafka.sasl_password))}"
    try:
        granted = fetch_json(url, form, login)
        return granted["access_token"], float(granted.get("expires_in", UNSTATED_LIFE))
    except (OSError, ValueError, KeyError) as error:
        raise OSError(f"{without_login(url)} gave none: {error!r}") from None


def _from_aws(region: str) -> Callable[[], Token]:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise SettingError(f"--sasl-mechanism {MSK_IAM} needs: pip install '.[msk]'") from None

    def fetch() -> Token:
        # A signed token dies with the credentials that signed it, which may be well before its own end.
        token, _expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
        return token, UNSTATED_LIFE

    return fetch
