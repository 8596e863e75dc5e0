"""Find the schemas of one topic in a Schema Registry."""

from collections import defaultdict
from urllib.parse import quote

from streamer.config.connections import RegistrySettings
from streamer.pipeline.decode.wire import HiddenSchemaError, Schema
from streamer.pipeline.registry_client import Answer, ForbiddenError, RegistryClient


class Registry:
    def __init__(self, settings: RegistrySettings, topic: str) -> None:
        self._client = RegistryClient(settings)
        self._topic = topic
        # The schemas that were found, by subject and then by id.
        self._schemas: dict[str, dict[int, Schema]] = defaultdict(dict)

    def schema(self, schema_id: int, is_key: bool = False) -> Schema | None:
        """None if the registry has none such. Raises UnavailableError if that is not sure."""
        subject = f"{self._topic}-{'key' if is_key else 'value'}"
        schemas = self._schemas[subject]
        # Ids are positive 32-bit numbers. A registry answers others with an error of another kind.
        if schema_id not in schemas and 0 < schema_id < 2**31:
            found = self._by_id(schema_id, subject)
            if found is None:
                if not self._is_readable(subject):
                    raise self._hidden(f"neither schema {schema_id} nor subject `{subject}`")
                # The permission may have been granted only since the first request.
                found = self._by_id(schema_id, subject)
            references: dict[str, str] = {}
            if found is not None and self._collect(found, references, set()):
                kind = found.get("schemaType") or "AVRO"
                schemas[schema_id] = Schema(kind, found["schema"], references)
        return schemas.get(schema_id)

    def _by_id(self, schema_id: int, subject: str) -> Answer | None:
        """Each schema context has its own ids, and the subject says which context is meant.

        A producer may name its subjects after the record and not the topic, so the id is also asked
        for alone.
        """
        path = f"/schemas/ids/{schema_id}"
        return self._client.get(path, subject=subject) or self._client.get(path)

    def _version(self, subject: str, version: int | str, **query: str) -> Answer | None:
        return self._client.get(f"/subjects/{quote(subject, safe='')}/versions/{version}", **query)

    def _is_readable(self, subject: str) -> bool:
        """Whether the registry can be believed when it says that an id is unknown.

        Karapace says the same of a schema that this login may not read. Its permissions are by
        subject, so an id is really unknown if another of the topic's schemas is served now.
        """
        if self._schemas[subject] and self._by_id(max(self._schemas[subject]), subject):
            return True
        try:
            # Older releases of Karapace forbid the subject. Newer ones say that there is none.
            if self._version(subject, "latest") or not self._client.has_login:
                return True
        except ForbiddenError:
            return False
        # Keys that only look as if they had a schema id, such as UUIDs, have no subject at all.
        return subject.endswith("-key") and self._is_readable(f"{self._topic}-value")

    def _collect(self, parent: Answer, texts: dict[str, str], seen: set[str]) -> bool:
        """Add the schemas that `parent` refers to. False if one is gone."""
        for reference in parent.get("references") or ():
            if reference["name"] in seen:
                continue
            seen.add(reference["name"])
            subject = _in_context_of(parent.get("subject") or "", reference["subject"])
            found = self._version(subject, int(reference["version"]), deleted="true")
            if found is None and self._client.has_login:
                # Registries refuse to delete a schema that another refers to.
                raise self._hidden(f"a schema, but not its reference to subject `{subject}`")
            if found is None or not self._collect(found | {"subject": subject}, texts, seen):
                return False
            texts[reference["name"]] = found["schema"]
        return True

    def _hidden(self, shown: str) -> HiddenSchemaError:
        return HiddenSchemaError(
            f"The Schema Registry at {self._client.url} shows {shown}, which `{self._topic}` needs:"
            " let this login read that subject, or correct `schema_registry_url`."
        )


def _in_context_of(parent: str, subject: str) -> str:
    """A subject in a context is `:.CONTEXT:NAME`. One with none is in its parent's."""
    if parent.startswith(":.") and not subject.startswith(":."):
        return f":{parent.split(':')[1]}:{subject}"
    return subject
