"""Writes an HTML page that holds its own figures, and those figures as PNG and PDF beside it."""

import base64
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from fracopt.report.errors import UserError
from fracopt.report.plotting import Chart

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fracopt.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    marked_rows: list[int] = field(default_factory=list)
    is_prose: bool = False


@dataclass(frozen=True)
class Image:
    source: str
    caption: str
    width: int


def save_charts(charts: list[Chart], folder: Path, prefix: str = "") -> list[Image]:
    folder.mkdir(parents=True, exist_ok=True)
    images = []
    for chart in charts:
        png, pdf = (folder / f"{prefix}{chart.name}.{suffix}" for suffix in ("png", "pdf"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the same words
            chart.figure.savefig(png)
            chart.figure.savefig(pdf, metadata={"CreationDate": None})
        source = "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
        images.append(Image(source, chart.caption, round(110 * chart.figure.get_figwidth())))
    return images


def check_replaceable(path: Path) -> None:
    if path.exists() and not re.search(rb"<title>[^<]*fracopt|\A\Z", path.read_bytes()):
        raise UserError(
            f"{path} is not a report of ours, and will not be replaced; give another --out"
        )


def write_page(path: Path, template: str, **values: object) -> Path:
    text = TEMPLATES.get_template(template).render(**values)
    path.write_text(text, encoding="utf-8", errors="replace")
    return path
