"""`streamer review` in the terminal. Each decision is stored as its key is pressed."""

import difflib
import sys

import typer

from streamer.catalogue.offers import review
from streamer.catalogue.offers.review import Case
from streamer.cli.output import as_text
from streamer.database.connections import Database
from streamer.database.failures import QueryError

_MOST_CHOICES = 9
# PostgreSQL's codes for a product that has gone meanwhile, and for a name that is too long.
_REFUSALS = ("P0002", "22023")


class Review:
    def __init__(self, database: Database, reason: str | None) -> None:
        self._database = database
        self._reason = reason
        self._decided: list[Case] = []
        self._skipped: set[str] = set()

    def run(self) -> None:
        case = self._next()
        if case is None:
            print("Nothing is waiting for review.")
            return
        while case:
            _show(case)
            try:
                case = self._answer(case)
            except QueryError as error:
                if error.code not in _REFUSALS:
                    raise
                print(as_text(error.cause))
                case = self._next()
        print(f"\nProducts: {len(self._decided):,} decided, {len(self._skipped):,} skipped.")

    def _next(self) -> Case | None:
        return review.next_case(self._database, self._reason, self._skipped)

    def _answer(self, case: Case) -> Case | None:
        """Act on the first key that means something here, and return what to show next."""
        choices = _numbered(case.suggestions) | ({"k": case.category} if case.category else {})
        while (key := _key()) not in (*choices, "c", "d", "s", "q", *"u" * bool(self._decided)):
            pass
        if key == "q":
            return None
        if key == "u":
            review.withdraw(self._database, self._decided[-1].product_id)
            print("Undone.")
            return self._decided.pop()
        if key == "s":
            self._skipped.add(case.product_id)
            return self._next()
        if key == "d":
            review.delete(self._database, case.product_id)
            print("Deleted. `set_category` can bring it back.")
        elif chosen := choices.get(key) or self._typed():
            review.set_categories(self._database, case.product_id, case.with_category(chosen))
            print(f"Set to {as_text(chosen)}.")
        else:
            return case
        self._decided.append(case)
        return self._next()

    def _typed(self) -> str | None:
        """A name that does not exist is searched for, so that a typo makes no new category."""
        print("Category: ", end="", flush=True)
        names = review.category_names(self._database)
        if not (text := sys.stdin.readline().strip()) or text in names:
            return text or None
        found = [name for name in names if text.casefold() in name.casefold()]
        choices = _numbered(found or difflib.get_close_matches(text, names)) | {"n": text}
        for key, name in choices.items():
            print(f"  {key}  {'a new category: ' * (key == 'n')}{as_text(name)}")
        print("Any other key goes back.", flush=True)
        return choices.get(_key())


def _show(case: Case) -> None:
    typer.secho(f"\n{as_text(case.title)}  ({as_text(case.product_id)})", bold=True)
    if case.category:
        print(f"  k  keep it in {as_text(case.category)}")
    for key, name in _numbered(case.suggestions).items():
        print(f"  {key}  {as_text(name)}" + f"  ({case.probability:.0%})" * (key == "1"))
    print("  c  another category   d  delete   s  skip   u  undo   q  quit", flush=True)


def _numbered(names: list[str]) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names[:_MOST_CHOICES], 1)}


def _key() -> str:
    """Keys may also come from a pipe. Its end, like Ctrl-D, quits."""
    if not sys.stdin.isatty():
        while (key := sys.stdin.read(1)).isspace():
            pass
        return key.lower() or "q"
    try:
        return typer.getchar().lower()
    except EOFError:
        return "q"
