"""A change is judged by the harm that it does."""

import subprocess

import pytest

from tests.timers import compose, config_text, deployment, found, nested, remedies, uniform

WORK = {"takes": uniform(5, 90)}


@pytest.fixture
def changed(cli, write):
    def run(old, new, *options):
        write("old.toml", config_text(old))
        return cli("check", write("new.toml", config_text(new)), "--baseline", "old.toml", *options, "--format", "json")

    return run


def queue(lease, limit=300, **work):
    return nested(queue={"preset": "sqs", "timeout": lease, "attempts": 3}, job={"timeout": limit, **work})


def pod(grace, limit=50, **work):
    return nested(pod={"kind": "grace", "timeout": grace}, job={"timeout": limit, **work})


@pytest.mark.parametrize("work", [WORK, {}])
def test_a_real_fix_passes_and_its_revert_fails(changed, work):
    assert changed(queue(30, **work), queue(360, **work), "--strict").code == 0
    assert changed(queue(360, **work), queue(30, **work), "--new-only").code == 1


@pytest.mark.parametrize("grace", [55, 60, 600])
def test_a_grace_period_that_is_raised_as_a_finding_asked_passes_strictly(changed, grace):
    assert changed(pod(30), pod(grace), "--strict").code == 0


def test_with_unknown_work_a_longer_limit_is_at_most_a_warning_unless_it_breaks_a_relation(changed):
    longer = changed({"job": {"timeout": 60}}, {"job": {"timeout": 600}}, "--strict")
    assert (longer.code, found(longer)["regression"]["severity"]) == (0, "warning")
    assert changed({"job": {"timeout": 600}}, {"job": {"timeout": 60}}, "--strict").code == 1
    assert changed(queue(360), queue(360, limit=600), "--new-only").code == 1


def test_a_limit_that_saves_jobs_and_outgrows_its_lease_keeps_its_value_and_the_lease_moves(changed):
    result = changed(queue(120, limit=60, **WORK), queue(120, limit=600, **WORK))
    assert (result.code, list(remedies(result))) == (1, ["timers.queue.timeout"])


@pytest.mark.parametrize("work", [{}, {"takes": 45}, {"takes": 1800, "timeout": 3000}])
@pytest.mark.parametrize(("grace", "code"), [(1, 1), (30, 0), (35, 0)])
def test_new_only_excuses_an_old_error_that_is_no_worse(changed, work, grace, code):
    assert changed(pod(30, **work), pod(grace, **work), "--new-only").code == code


@pytest.mark.parametrize("work", [{}, WORK])
def test_raising_an_inner_limit_does_not_make_an_outer_ones_old_error_worse(changed, work):
    assert changed(pod(30, 50, **work), pod(30, 95, **work), "--new-only").code == 0


def test_to_give_a_job_its_first_limit_is_no_new_fault(changed):
    assert changed(queue(300, "off"), queue(300, 600), "--new-only").code == 0


@pytest.mark.parametrize(("gate", "code"), [(7000, 1), (900, 0), (800, 0)])
def test_new_only_sees_a_gate_get_worse(cli, write, gate, code):
    old, new = write("old.env", "CONVERSATION_TIMEOUT=900"), write("new.env", f"CONVERSATION_TIMEOUT={gate}")
    assert cli("check", new, "--baseline", old, "--new-only").code == code


def commit(folder, *names):
    for command in (
        ["init", "-q"],
        ["add", *names],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qm", "m"],
    ):
        subprocess.run(["git", "-C", folder, *command], check=True)


LEASE = {"LEASE": "timers.queue.timeout"}


