"""Synthetic Compose projects from a seed, and comparing our reading of one with `docker compose config`."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

from calibrate.errors import InputError
from calibrate.model.durations import parse_duration
from calibrate.sources.manifests import read_manifests
from calibrate.sources.referred import Files

NAMES = ("V", "W", "X", "GATE", "A")
OUTER = ("GATE", "A", "B", "EMPTY", "NEVER", "V")
SERVICES = ("agent", "worker", "proxy")
YAML_VALUES = (
    "0120",
    "0x1F",
    "1_000",
    "1.50",
    "1e3",
    "+5",
    "089",
    "off",
    "yes",
    "True",
    "1:30",
    "PT2M",
    "''",
    '"0120"',
)
ENV_FILES = ("a.env", "b.env", "prod.env", "./a.env")


class Project:
    def __init__(self, seed):
        self.random = Random(seed)
        self.files = {}
        self.given = ["compose.yaml"]
        self._folder("")
        self.files["compose.yaml"] = self._document("", main=True)
        for name in self.random.sample(["override.yaml", "sub/patch.yaml", "last.yaml"], self.random.randint(0, 3)):
            self._folder("sub/")
            self.files[name] = self._document("")
            self.given.append(name)
        if self.chance(0.05):
            self.files["compose.yaml"] += "---\n" + self._document("")

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def text(self, depth=0):
        """With references, of which a few are to variables that nothing sets."""
        number = str(self.random.randint(1, 999))
        if self.chance(0.45) or depth > 2:
            return number
        name = self.random.choice(OUTER)
        if self.chance(0.7):
            return f"${{{name}{self.pick(':-', ':-', '-', ':+', '+')}{self.text(depth + 1)}}}"
        if self.chance(0.3):
            return self.text(depth + 1) + self.pick("", "-", " ") + self.text(depth + 1)
        return self.pick(
            f"${name}",
            f"${{{name}}}",
            f"$${name}",
            f"$({name})",
            f"$${{{name}}}",
            "a#b",
            "${B:?why}" if self.chance(0.2) else "$B",
        )

    def _folder(self, folder):
        if f"{folder}a.env" in self.files:
            return
        for name in ENV_FILES[:3]:
            self.files[folder + name] = self._env_file(NAMES)
        if self.chance(0.85):
            self.files[f"{folder}.env"] = "B=7\nEMPTY=\n" + self._env_file(("GATE", "A", "V"))
            self.files[f"{folder}.env"] += self.pick("\n", "\nSTAGE=b\n", "\nSTAGE=none\n")

    def _env_file(self, names):
        lines = []
        for _ in range(self.random.randint(0, 4)):
            name, text = self.random.choice(names), self.text()
            quoted = (
                f'"{text}"',
                f"'{text}'",
                f'"{text}" # why',
                f"{text} # why",
                f'"a\\n\\$A\\"{text}\n"',
                "'\\'\\n'",
            )
            value = self.random.choice(quoted) if self.chance(0.4) else text
            line = self.pick("", "", "", "export ", "  ") + name + self.pick("=", "=", "=", " = ", ": ") + value
            lines.append(self.pick(name, "", "# V=1") if self.chance(0.15) else line)
        end = self.pick("\n", "\n", "\r\n")
        return end.join(lines) + self.pick(end, end, "")

    def _document(self, folder, main=False, depth=0, names=SERVICES):
        text = f"x-shared: &shared {{{self.random.choice(NAMES)}: '{self.text()}', SHARED: 5}}\n"
        if depth < 2 and self.chance(0.3 if main else 0.1):
            text += "include:\n" + "".join(self._include(folder, depth) for _ in range(self.pick(1, 1, 2)))
        names = names if main else self.random.sample(names, self.random.randint(1, 2))
        text += "services:\n"
        for place, name in enumerate(names):
            text += f"  {name}:{'' if main or self.chance(0.95) else ' !override'}\n    image: busybox\n"
            text += self._extends(folder, names[:place], depth) + self._environment(main) + self._env_files()
            if self.chance(0.2):
                text += f"    stop_grace_period: {self.pick('1m30s', '45s', '${B:-9}s', '!reset null')}\n"
            if self.chance(0.05):
                text += "    profiles: [debug]\n"
        return text

    def _inner_file(self, folder, depth, names):
        inner = self.pick("", "parts/")
        self._folder(folder + inner)
        name = f"{inner}part{len(self.files)}.yaml"
        self.files[folder + name] = ""
        self.files[folder + name] = self._document(folder + inner, True, depth + 1, names)
        return name

    def _include(self, folder, depth):
        names = [f"{self.pick('db', 'db', 'cache', 'agent')}"]
        path = self._inner_file(folder, depth, names)
        if self.chance(0.6):
            return f"  - {path}\n"
        if self.chance(0.3):
            patch = f"patch{len(self.files)}.yaml"
            self.files[folder + patch] = f"x-shared: &shared {{X: 1}}\nservices:\n  {names[0]}:\n    image: busybox\n"
            self.files[folder + patch] += self._environment(main=False) + self._env_files()
            path = f"[{path}, {patch}]"
        return f"  - path: {path}\n" + self.pick("", "    env_file: b.env\n", "    env_file: [a.env, b.env]\n")

    def _extends(self, folder, earlier, depth):
        if earlier and self.chance(0.25):
            return f"    extends: {self.pick('%s', '{service: %s}') % self.random.choice(earlier)}\n"
        if depth < 2 and self.chance(0.12):
            return f"    extends: {{file: {self._inner_file(folder, depth, ['first', 'base'])}, service: base}}\n"
        return ""

    def _environment(self, main):
        if self.chance(0.2):
            return ""
        if self.chance(0.05):
            return f"    environment: {self.pick('*shared', '!reset {}', '!reset []')}\n"
        head = f"    environment:{' !override' if self.chance(0.08) else ''}\n"
        names = self.random.sample(NAMES, self.random.randint(1, 3))
        if self.chance(0.4):
            items = (name if self.chance(0.15) else f"'{name}={self.text()}'" for name in names)
            return head + "".join(f"      - {item}\n" for item in items)
        lines = [f"      {name}:{self.pick(' ', ' ', chr(9))}{self._value(main)}\n" for name in names]
        if self.chance(0.2):
            lines.insert(self.random.randint(0, len(lines)), "      <<: *shared\n")
        return head + "".join(lines)

    def _value(self, main):
        if self.chance(0.05 if main else 0.2):
            return "!reset null"
        if self.chance(0.25):
            return self.pick("", "null", *YAML_VALUES)
        return f'"{self.text()}"'

    def _env_files(self):
        if self.chance(0.5):
            return ""
        if self.chance(0.2):
            return f"    env_file: {self.pick(*ENV_FILES, '!reset []', '!override [b.env]')}\n"
        optional = [f'{{path: "${{STAGE:-prod}}.env", required: {word}}}' for word in ("false", "False", '"false"')]
        entries = self.random.choices(
            [*ENV_FILES, *optional, "{path: b.env}", "{path: raw.env, format: raw, required: no}"],
            k=self.random.randint(1, 3),
        )
        self.files["raw.env"] = "# why\nV=\"$A\" # kept\nGATE\nX='1'\n"
        return "    env_file:\n" + "".join(f"      - {entry}\n" for entry in entries)

    def write(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        return [folder / name for name in self.given]


@dataclass
class Comparison:
    """`verdict` is invalid, refused, agrees or differs. `in_doubt` variables agree, and need the shell's own."""

    verdict: str
    detail: str = ""
    variables: int = 0
    in_doubt: int = 0


