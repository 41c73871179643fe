"""The report's file, and the names that may stand in it."""

import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from tile_segment.errors import TileSegmentError
from tile_segment.report.document import is_report
from tile_segment.storage import files


def report_beside(table: str) -> str:
    return os.path.splitext(table)[0] + ".html"


def table_beside(report: str) -> str:
    return os.path.splitext(report)[0] + ".parquet"


def find_report(name: str) -> str:
    """`name` is any output of a run, their folder, or the input beside its default outputs."""
    url = files.absolute(name)
    if not files.exists(url):
        raise TileSegmentError(f"{url} does not exist. Check the path.")
    folder, stem = url.rpartition("/")[0], os.path.splitext(url)[0]
    beside = [f"{stem}.html", f"{stem}.segmented.html", f"{folder}/instances.html"]
    candidates = [f"{url}/instances.html"] if files.is_folder(url) else beside
    for candidate in filter(files.exists, candidates):
        return candidate
    raise TileSegmentError(
        f"{url} has no report, as {candidates[0]} is missing. Name an output of `tile-segment SCAN`, or run that again."
    )


def read_report(url: str) -> str:
    page = files.read_bytes(url).decode(errors="replace")
    if not is_report(page):
        raise TileSegmentError(
            f"{url} is not a whole report of this version of tile-segment. Segment the scan again, with --overwrite."
        )
    return page


def browser_address(url: str, page: str) -> str:
    """A browser cannot read object storage, so it gets a copy that outlives the command."""
    if files.is_local(url):
        return Path(url).as_uri()
    with tempfile.NamedTemporaryFile(prefix="tile-segment-", suffix=".html", delete=False) as copy:
        copy.write(page.encode())
    return Path(copy.name).as_uri()


def public_name(url: str) -> str:
    """A file's name alone. Reports are passed on, and the rest of a URL may hold a password or a signature."""
    return os.path.basename(urlsplit(url.rpartition("::")[2]).path if "://" in url else url)


def save_report(url: str, page: str) -> None:
    with files.replacing(url, durable=True) as temporary, files.open_file(temporary, "wb") as file:
        file.write(page.encode())