@pytest.mark.parametrize(
    ("sources", "tracked", "untracked"),
    [
        ([".env"], {}, {".env": "LEASE=5"}),
        (["rendered.yaml"], {}, {"rendered.yaml": deployment({"LEASE": 5})}),
        (["compose.yaml"], {"compose.yaml": compose(app={"env_file": ".env"})}, {".env": "LEASE=5"}),
        (["compose.yaml"], {"compose.yaml": compose(app={"environment": {"LEASE": "${L:-400}"}})}, {".env": "L=5"}),
    ],
)
def test_what_git_lacks_is_not_its_own_baseline(cli, write, tmp_path, sources, tracked, untracked):
    write("fleet.toml", config_text(queue(400, **WORK), env=LEASE, check={"sources": sources}))
    for name, text in (tracked | untracked).items():
        write(name, text)
    commit(tmp_path, "fleet.toml", *tracked)
    assert cli("check", "--baseline-ref", "HEAD", "--new-only").code == 1
    commit(tmp_path, *untracked)
    assert cli("check", "--baseline-ref", "HEAD", "--new-only").code == 0


def test_an_old_error_of_tracked_values_is_excused_beside_an_untracked_file(cli, write, tmp_path):
    write("fleet.toml", config_text(queue(5, **WORK), env={"LIMIT": "timers.job.timeout"}, check={"sources": [".env"]}))
    write(".env", "LIMIT=300")
    commit(tmp_path, "fleet.toml")
    assert cli("check", "--baseline-ref", "HEAD", "--new-only").code == 0


def test_a_file_that_both_configs_list_is_not_its_own_baseline(cli, write):
    text = config_text(queue(400, **WORK), env=LEASE, check={"sources": ["a.env"]})
    write("a.env", "LEASE=5")
    assert cli("check", write("new.toml", text), "--baseline", write("old.toml", text), "--new-only").code == 1


def services(health="5s", variable="OTHER", value=60, db_grace="10s"):
    check = {"test": "true", "interval": health, "retries": 5}
    db = {"image": "postgres:16", "healthcheck": check, "stop_grace_period": db_grace}
    return compose(app={"environment": {"LEASE": 400, variable: value}, "healthcheck": check}, pg=db)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ({}, {"health": "30s"}, 0),
        ({}, {"db_grace": "1m"}, 0),
        *(
            ({"variable": name}, {"variable": name, "value": 5}, code)
            for name, code in [
                ("ACCESS_TOKEN_EXPIRE_MINUTES", 0),
                ("JWT_TTL", 0),
                ("CACHE_MAX_AGE", 0),
                ("FIRST_TOKEN_TIMEOUT", 1),
                ("JOB_TTL", 1),
                ("LLM_TIMEOUT", 1),
            ]
        ),
    ],
)
def test_strict_minds_only_what_lies_on_the_way_of_a_job(check_timers, write, old, new, code):
    baseline = write("old.yaml", services(**old))
    assert (
        check_timers(queue(400, **WORK), "--baseline", baseline, "--strict", manifest=services(**new), env=LEASE).code
        == code
    )


def workers(**leases):
    """A Deployment for each, whose one container is called app."""
    env = {name: {"LIMIT": 300} | ({"LEASE": lease} if lease else {}) for name, lease in leases.items()}
    return "---\n".join(deployment(env[name]).replace("name: worker", f"name: {name}") for name in leases)


@pytest.mark.parametrize("keys", [{}, {"container": "app"}])
def test_a_variable_that_one_of_two_workers_loses_fails(check_timers, write, keys):
    timers, env = nested(queue={"preset": "sqs", **keys}, job=WORK), LEASE | {"LIMIT": "timers.job.timeout"}
    old = write("old.yaml", workers(a=400, b=400))
    assert check_timers(timers, "--baseline", old, manifest=workers(a=400, b=400), env=env).code == 0
    assert check_timers(timers, "--baseline", old, manifest=workers(a=400, b=None), env=env).code == 1


@pytest.mark.parametrize(("lease", "code"), [(500, 0), (5000, 1)])
def test_a_renamed_worker_is_compared_with_the_one_that_is_gone(check_timers, write, lease, code):
    old, env = write("old.yaml", workers(a=400, b=400)), {"LEASE": "timers.job.timeout"}
    timers = {"job": WORK}
    assert check_timers(timers, "--baseline", old, manifest=workers(a=400, c=lease), env=env).code == code
