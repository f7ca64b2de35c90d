import time

import pytest
from pytest_calibrate.rig import until


@pytest.mark.parametrize("link", [False, True], ids=["another store", "a symlink to the same"])
def test_a_second_daemon_on_a_pane_is_refused_until_the_first_dies(fleet, link):
    fleet.tmux.agent("cto")
    first, other = fleet.watch(), fleet.folder / "other.db"
    if link:
        other.symlink_to(fleet.store)
    refused = fleet.calibrate("watch", "--store", other)
    assert (refused.returncode, "another `calibrate watch` already" in refused.stderr) == (2, True)

    first.kill(), first.wait()
    fleet.start("watch", "--store", other)
    assert until(lambda: fleet.log.count("watching cto") == 2)


def test_daemons_on_different_panes_of_one_server_both_run(fleet):
    fleet.tmux.agent("cto"), fleet.tmux.agent("other")
    fleet.watch()
    fleet.configure(watch={"panes": ["other"]})
    fleet.start("watch", "--store", fleet.folder / "other.db")
    assert until(lambda: "watching other" in fleet.log)


def test_a_pane_that_appears_later_goes_to_one_daemon_and_the_other_says_so(fleet):
    fleet.tmux.agent("first")
    fleet.watch()
    fleet.start("watch", "--store", other := fleet.folder / "other.db")
    until(lambda: fleet.log.count("watching cto") == 2)
    fleet.tmux.agent("cto")
    until(lambda: "serves this pane" in fleet.log)
    until(
        lambda: sorted(fleet.calibrate("status", "--store", each).returncode for each in (fleet.store, other)) == [0, 1]
    )
    assert fleet.log.count("ALERT [critical] panes") == 1


def test_a_dry_run_beside_the_daemon_leaves_its_store_alone(fleet):
    fleet.tmux.agent("cto")
    daemon = fleet.watch()
    fleet.start("watch", "--dry-run")
    until(lambda: "recording cto" in fleet.log)
    time.sleep(1.1)  # tmux counts activity in whole seconds.
    fleet.tmux.attach("cto")
    fleet.send("go")
    until(lambda: fleet.handled() and fleet.events("checkin"))
    assert (len(fleet.events("checkin")), fleet.state("daemon")["process"][0]) == (1, daemon.pid)
