"""One set of remedies for the whole report. Containers that share a line get one value for it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from calibrate.model.keys import value_of
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.rules.finding import Finding
from calibrate.search.remedy import Remedy, line_of
from calibrate.text import some_of
from calibrate.verdict.checker import Judgement

MOST_PASSES, MOST_NAMED = 4, 5


class RemedySet:
    def __init__(self, judgements: Sequence[Judgement]) -> None:
        self._chosen: dict[Hashable, Remedy] = {}
        for _ in range(MOST_PASSES):
            before = dict(self._chosen)
            for judgement in judgements:
                self._choose_for(judgement)
            if before == self._chosen:
                break

    @property
    def remedies(self) -> list[Remedy]:
        return list(self._chosen.values())

    def told(self, finding: Finding, config: Config) -> Finding:
        """With the values that pass it."""
        keys = [key for mend in finding.mends for key in mend if line_of(key, config) in self._chosen]
        said = [Names(config).setting(key, self._chosen[line_of(key, config)].value) for key in keys]
        return replace(finding, passes_with=some_of(said, MOST_NAMED))

    def _choose_for(self, judgement: Judgement) -> None:
        config = judgement.deployment.config
        lines = {key: line_of(key, config) for key in {each.setting for each in self._chosen.values()}}
        start = {key: self._chosen[line].value for key, line in lines.items() if line in self._chosen}
        for key, value in judgement.values(start).items():
            is_new = value != value_of(judgement.deployment.config.credited, key) or key not in config.sources
            chosen = self._chosen.get(line_of(key, config))
            if is_new and (chosen is None or chosen.value != value):
                self._chosen[line_of(key, config)] = Remedy.of(key, value, config)
