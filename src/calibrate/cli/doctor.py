"""`calibrate doctor`."""

import typer

from calibrate.cli import live_options, options


def doctor(
    config: options.ConfigPath = None, store: live_options.StorePath = None, form: options.Format = options.Form.table
) -> None:
    """Prove each live path alone. Exits 1 if the credentials, NATS, tmux, the store or a notifier fail."""
    from calibrate.live.doctor import examine
    from calibrate.report.live import doctor_report

    report = doctor_report(examine(live_options.settings_from(config), live_options.store_path(store)))
    print(report.render(form))
    raise typer.Exit(1 if report.data["verdict"] == "fail" else 0)
