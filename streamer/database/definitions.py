"""Replacing Streamer's views and functions with those of the files in */sql/.

One that keeps its shape is replaced in place, so grants and users' own objects stay on it. Any
other is retired: it is set aside, and dropped once nothing depends on it. Users' objects are never
changed, wherever they live: the table `definitions` tells Streamer's from theirs.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from psycopg2 import errorcodes

from streamer.database.connections import Connection
from streamer.database.failures import QueryError, translated
from streamer.database.statements import Statements, run_generated, run_script
from streamer.errors import SchemaError

SQL = Statements(__file__)

# A name and a type.
Field = list[str]


class Definition(NamedTuple):
    oid: int
    # VIEW or ROUTINE, as ALTER and DROP call it.
    kind: str
    schema: str
    name: str
    # The qualified name, with a function's argument types.
    identity: str
    inputs: list[Field]
    outputs: list[Field]
    defaults: int
    # A function's result, and its text from the name to the body.
    result: str | None
    header: str | None
    volatile: bool

    @property
    def public(self) -> bool:
        return self.schema == "streamer"

    def is_namesake(self, other: "Definition") -> bool:
        return (self.kind, self.schema, self.name) == (other.kind, other.schema, other.name)

    def can_become(self, new: "Definition") -> bool:
        """Whether CREATE OR REPLACE can turn this into `new`. A view may gain columns."""
        return (
            (self.identity, self.inputs, self.result) == (new.identity, new.inputs, new.result)
            and self.outputs == new.outputs[: len(self.outputs)]
            and self.defaults <= new.defaults
        )


def definition_files() -> list[Path]:
    """Each folder's views and functions. The numbers in their names give the order to run them."""
    return sorted(Path(__file__).parents[1].glob("**/sql/*.sql"), key=lambda file: file.name)


def record_first_release(connection: Connection) -> None:
    """Release 0.1.0 kept no list of what it defined."""
    names = files("streamer.migrations") / "versions" / "0005_definitions.txt"
    SQL.record_first_release(connection, identities=names.read_text("utf-8").splitlines())


def own_views(connection: Connection) -> list[int]:
    """The latest first, so a view comes before those that it reads, as in a reader's locks."""
    return [own.oid for own in reversed(_own(connection)) if own.kind == "VIEW"]


@contextmanager
def replacing_definitions(connection: Connection) -> Iterator[None]:
    """Within the block no definition depends on a table, so the tables can change in any way."""
    old = _own(connection)
    oids = [own.oid for own in old]
    users_of = {row.oid: row.users for row in SQL.users_objects(connection, oids=oids)}
    # A private one under a user's object may have to go on as it is.
    detachable = [own.oid for own in old if own.public or own.oid not in users_of]
    run_generated(connection, SQL.detach(connection, oids=detachable))
    yield
    wanted = _rehearse(connection, old) if old else []
    retired = [own for own in old if not any(map(own.can_become, wanted))]
    for own in retired:
        # A call that began before the upgrade may yet reach a private function by its name.
        if own.public or own.volatile or any(map(own.is_namesake, wanted)):
            _set_aside(connection, own)
    added = _run_files(connection)
    run_generated(
        connection, SQL.close_functions(connection, oids=[new.oid for new in added if new.public])
    )
    for own in retired:
        _hand_over(connection, own, added, users_of.get(own.oid))
    run_generated(connection, SQL.drop_triggers(connection, oids=[own.oid for own in retired]))
    # Setting aside has changed some identities.
    identity = {each.oid: each.identity for each in _catalogue(connection)}
    SQL.record(
        connection,
        identities=[identity[own.oid] for own in (*old, *added)],
        retired=[identity[own.oid] for own in retired],
    )


def drop_retired(connection: Connection) -> None:
    """Drop each retired definition that nothing depends on any more."""
    dropped = True
    while dropped:
        dropped = False
        for identity in SQL.retired(connection).scalars().all():
            kind = "ROUTINE" if identity.endswith(")") else "VIEW"
            try:
                with translated(), connection.begin_nested():
                    run_script(connection, f"DROP {kind} IF EXISTS {identity}")
                    SQL.forget(connection, identity=identity)
                dropped = True
            except QueryError as error:
                if error.code != errorcodes.DEPENDENT_OBJECTS_STILL_EXIST:
                    raise


def _catalogue(connection: Connection) -> list[Definition]:
    return [Definition(*row) for row in SQL.catalogue(connection)]


