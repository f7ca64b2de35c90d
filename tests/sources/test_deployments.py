"""What a container really gets, by the rules of its own platform."""

import json

import pytest

from calibrate.errors import InputError
from calibrate.model.sources import load_sources

V = "CONVERSATION_TIMEOUT"


def service(body, name="a"):
    return f"services:\n  {name}:\n    image: x\n    {body}\n"


def workload(container, kind="Deployment", way=("template", "spec"), name="w", others=()):
    spec = {"containers": [{"name": "a", **container}, *others]}
    for key in reversed(way):
        spec = {key: spec}
    return json.dumps({"kind": kind, "metadata": {"name": name}, "spec": spec}) + "\n---\n"


def config_map(name, **data):
    return json.dumps({"kind": "ConfigMap", "metadata": {"name": name}, "data": data}) + "\n---\n"


def env(**values):
    return {"env": [{"name": name, "value": str(value)} for name, value in values.items()]}


def takes(*names, kind="configMapRef", **options):
    return {"envFrom": [{kind: {"name": name, **options}} for name in names]}


@pytest.fixture
def read(write):
    def read(given, beside=None):
        for name, text in (beside or {}).items():
            write(name, text)
        return load_sources([write(name, text) for name, text in given.items()])

    return read


def gates(sources):
    return [each.config.settings.gate.timeout for each in sources.deployments if "gate.timeout" in each.config.sources]


def warnings(sources):
    return " ".join(each.message for each in sources.caveats if each.serious)


@pytest.mark.parametrize(
    ("given", "beside", "expected"),
    [
        ({"c.yml": service("env_file: e")}, {"e": f"{V}=${{GATE:-120}}", ".env": "GATE=900"}, [900]),
        ({"c.yml": service(f"environment: [{V}=900]"), "d.yml": service("env_file: e")}, {"e": f"{V}=120"}, [900]),
        (
            {"c.yml": service('env_file: [base.env, {path: "${STAGE:-prod}.env", required: False}]')},
            {"base.env": f"{V}=120", "prod.env": f"{V}=900"},
            [900],
        ),
        ({"c.yml": service(f"environment: {{{V}: 0120}}")}, {}, [80]),
        ({"c.yml": service(f"environment: [{V}=0120]")}, {}, [120]),
        ({"c.yml": service(f"environment: {{{V}: PT2M}}")}, {}, [120]),
        ({"c.yml": service(f"environment: ['{V}=${{A:-${{B:-120}}}}']")}, {".env": "B=900"}, [900]),
        ({"c.yml": "include: [s/i.yml]"}, {"s/i.yml": service("env_file: e"), "s/e": f"{V}=900"}, [900]),
        (
            {"c.yml": service("extends: {file: b.yml, service: a}")},
            {"b.yml": service(f"environment: [{V}=900]")},
            [900],
        ),
        ({"c.yml": service(f"environment: ['{V}=${{GATE:-120}}']"), "prod.env": "GATE=900"}, {}, [900]),
        ({"c.yml": service(f"environment: [{V}=900]"), ".env": f"{V}=120"}, {}, [900]),
        ({"c.yml": service(f"environment: [{V}=900]\n    env_file: e.env"), "e.env": f"{V}=120"}, {}, [900]),
        (
            {f"{name}/compose.yaml": service(f"environment: [{V}={gate}]") for name, gate in (("x", 900), ("y", 120))},
            {},
            [900, 120],
        ),
        ({"c.yml": service(f"environment: [{V}=900] # café").encode("cp1252")}, {}, [900]),
        ({"a.env": f"{V}=900\r\n".encode("utf-16")}, {}, [900]),
        (
            {"k.yml": workload(env(**{V: 900})), "p.yml": config_map("m", **{V: "120"}) + workload(takes("m"))},
            {},
            [900],
        ),
        ({"k.yml": workload(env(**{V: 900})), "p.yml": workload(env(**{V: 120}))}, {}, [120]),
        ({"k.yml": config_map("m", **{V: "900"}) + workload(takes("m")), "p.yml": config_map("m", X="1")}, {}, [900]),
        (
            {
                "k.yml": config_map("m", **{V: "900"}) + workload(takes("m") | env(**{V: 120})),
                "p.yml": workload({"env": [{"name": V, "$patch": "delete"}]}),
            },
            {},
            [900],
        ),
        (
            {
                "k.yml": workload(env(**{V: 120}))
                + workload(env(**{V: 900}), "ScaledJob", ("jobTargetRef", "template", "spec"))
            },
            {},
            [120, 900],
        ),
        ({"k.yml": workload(env(G=900, **{V: "$(G)"}))}, {}, [900]),
        ({"k.yml": json.dumps({"kind": "Task", "spec": {"steps": [{"image": "x", **env(**{V: 900})}]}})}, {}, [900]),
        ({"k.json": json.dumps([json.loads(workload(env(**{V: 900}, E="😀"))[:-4])], indent="\t")}, {}, [900]),
    ],
)
def test_the_value_that_the_container_gets(read, given, beside, expected):
    assert gates(read(given, beside)) == expected


