"""The report's file, and the names that may stand in it."""

import os
from urllib.parse import urlsplit

from tile_segment.storage import files


def report_beside(table: str) -> str:
    return os.path.splitext(table)[0] + ".html"


def public_name(url: str) -> str:
    """A file's name alone. Reports are passed on, and the rest of a URL may hold a password or a signature."""
    return os.path.basename(urlsplit(url.rpartition("::")[2]).path if "://" in url else url)


def save_report(url: str, page: str) -> None:
    with files.replacing(url, durable=True) as temporary, files.open_file(temporary, "wb") as file:
        file.write(page.encode())
