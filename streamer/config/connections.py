"""Where PostgreSQL, Kafka and the Schema Registry are, and how to log in to them."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator

KafkaOption = bool | int | float | SecretStr
# These are the SASL extensions that RFC 7628 allows. It keeps the name `auth` for the token.
ExtensionName = Annotated[str, Field(pattern=re.compile(r"^(?!auth$)[A-Za-z]+\Z"))]
ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class ConnectionSettings(BaseModel):
    database_url: SecretStr | None = Field(
        None, description="PostgreSQL URL, with libpq's options such as `sslmode`."
    )
    kafka_servers: str | None = Field(None, description="Brokers, as `host:port,host:port`.")
    kafka_client: Literal["kafka-python", "confluent"] = Field(
        "kafka-python",
        description="The client that reads. `confluent` needs the extra of that name.",
    )
    group: str | None = Field(
        None,
        min_length=1,
        description="The Kafka consumer group. By default, the one in the view `default_group`.",
    )
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="How to talk to the brokers."
    )
    kafka_sasl_mechanism: str = Field(
        "PLAIN", description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or another."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_token_provider: str | None = Field(
        None,
        description="For OAUTHBEARER: `module:function`, which returns a token when called.",
    )
    kafka_sasl_extensions: dict[ExtensionName, ExtensionValue] = Field(
        default_factory=dict,
        description="For OAUTHBEARER: what goes with the token, such as `logicalCluster`.",
    )
    kafka_ca_file: Path | None = Field(
        None, description="PEM certificates to trust, in place of the system's."
    )
    kafka_cert_file: Path | None = Field(None, description="The client's PEM certificate.")
    kafka_key_file: Path | None = Field(None, description="The client's PEM private key.")
    kafka_key_password: SecretStr | None = Field(None, description="That key's password.")
    kafka_session_seconds: float = Field(
        10, gt=0, description="How long a silent consumer keeps its partitions."
    )
    kafka_options: dict[str, KafkaOption] = Field(
        default_factory=dict, description="More options for kafka-python, under its own names."
    )
    confluent_options: dict[str, KafkaOption] = Field(
        default_factory=dict, description="More options for librdkafka, under its own names."
    )
    home: Path = Field(
        default_factory=lambda: Path.home() / ".streamer",
        description="The local stack's data. By default `~/.streamer`.",
    )

    @field_validator("kafka_servers")
    @classmethod
    def _are_addresses(cls, servers: str | None) -> str | None:
        if servers is None:
            return None
        # Kafka's own tools take, and ignore, a prefix such as `PLAINTEXT://`.
        addresses = [part.strip().rpartition("://")[2] for part in servers.split(",")]
        for address in addresses:
            found = re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+)(?::([0-9]{1,5}))?", address, re.ASCII)
            if not found or int(found[2] or 0) > 65535:
                raise ValueError("write each broker as host:port, with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _extensions_have_a_token(self) -> Self:
        if self.kafka_sasl_extensions and not self.kafka_token_provider:
            raise ValueError("`kafka_sasl_extensions` go with a token: set `kafka_token_provider`")
        return self


class RegistrySettings(BaseModel):
    schema_registry_url: str | None = Field(
        None,
        pattern=r"^https?://[^@\s]+$",
        description="The Schema Registry, for Avro and Protobuf topics. It holds no password.",
    )
    schema_registry_username: str | None = Field(None, description="Its user, or API key.")
    schema_registry_password: SecretStr | None = Field(None, description="That user's password.")
    schema_registry_token: SecretStr | None = Field(
        None, description="A bearer token for it, in place of a user and password."
    )
    schema_registry_token_provider: str | None = Field(
        None, description="For tokens that expire: `module:function`, which returns one."
    )
    schema_registry_headers: dict[HeaderName, SecretStr] = Field(
        default_factory=dict, description="More HTTP headers for it, such as `target-sr-cluster`."
    )
    schema_registry_ca_file: Path | None = Field(
        None, description="PEM certificates to trust for it, in place of the system's."
    )
    schema_registry_cert_file: Path | None = Field(
        None, description="The client's PEM certificate for it."
    )
    schema_registry_key_file: Path | None = Field(
        None, description="That certificate's PEM private key."
    )
    schema_registry_key_password: SecretStr | None = Field(None, description="That key's password.")

    @model_validator(mode="after")
    def _has_one_authorization(self) -> Self:
        names = [f"schema_registry_{name}" for name in ("username", "token", "token_provider")]
        if len(given := [name for name in names if getattr(self, name)]) > 1:
            raise ValueError(f"Both `{given[0]}` and `{given[1]}` are set: keep one")
        return self

    def registry_logins(self) -> list[str]:
        """The names of the settings in use that tell the registry who is asking."""
        kinds = "username", "password", "token", "token_provider", "headers", "cert_file"
        return [name for kind in kinds if getattr(self, name := f"schema_registry_{kind}")]