def test_namesakes_in_one_workload_are_judged_apart(read):
    pods = {
        role: {"template": {"spec": {"containers": [{"name": "a", **env(**{V: gate})}]}}}
        for role, gate in (("head", 900), ("worker", 120))
    }
    sources = read({"k.json": json.dumps({"kind": "Cluster", "metadata": {"name": "c"}, "spec": pods})})
    assert [each.name for each in sources.deployments] == ["Cluster/c/head/a", "Cluster/c/worker/a"]


def test_a_reset_unsets_only_where_compose_does(read):
    reset = {"a.toml": "turn.max_tool_calls = 500", "d.yml": service(f"environment: {{{V}: !reset null}}")}
    assert gates(read({"c.yml": service(f"environment: {{{V}: 900}}"), **reset})) == []
    sources = read({"c.yml": service(f"environment: [{V}=900]"), **reset})
    assert (gates(sources), f"leaves {V} set" in warnings(sources)) == ([900], True)


BOMB = "x-0: &x0 [a]\n" + "".join(f"x-{n + 1}: &x{n + 1} [{', '.join([f'*x{n}'] * 9)}]\n" for n in range(10))
MERGE_BOMB = "x-0: &x0 {a: 1}\n" + "".join(f"x-{n + 1}: &x{n + 1} {{<<: [*x{n}, *x{n}]}}\n" for n in range(40))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k.yml": workload(env(**{V: "${G:-120}"}))}, "a reference that is not filled in"),
        ({"k.yml": workload(env(G=120, **{V: "$$(G)"}))}, "a reference that is not filled in"),
        ({"c.yml": service(f"environment: [G=120, {V}=$(G)]")}, "a reference that is not filled in"),
        ({"c.yml": service(f"environment: ['{V}=120${{G}}']")}, "cannot be resolved"),
        ({"c.yml": service(f"environment: [{V}]")}, "cannot be resolved"),
        ({"k.yml": workload(env(G=120)), "p.yml": workload(env(**{V: "$(G)"}))}, "cannot be resolved"),
        ({"c.yml": service("env_file: ${STAGE}.env")}, "this path needs a variable"),
        ({"k.yml": workload(env(**{V: 120})), "p.yml": "- {op: replace, path: /env/0/value, value: x}"}, "JSON patch"),
        ({"a.toml": "store.retention = 90"}, "a.toml:1: store.retention: 90s is under a day"),
        ({"c.yml": "include: [c.yml]"}, "in a circle"),
        ({"c.yml": service("extends: a")}, "in a circle"),
        ({"c.yml": "include: ['https://user:hunter2@example.org/a.git']"}, "c.yml:1: a remote include is not fetched"),
        ({"c.yml": service(f"environment: [{V}=120]\n    command: sh -c '{V}=900 serve'")}, "c.yml:5: .* not followed"),
        ({"k.yml": workload(env(**{V: 120})), "v.yml": f"env:\n  {V}: 900"}, "v.yml:2: .* not followed"),
        ({"k.yml": workload(env(**{V: 120})) + f"kind: Kustomization\nliterals: [{V}=900]"}, "not followed"),
        ({"k.yml": workload(env(**{V: 120}) | takes("missing"))}, "ConfigMap missing is in none of the files"),
        ({"a.toml": "gate.timeout = 120", "k.yml": workload(takes("missing"))}, "ConfigMap missing is in none"),
        ({"c.yml": BOMB + service(f"environment: {{{V}: *x10}}")}, "over the limit of 1,000,000"),
        ({"c.yml": MERGE_BOMB + service("environment: *x40")}, "over the limit of 1,000,000"),
        ({"c.yml": "services: " + "[" * 120 + "]" * 120}, "over the limit of 100 levels"),
        ({"c.yml": "services: &a {a: *a}"}, "names no anchor"),
        ({"c.yml": service(f"environment: {{{V}: [1]}}")}, "not in the shape"),
        ({"k.yml": workload({"env": [{"name": V, "value": [1]}]})}, "not in the shape"),
    ],
)
def test_what_cannot_be_known_is_refused(read, given, message):
    with pytest.raises(InputError, match=message):
        read(given)


def test_a_mention_that_sets_nothing_is_no_refusal(read):
    container = env(**{V: 120}) | {"args": [f"--gate=$({V})", f"{V}=$({V})"]}
    assert gates(read({"k.yml": workload(container)})) == [120]


