"""What `calibrate check` has found in a folder, in a config, or in both, in each of its forms."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from calibrate.cli.folders import nothing_to_judge
from calibrate.report.document import Report
from calibrate.report.files import with_files
from calibrate.report.repository import repository_report, together
from calibrate.rules.finding import Finding
from calibrate.sources.git import git
from calibrate.sources.origin import Origin

if TYPE_CHECKING:
    from calibrate.evidence.timers.evidence import SeriesUse
    from calibrate.logs.tables import Logs
    from calibrate.verdict.repository import RepositoryVerdict
    from calibrate.verdict.verdict import Verdict

_RULES_ON_FILES = ("changed", "not_read", "stand_in")


@dataclass
class Verdicts:
    """`first` is the first path that was given. What each form needs is imported only for it, as that is slow."""

    logs: "Logs | None"
    first: Path
    of_folder: "RepositoryVerdict | None" = None
    of_config: "Verdict | None" = None

    def exit_status(self) -> int:
        """Raises `InputError` for a folder in which nothing was judged, as that must never pass."""
        if self.of_folder and not self.of_folder.map.ways and not self.of_config:
            raise nothing_to_judge(self.of_folder.repository)
        has_passed = all(verdict.passed for verdict in (self.of_folder, self.of_config) if verdict)
        return 0 if has_passed else 1

    def rendered(self, form: str, *, whole: bool) -> str:
        if form == "junit":
            return self.junit()
        if form == "sarif":
            return self._sarif()
        return self._report(whole=whole).render(form)

    def junit(self) -> str:
        from calibrate.report.junit import junit

        of_folder = self.of_folder.findings if self.of_folder else None
        return junit(self.of_config, of_folder)

    def page(self) -> str:
        from calibrate.report.html import page
        from calibrate.report.map_figure import map_pictures
        from calibrate.report.tree_figure import check_trees

        trees = []
        if self.of_folder:
            trees += map_pictures(self.of_folder.map, self.of_folder.remedies)
        if self.of_config:
            trees += check_trees(self.of_config)
        return page(self._report(whole=True), trees=trees)

    def _sarif(self) -> str:
        from calibrate.report.sarif import sarif

        findings = []
        if self.of_folder:
            prefix = _path_in_git(self.of_folder.repository.folder.root)
            findings += [_with_paths_under(prefix, each) for each in self.of_folder.findings]
        if self.of_config:
            findings += self.of_config.findings
        return sarif(findings, otherwise_in=self.first)

    def _report(self, *, whole: bool) -> Report:
        files = self.logs.files if self.logs else ()
        reports = []
        if self.of_folder:
            reports.append(repository_report(self.of_folder, whole=whole, has_logs=bool(self.logs)))
        if self.of_config:
            from calibrate.report.check import check_report

            reports.append(check_report(self.of_config, files, whole=whole))
        report = together(*reports) if len(reports) > 1 else reports[0]
        if self.logs and self.logs.series:
            from calibrate.report.series import with_series

            report = with_series(report, self.logs.series, self._series_uses(), whole)
        return with_files(report, files, whole)

    def _series_uses(self) -> list["SeriesUse"]:
        judgements = self.of_config.judgements if self.of_config else ()
        of_trees = [use for each in judgements for tree in each.replayed.trees for use in tree.case.evidence.series]
        return [*(self.of_folder.series if self.of_folder else ()), *of_trees]


def _path_in_git(folder: Path) -> Path:
    """The folder's path from the top of its git repository, where SARIF's paths start."""
    output = git(folder, "rev-parse", "--show-prefix") or b""
    return Path(os.fsdecode(output).rstrip("\n"))


def _with_paths_under(prefix: Path, finding: Finding) -> Finding:
    """A finding on the config is left as it is, since its path does not start from the folder."""
    is_in_the_folder = finding.places or finding.rule in _RULES_ON_FILES
    if not (finding.source and is_in_the_folder):
        return finding
    places = tuple(_under(prefix, each) for each in finding.places)
    return replace(finding, source=_under(prefix, finding.source), places=places)


def _under(prefix: Path, place: Origin) -> Origin:
    if place.file is None:
        return place
    return replace(place, file=prefix / place.file)