def _own(connection: Connection) -> list[Definition]:
    identities = set(SQL.recorded(connection).scalars())
    return [each for each in _catalogue(connection) if each.identity in identities]


def _rehearse(connection: Connection, old: Sequence[Definition]) -> list[Definition]:
    """What the files define, found by running them as on a new database and rolling that back."""
    with connection.begin_nested() as rehearsal:
        for own in old:
            _set_aside(connection, own)
        try:
            with translated():
                wanted = _run_files(connection, replace=False)
        except QueryError as error:
            if error.code not in (errorcodes.DUPLICATE_FUNCTION, errorcodes.DUPLICATE_TABLE):
                raise
            raise SchemaError(
                "An object of yours has a name that this release of Streamer needs"
                f" ({error.cause}): rename it, and run `streamer migrate` again."
            ) from None
        rehearsal.rollback()
    return wanted


def _run_files(connection: Connection, *, replace: bool = True) -> list[Definition]:
    """Return the definitions that were not there before."""
    before = {each.oid for each in _catalogue(connection)}
    text = "\n".join(file.read_text("utf-8") for file in definition_files())
    if not replace:
        text = re.sub(r"CREATE OR REPLACE (?!TRIGGER)", "CREATE ", text)
    # A comment that gives no arguments is for the function of that name which was written last.
    first, *rest = re.split(r"^COMMENT ON FUNCTION ([\w.]+)(?=\s+IS\b)", text, flags=re.MULTILINE)
    run_script(connection, first)
    for name, script in zip(rest[::2], rest[1::2], strict=True):
        function = SQL.written_last(connection, name=name).scalar_one()
        run_script(connection, f"COMMENT ON FUNCTION {function}{script}")
    return [each for each in _catalogue(connection) if each.oid not in before]


def _set_aside(connection: Connection, own: Definition) -> None:
    """Give it a private name that nothing else will want."""
    if own.name.endswith(f"_{own.oid}"):
        return
    name, (_, bracket, arguments) = f"{own.name}_{own.oid}", own.identity.partition("(")
    script = f"ALTER {own.kind} {own.identity} RENAME TO {name};"
    if own.public:
        script += f"ALTER {own.kind} streamer.{name}{bracket}{arguments} SET SCHEMA streamer_data"
    run_script(connection, script)


def _hand_over(
    connection: Connection, old: Definition, added: Sequence[Definition], users: str | None
) -> None:
    """Pass a retired definition's grants, and its callers, to what now has its name."""
    successors = sorted(filter(old.is_namesake, added), key=lambda new: len(new.inputs))
    for new in successors:
        run_generated(connection, SQL.copy_grants(connection, old=old.oid, new=new.identity))
    if not (old.public and users):
        return
    header = next(each.header for each in _catalogue(connection) if each.oid == old.oid)
    for new in successors if header else ():
        if body := _forwarding(old, new):
            run_script(connection, f"CREATE OR REPLACE {header} BEGIN ATOMIC {body}; END")
            return
    raise SchemaError(
        f"This release has nothing that can stand in for {old.identity}, which is used by {users}:"
        " change or drop what uses it, and run `streamer migrate` again."
    )


def _forwarding(old: Definition, new: Definition) -> str | None:
    """A query that gives the old function's result by calling the new one, if there is one."""
    inputs, outputs = _places(old.inputs, new.inputs), _places(old.outputs, new.outputs)
    required = range(len(new.inputs) - new.defaults)
    if inputs is None or outputs is None or not set(required) <= set(inputs):
        return None
    named = inputs != list(range(len(inputs)))
    arguments = ", ".join(
        f'"{new.inputs[place][0]}" => ' * named + f"${number}::{new.inputs[place][1]}"
        for number, place in enumerate(inputs, 1)
    )
    columns = ", ".join(f"c{place}" for place in range(len(new.outputs)))
    selected = ", ".join(
        f"called.c{place}::{kind}" for place, (_, kind) in zip(outputs, old.outputs, strict=True)
    )
    return f"SELECT {selected} FROM {new.schema}.{new.name}({arguments}) AS called ({columns})"


def _places(old: Sequence[Field], new: Sequence[Field]) -> list[int] | None:
    """Where each old field is among the new ones: under its name, or else in its old place."""
    names = [name for name, _ in new]
    places = [
        names.index(name) if name and name in names else at for at, (name, _) in enumerate(old)
    ]
    return places if len(set(places) & set(range(len(new)))) == len(old) else None