@pytest.mark.parametrize(
    "beside", [{"compose.override.yaml": 900}, {"prod.yaml": 900, ".env": "COMPOSE_FILE=compose.yaml:prod.yaml"}]
)
def test_a_file_that_compose_would_add_is_a_warning_if_it_changes_a_setting(read, beside):
    def files(variable):
        return {
            name: service(f"environment: [{variable}=900]") if text == 900 else text for name, text in beside.items()
        }

    main = {"compose.yaml": service(f"environment: [{V}=120]")}
    assert f"{next(iter(beside))}, which was not given" in warnings(read(main, files(V)))
    assert not warnings(read(main, files("PORT")))
    name = next(iter(beside))
    assert not read(main | {name: files(V)[name]}).caveats


WHOLE = workload(env(**{V: "%s"})).replace('"template"', '"selector": {}, "template"')


@pytest.mark.parametrize(
    ("given", "beside", "words"),
    [
        ({"c.yml": service(f"environment: [{V}=900]"), "a.env": f"{V}=120"}, {}, "No env file overrides"),
        ({"c.yml": service(f"environment: ['{V}=${{G:-900}}']"), "a.env": "TAG=1"}, {".env": "G=120"}, "--env-file"),
        ({"c.yml": service(f"environment: ['{V}=${{G:-120}}']\n    env_file: e"), "e": "G=900"}, {}, "--env-file"),
        ({"x/c.yml": service(f"environment: [{V}=900]"), "y/c.yml": service(f"environment: [{V}=120]")}, {}, "merged"),
        ({name: service(f"environment: [{V}=120]") for name in ("compose.yml", "y/compose.yml")}, {}, "project apart"),
        ({"prod/k.yml": WHOLE % 900, "test/k.yml": WHOLE % 120}, {}, "check each alone"),
        ({"k.yml": WHOLE % 120, "z.yml": "kind: Kustomization\npatches: [{path: p.yml}]"}, {}, "not applied"),
    ],
)
def test_files_that_could_be_deployed_in_another_way_are_a_warning(read, given, beside, words):
    assert words in warnings(read(given, beside))


def test_a_dump_of_a_cluster(read):
    old = workload(env(**{V: 900}), "ReplicaSet").replace('"template"', '"replicas": 0, "template"')
    maps = {"kind": "ConfigMapList", "items": [{"metadata": {"name": "m", "namespace": "n"}, "data": {V: "120"}}]}
    given = {
        "k.yml": old + workload(takes("m")).replace('"name": "w"', '"name": "w", "namespace": "n"'),
        "m.json": json.dumps(maps),
    }
    assert gates(read(given)) == [120]
    assert gates(read(given | {"p.yml": config_map("m", **{V: "900"})})) == [900]


def test_a_sidecar_whose_config_map_is_missing_is_a_warning(read):
    sources = read({"k.yml": workload(env(**{V: 900}), others=[{"name": "proxy", **takes("missing")}])})
    assert (gates(sources), "proxy takes the ConfigMap missing" in warnings(sources)) == ([900], True)


def test_an_unseen_secret_is_a_warning_only_where_it_would_win(read):
    known, unseen = takes("m")["envFrom"], takes("s", kind="secretRef")["envFrom"]
    store = config_map("m", **{V: "120"})
    assert f"sets {V}, that wins" in warnings(read({"k.yml": store + workload({"envFrom": known + unseen})}))
    assert not warnings(read({"k.yml": store + workload({"envFrom": unseen + known})}))


def test_check_shows_the_doubts_and_a_waiver_quiets_them(cli, write):
    write("compose.yaml", service(f"environment: ['{V}=${{GATE:-120}}']"))
    write("compose.override.yaml", service(f"environment: [{V}=900]"))

    def said(*files):
        result = cli("check", *files, "compose.yaml", "--seeds", 2, "--format", "json")
        return [(each["severity"], each["message"]) for each in result.json["findings"] if each["setting"] == "sources"]

    (first, override), (second, default) = said()
    assert (first, second, V in override, "GATE unset" in default) == ("warning", "note", True, True)
    waiver = write("a.toml", 'supervisor = "own"\n[waive]\nunseen = "for laptops"')
    assert {severity for severity, _ in said(waiver)} == {"note"}


@pytest.mark.parametrize(("own", "code"), [(900, 1), (120, 0), ("${GATE}", 0)])
def test_an_env_file_does_not_pass_for_what_a_container_sets_itself(cli, write, own, code):
    assert (
        cli("check", write("k.yml", workload(env(**{V: own}))), write("a.env", f"{V}=120"), "--seeds", 2).code == code
    )
