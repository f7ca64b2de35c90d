"""Our reading of Compose projects against the real tool's. `make results-compose` tries many more."""

import pytest
from pytest_calibrate.rig.programs import program

from tests.conformance.compose_projects import Project, compare

SETS_W_FROM_V = "services: {a: {image: x, environment: [W=$V]}}"


@pytest.fixture(scope="module")
def compose():
    return program("docker-compose", "micromamba install --channel conda-forge")


def test_generated_projects_agree_on_every_variable(compose, tmp_path):
    results = {seed: compare(compose, Project(seed).write(tmp_path / str(seed))) for seed in range(80)}
    assert {seed: each.detail for seed, each in results.items() if each.verdict in ("differs", "refused")} == {}
    assert sum(each.variables for each in results.values()) > 500


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": "name: p", "sub/b.yaml": "services: {a: {image: x, env_file: e}}", "e": "V=1", "sub/e": "V=2"},
        {"a.json": '{\n\t"services": {\n\t\t"a":\t{"image": "x", "environment": {"V": 1e3, "W": true}}}}'},
        {"a.yaml": "x-a: &a {V: 1}\nx-b: &a {V: 2}\nservices: {a: {image: x, environment: *a}}"},
        {"a.yaml": "x-a: [&a {V: 1}, &b {V: 2, W: 2}]\nservices: {a: {image: x, environment: {<<: [*a, *b]}}}"},
        {"a.yaml": "services: {a: {image: x}, b: {image: x}}", "b.yaml": "services: {a: !reset null}"},
        {"a.yaml": "services: {a: {image: x, environment: ['V=${A:-{x}}${A:-a{b}c', 'W=${A:-a}b}$']}}"},
        {"a.yaml": "services: {a: {image: x, environment: [V=1], env_file: e}}", ".env": "V\n", "e": "W=${V:-2}"},
        {"a.yaml": "include: [sub/i.yml]", "sub/i.yml": SETS_W_FROM_V, ".env": "V\n", "sub/.env": "V=1"},
        {
            "a.yaml": "services: {a: {image: x, environment: [V=1]}}",
            "b.yaml": "services: {base: {image: x, environment: [V=2]}, a: {extends: base, environment: [V=1]}}",
        },
        {"a.yaml": "include: [i.yml]\nservices: {a: !override {image: x}}", "i.yml": SETS_W_FROM_V, ".env": "V=1"},
        {
            "a.yaml": "include: [{path: sub/i.yml, project_directory: other}]",
            "sub/i.yml": "services: {a: {image: x, env_file: e, environment: [W=$G]}}",
            **{"other/e": "V=1", "sub/e": "V=2", "other/.env": "G=1", "sub/.env": "G=2"},
        },
    ],
)
def test_forms_that_the_generator_lacks_or_seldom_makes(compose, write, files):
    paths = [write(name, text) for name, text in files.items()]
    result = compare(compose, [path for path in paths if path.suffix in (".yaml", ".json")])
    assert (result.verdict, result.detail) == ("agrees", "")
