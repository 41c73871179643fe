"""Where results go. Each is written under a hidden name, and all get their real names once all are complete."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files
from tile_segment.storage.scene import EXTENSIONS

_STAGED = re.compile(r"\.(.+)\.[0-9a-f]{12}\.staged\..*")


@dataclass(frozen=True)
class Outputs:
    folder: str
    scans: Sequence[str]  # one for each input
    table: str
    work: str  # the default work directory

    @property
    def all(self) -> list[str]:
        return [*self.scans, self.table]

    def check(self, inputs: Sequence[str], overwrite: bool, own: Collection[str] = ()) -> None:
        """Refuse to replace an input, or without `overwrite` any file but those in `own`."""
        existing = [url for url in self.all if files.exists(url)]
        taken = {_identity(url) for url in inputs} if existing else set()
        for url in existing:
            if _identity(url) in taken:
                raise TileSegmentError(f"{url} is an input, and is never replaced. Choose another output with -o.")
            check_replaceable(url, overwrite or url in own)

    def stage(self, key: str) -> list[str]:
        """The hidden names of `all` for the run with this key. What other runs left under such names is removed."""
        staged = [f"{self.folder}/.{name}.{key}.staged{os.path.splitext(name)[1]}" for name in self._names]
        for leftover in set(self.hidden()) - {*staged, *map(unfinished, staged)}:
            files.remove(leftover)
        return staged

    def hidden(self) -> list[str]:
        """What runs have written towards these outputs."""
        names, matches = set(self._names), map(_STAGED.fullmatch, files.names_in(self.folder))
        return [f"{self.folder}/{match[0]}" for match in matches if match and match[1] in names]

    @property
    def _names(self) -> list[str]:
        return [os.path.basename(url) for url in self.all]

    def publish(self, staged: Sequence[str]) -> None:
        for url, target in zip(staged, self.all, strict=True):
            files.rename(url, target)


def unfinished(staged: str) -> str:
    """The name under which a staged file grows."""
    return ".unfinished".join(os.path.splitext(staged))


def choose_outputs(inputs: Sequence[str], output: str | None, several: bool) -> Outputs:
    """`several` says that the inputs were given as a list, a folder or a glob."""
    if output is None:
        if several:
            raise TileSegmentError("A scene of several files needs a folder for its outputs. Add -o FOLDER.")
        stem, extension = os.path.splitext(inputs[0])
        output = f"{stem}.segmented{extension if extension.lower() in EXTENSIONS else '.las'}"
    url = files.absolute(output)
    stem, extension = os.path.splitext(url)
    is_folder = output.endswith(("/", os.sep)) or files.is_folder(url)
    if extension.lower() in EXTENSIONS and not is_folder:
        if len(inputs) > 1:
            raise TileSegmentError(f"{len(inputs)} inputs cannot be written to {output}. Name a folder with -o.")
        return Outputs(url.rpartition("/")[0] or "/", [url], f"{stem}.parquet", f"{stem}.work")
    if extension and not is_folder and not several:
        raise TileSegmentError(f"Cannot write {output}. End its name with .las or .laz, or with / for a folder.")
    names = [os.path.basename(each) for each in inputs]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TileSegmentError(f"{count} inputs are named {name}, and each output keeps its input's name. Rename them.")
    return Outputs(url, [f"{url}/{name}" for name in names], f"{url}/instances.parquet", f"{url}/tile-segment.work")


def check_replaceable(url: str, overwrite: bool) -> None:
    if files.is_folder(url):
        raise TileSegmentError(f"{url} is a folder. Choose another output with -o.")
    if not overwrite and files.exists(url):
        raise TileSegmentError(f"{url} already exists. Add --overwrite to replace it, or choose another name with -o.")


def _identity(url: str) -> object:
    """Equal for two names of one file, links included."""
    if not files.is_local(url):
        return url
    status = os.stat(url)
    return status.st_dev, status.st_ino
