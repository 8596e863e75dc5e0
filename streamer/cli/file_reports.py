"""What `load` and `send` print about one file, or about each of several."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamer.cli.output import as_text, print_json
from streamer.errors import InputError

if TYPE_CHECKING:
    from streamer.pipeline.files.report import FileReport
    from streamer.pipeline.files.several import FileResult

_SHOWN_REASONS = 5
COUNTS = ("rejected", "filtered", "duplicates", "forgotten")


class Printer(NamedTuple):
    # The verb is "loaded" or "sent".
    verb: str
    summary: Callable[["FileReport"], str]
    as_json: bool
    counts: tuple[str, ...] = COUNTS

    def run(self, paths: Sequence[Path], handle: Callable[[Path, str], "FileReport"]) -> None:
        """Handle each file, given its path and its name. It fails in the end if any was refused."""
        from streamer.pipeline.files.folders import data_files
        from streamer.pipeline.files.several import each_file

        files = data_files(paths)
        if list(files) == list(paths) and len(paths) == 1:
            self._print_one(handle(paths[0], files[paths[0]]))
            return
        results: list[FileResult] = []
        try:
            for result in each_file(files, handle):
                if not self.as_json:
                    self._print_result(result, results)
                results.append(result)
        finally:
            self._print_totals(results, list(files)[len(results) :])
        if refused := [str(result.path) for result in results if result.error]:
            more = f" and {len(refused) - 1:,} more" if len(refused) > 1 else ""
            raise InputError(
                f"{refused[0]}{more} could not be {self.verb}, for the reason shown. Every"
                f" other file was {self.verb}."
            )

    def _print_one(self, report: "FileReport") -> None:
        if self.as_json:
            print_json(self._as_object(report))
        else:
            print(_columns(report), *self._lines(report), sep="\n")

    def _print_result(self, result: "FileResult", earlier: list["FileResult"]) -> None:
        report = result.report
        lines = self._lines(report) if report else [as_text(f"Not {self.verb}: {result.error}")]
        shown = [one.report.mapping for one in earlier if one.report and one.report.mapping]
        if report and report.mapping and [report.mapping] != shown[-1:]:
            lines.insert(0, _columns(report))
        print(f"{as_text(result.path)}:", *lines, sep="\n  ", flush=True)

    def _print_totals(self, results: list["FileResult"], unfinished: list[Path]) -> None:
        from streamer.pipeline.files.report import FileReport

        reports = [result.report for result in results if result.report]
        total = FileReport()
        for name in ("accepted", *self.counts):
            setattr(total, name, sum(getattr(report, name) for report in reports))
        if self.as_json:
            files = [
                {"file": as_text(path), **(self._as_object(report) if report else {"error": error})}
                for path, report, error in results
            ]
            counts = {name: getattr(total, name) for name in self.counts}
            rest = list(map(as_text, unfinished))
            print_json({self.verb: total.accepted, **counts, "files": files, "unfinished": rest})
            return
        count = len(results) + len(unfinished)
        print(f"In {len(reports):,} of {count:,} files: {self.summary(total)}")
        if unfinished:
            print(as_text(f"It stopped in {unfinished[0]}, and did not reach the files after it."))

    def _lines(self, report: "FileReport") -> list[str]:
        lines = [*report.notes, *([self.summary(report)] if report.mapping else [])]
        reasons = _reasons(report)
        for entry in reasons[:_SHOWN_REASONS]:
            lines.append("  {rows:,} from line {first_line} on: {reason}".format(**entry))
        if len(reasons) > _SHOWN_REASONS:
            lines.append(f"  and {len(reasons) - _SHOWN_REASONS} more reasons, which --json lists")
        return list(map(as_text, lines))

    def _as_object(self, report: "FileReport") -> dict[str, object]:
        details = {name: getattr(report, name) for name in (*self.counts, "mapping", "notes")}
        return {self.verb: report.accepted, **details, "reasons": _reasons(report)}


def _columns(report: "FileReport") -> str:
    from streamer.pipeline.files.report import describe_mapping

    return f"Columns: {describe_mapping(report.mapping)}"


def _reasons(report: "FileReport") -> list[dict[str, object]]:
    return [
        {"reason": reason, "rows": rows, "first_line": report.first_lines[reason]}
        for reason, rows in report.reasons.most_common()
    ]
