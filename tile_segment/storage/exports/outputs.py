"""Where results go. Each is written under a hidden name, and all get their real names once all are complete."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files
from tile_segment.storage.exports.reports import report_beside
from tile_segment.storage.scans.foreign.formats import extension_of, is_foreign, output_extension
from tile_segment.storage.scans.scene import EXTENSIONS

_COPC = re.compile(r"\.copc(?=\.la[sz]$)", re.IGNORECASE)  # readers take such a name at its word
_STAGED = re.compile(r"\.(.+)\.[0-9a-f]{12}\.staged\..*")


@dataclass(frozen=True)
class Outputs:
    inputs: Sequence[str]
    folder: str
    scans: Sequence[str]  # one for each input
    table: str
    work: str  # the default work directory
    waveforms: Mapping[str, str]  # the files to make, and the inputs' .wdp files that they copy
    objects: bool = False

    @property
    def object_table(self) -> str | None:
        """`OUT.objects.parquet` beside `OUT.parquet`, and `objects.parquet` beside `instances.parquet`."""
        stem = re.sub(r"((?<=/)instances\.)?parquet$", "", self.table)
        return f"{stem}objects.parquet" if self.objects else None

    @property
    def report(self) -> str:
        return report_beside(self.table)

    @property
    def all(self) -> list[str]:
        return [*self.scans, *self.waveforms, *filter(None, [self.object_table]), self.table, self.report]

    def check(self, overwrite: bool, own: Collection[str] = ()) -> None:
        """Refuse to replace an input, or without `overwrite` any file but those in `own`."""
        existing = [url for url in self.all if files.exists(url)]
        taken = {_identity(url) for url in (*self.inputs, *self.waveforms.values())} if existing else set()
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
        for leftover in self.hidden():  # of a worker that died
            files.remove(leftover)


def unfinished(staged: str) -> str:
    """The name under which a staged file grows."""
    return ".unfinished".join(os.path.splitext(staged))


def is_mesh(output: str) -> bool:
    return extension_of(output) == ".ply"


def waveforms_beside(url: str) -> str | None:
    return next(filter(files.exists, (os.path.splitext(url)[0] + ending for ending in (".wdp", ".WDP"))), None)


def choose_outputs(inputs: Sequence[str], output: str | None, several: bool) -> Outputs:
    """`several` says that the inputs were given as a list, a folder or a glob."""
    named = [os.path.splitext(each)[0] + _extension_for(each) for each in inputs]
    if output is None:
        if several:
            raise TileSegmentError("A scene of several files needs a folder for its outputs. Add -o FOLDER.")
        output = ".segmented".join(os.path.splitext(named[0]))
    url = files.absolute(output)
    stem, extension = os.path.splitext(url)
    is_folder = output.endswith(("/", os.sep)) or files.is_folder(url)
    allowed = (".ply",) if is_mesh(named[0]) else EXTENSIONS
    if extension.lower() in allowed and not is_folder:
        if len(inputs) > 1:
            raise TileSegmentError(f"{len(inputs)} inputs cannot be written to {output}. Name a folder with -o.")
        if _COPC.search(url):
            raise TileSegmentError(f"The output is not COPC, so readers would refuse {output}. Leave out the .copc.")
        folder = url.rpartition("/")[0] or "/"
        return Outputs(inputs, folder, [url], f"{stem}.parquet", f"{stem}.work", _waveforms(inputs, [url]))
    if extension and not is_folder and not several:
        raise TileSegmentError(
            f"Cannot write {output}. End its name with {' or '.join(allowed)}, or with / for a folder."
        )
    scans = [f"{url}/{_COPC.sub('', os.path.basename(each))}" for each in named]
    scan, count = Counter(scans).most_common(1)[0]
    if count > 1:
        name = os.path.basename(scan)
        raise TileSegmentError(f"{count} inputs are named {name}, and each output keeps its input's name. Rename them.")
    return Outputs(
        inputs, url, scans, f"{url}/instances.parquet", f"{url}/tile-segment.work", _waveforms(inputs, scans)
    )


def _extension_for(url: str) -> str:
    if is_foreign(url):
        return output_extension(url)
    return os.path.splitext(url)[1] if extension_of(url) in EXTENSIONS else ".las"


def _waveforms(inputs: Sequence[str], scans: Sequence[str]) -> dict[str, str]:
    pairs = [(scan, waveforms_beside(url)) for url, scan in zip(inputs, scans, strict=True) if not is_foreign(url)]
    copies = {os.path.splitext(scan)[0] + os.path.splitext(found)[1]: found for scan, found in pairs if found}
    return {copy: found for copy, found in copies.items() if copy != found}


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
