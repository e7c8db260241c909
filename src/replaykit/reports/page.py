"""The frame of every HTML page: one file, with no script and nothing fetched."""

from __future__ import annotations

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from replaykit.reports.text import printable
from replaykit.version import __version__


def render_page(template: str, **values: object) -> str:
    """Fill a file of `templates/` that extends page.html.j2. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("replaykit.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    return environment.get_template(template).render(version=__version__, **values)
