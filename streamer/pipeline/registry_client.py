"""Requests to a Schema Registry: its logins, and its failures in users' words."""

import base64
import json
import re
import ssl
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

from streamer.config.connections import RegistrySettings
from streamer.errors import SettingsError, UnavailableError
from streamer.pipeline.logins import load_token_provider, tls_context

Answer = dict[str, Any]

_TIMEOUT_SECONDS = 5
# These codes mean that a subject, a version or a schema was not found. Any other 404 may come from
# a proxy or a wrong path.
_NOT_FOUND = (40401, 40402, 40403)
# Python's own error for a header with other characters would repeat the secret.
_HEADER_VALUE = re.compile(r"[ -~]+")


class ForbiddenError(UnavailableError):
    """The registry accepts the login, but does not let it read this."""


class RegistryClient:
    def __init__(self, settings: RegistrySettings) -> None:
        if settings.schema_registry_url is None:
            raise SettingsError("No Schema Registry is set: set STREAMER_SCHEMA_REGISTRY_URL.")
        self.url = settings.schema_registry_url.rstrip("/")
        self._settings = settings
        self._logins = settings.registry_logins()
        self.has_login = bool(self._logins)
        self._tls = tls_context(
            "STREAMER_SCHEMA_REGISTRY",
            settings.schema_registry_ca_file,
            settings.schema_registry_cert_file,
            settings.schema_registry_key_file,
            settings.schema_registry_key_password,
        )
        self._token_provider = None
        if name := settings.schema_registry_token_provider:
            self._token_provider = load_token_provider(name, "SCHEMA_REGISTRY_TOKEN_PROVIDER")

    def get(self, path: str, **query: str) -> Answer | None:
        """The schema at this path, or None if the registry answers that there is none."""
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query)}".rstrip("?"))
        for name, value in self._headers().items():
            request.add_unredirected_header(name, value)
        failure = UnavailableError
        fix = "check that it runs and that `schema_registry_url` is right"
        try:
            with urllib.request.urlopen(
                request, None, _TIMEOUT_SECONDS, context=self._tls
            ) as reply:
                found = json.load(reply)
            if isinstance(found, dict) and isinstance(found.get("schema"), str):
                return found
            cause = "the answer holds no schema"
        except HTTPError as error:
            with error:
                if error.code == HTTPStatus.NOT_FOUND and _error_code(error) in _NOT_FOUND:
                    return None
            cause = f"HTTP {error.code}"
            if error.code == HTTPStatus.UNAUTHORIZED:
                fix = self._login_fix()
            elif error.code == HTTPStatus.FORBIDDEN:
                failure, fix = ForbiddenError, f"{self._login_fix()}, and its right to read {path}"
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", None)
            cause = str(reason or error)
            fix = self._tls_fix(reason if isinstance(reason, OSError) else error) or fix
        raise failure(f"Cannot use the Schema Registry at {self.url} ({cause}): {fix}.")

    def _headers(self) -> dict[str, str]:
        settings = self._settings
        headers = {
            name: value.get_secret_value()
            for name, value in settings.schema_registry_headers.items()
        }
        if settings.schema_registry_username:
            secret = settings.schema_registry_password
            password = secret.get_secret_value() if secret else ""
            pair = f"{settings.schema_registry_username}:{password}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif settings.schema_registry_token:
            headers["Authorization"] = f"Bearer {settings.schema_registry_token.get_secret_value()}"
        elif self._token_provider:
            try:
                headers["Authorization"] = "Bearer " + self._token_provider().strip()
            except Exception as error:
                # Its message is left out, since it may hold the identity provider's secret.
                raise UnavailableError(
                    f"`schema_registry_token_provider` gave no token ({type(error).__name__}):"
                    " check that function, and the server that it asks."
                ) from None
        if not all(map(_HEADER_VALUE.fullmatch, headers.values())):
            raise SettingsError(
                "A token or header for the Schema Registry is not one line of ASCII: check"
                " `schema_registry_token` and `schema_registry_headers`."
            )
        return headers

    def _login_fix(self) -> str:
        if not self._logins:
            return "set `schema_registry_username` and its password, or `schema_registry_token`"
        return "check " + " and ".join(f"`{name}`" for name in self._logins)

    def _tls_fix(self, error: Exception) -> str | None:
        if isinstance(error, ssl.SSLCertVerificationError):
            return "check `schema_registry_ca_file`, and the host in `schema_registry_url`"
        # A server that refuses the client's certificate hangs up, and its alert can get lost.
        if self.url.startswith("https") and isinstance(
            error, ssl.SSLError | ConnectionResetError | BrokenPipeError
        ):
            return "check `schema_registry_url`, and `schema_registry_cert_file` if it needs one"
        return None


def _error_code(error: HTTPError) -> object:
    try:
        return json.load(error)["error_code"]
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None
