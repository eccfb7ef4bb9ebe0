"""Archives and browsers gzip and gunzip files without renaming them, so the content decides."""

import gzip
from io import BufferedIOBase
from typing import IO, cast


def gunzipped(file: IO[bytes]) -> BufferedIOBase:
    """What an open file holds, gzipped or not. The caller closes `file`."""
    is_gzipped = file.read(3) == b"\x1f\x8b\x08"
    file.seek(0)
    return gzip.GzipFile(fileobj=file) if is_gzipped else cast(BufferedIOBase, file)