def real_services(program, paths):
    """The variables and grace period of each, in an empty shell, or else the tool's error."""
    files = [word for path in paths for word in ("--file", path)]
    command = [program, "--project-name", "p", "--profile", "*", *files, "config", "--format", "json"]
    done = subprocess.run(command, env={}, cwd=Path(paths[0]).parent, capture_output=True, text=True, timeout=60)
    if done.returncode:
        return done.stderr
    return {
        name: (
            {
                key: value.replace("$$", "$")
                for key, value in service.get("environment", {}).items()
                if key and value is not None
            },
            parse_duration(service.get("stop_grace_period", "10s")),
        )
        for name, service in json.loads(done.stdout)["services"].items()
    }


def compare(program, paths):
    real = real_services(program, paths)
    if isinstance(real, str):
        return Comparison("invalid", real)
    try:
        containers = read_manifests(paths, Files(), {}).containers
    except InputError as error:
        return Comparison("refused", str(error))
    ours = {
        each.name: (
            {
                name: variable.value
                for name, variable in each.environment.items()
                if name and variable.value is not None
            },
            parse_duration(each.fields["stop_grace_period"].value),
        )
        for each in containers
    }
    if ours != real:
        wrong = [
            f"{name}: {ours.get(name)}, not {real.get(name)}"
            for name in ours | real
            if ours.get(name) != real.get(name)
        ]
        return Comparison("differs", "; ".join(wrong))
    variables = [variable for each in containers for variable in each.environment.values()]
    return Comparison("agrees", "", len(variables), sum(each.unresolved or each.value is None for each in variables))
