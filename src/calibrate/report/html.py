"""A report as one self-contained HTML page. It runs no script and loads nothing."""

from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from calibrate.report.document import Heading, Report
from calibrate.report.figures import Picture
from calibrate.text import printable


def page(report: Report, pictures: Sequence[Picture]) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, finalize=printable, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    blocks = [(type(block).__name__, block) for block in report.blocks]
    # The pictures follow the summary, which is all that stands before the first heading.
    position = next((n for n, block in enumerate(report.blocks) if isinstance(block, Heading)), len(blocks))
    blocks.insert(position, ("Pictures", report.blocks[0]))
    return template.render(title=report.title, blocks=blocks, pictures=pictures)
