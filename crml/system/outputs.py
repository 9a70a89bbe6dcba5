"""The one rule for everything that crml writes.

1. An output is never an input, under any name, even with `overwrite`.
2. Without `overwrite`, it replaces only what crml wrote for the same purpose.
3. Nothing old goes until the new is whole.

Call `check_file` or `check_folder` before the work starts, and write through `whole_file`, `write_whole` or
`replace_content`. Pictures have both steps in `crml.system.pictures`.
"""

import contextlib
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crml.errors import CrmlError

PARTIAL = ".crml-partial-"  # `datasets` ignores names that start with a dot.
STAGING = ".crml-new"  # Within a folder, where its new content waits.


def _existing_paths(inputs: Iterable[object]) -> Iterator[Path]:
    """An input may also be None, an array, or a name such as that of shipped weights."""
    paths = (Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike))
    return (path for path in paths if path.exists())


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())


def check_file(
    name: str | os.PathLike[str],
    *,
    inputs: Iterable[object] = (),
    overwrite: bool,
    is_ours: Callable[[Path], bool] = lambda path: False,
) -> Path:
    """Return the path to write to, or refuse it. Nothing on the disk changes.

    `inputs` are the files that the command reads; `crml.storage.folder.dataset_files` lists those of a dataset.
    `is_ours` tells whether crml wrote an existing file for this same purpose.
    """
    path = Path(name).expanduser()
    if path.exists():
        if not path.is_file():
            raise CrmlError(f"{path} is {'a folder' if path.is_dir() else 'a device or a pipe'}; name a file")
        if any(path.samefile(each) for each in _existing_paths(inputs)):
            raise CrmlError(f"{path} is an input of this command, and is never changed; choose another name")
        if not overwrite and not is_ours(path):
            raise CrmlError(f"{path} is already there; choose another name, or pass --overwrite to replace it")
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    if not (parent := nearest_existing(path.parent)).is_dir():
        raise CrmlError(f"{parent} is a file, not a folder; choose another name")
    if not os.access(parent, os.W_OK):
        raise CrmlError(f"the folder {parent} is read-only; choose another")
    return path


def check_folder(name: str | os.PathLike[str], *, inputs: Iterable[object] = ()) -> Path:
    """Return the folder to write to, unless it is or holds an input. Its own record says what crml may replace."""
    folder = Path(name).expanduser()
    if not (nearest := nearest_existing(folder)).is_dir():
        raise CrmlError(f"{nearest} is a file, not a folder; choose another --out")
    for each in _existing_paths(inputs) if folder.exists() else ():
        if each.samefile(folder):
            raise CrmlError(f"{folder} is an input of this command, and is never changed; choose another --out")
        if any(parent.samefile(folder) for parent in each.resolve().parents):
            raise CrmlError(f"{folder} holds {each}, which is an input of this command; choose another --out")
    return folder


def partial_path(folder: Path) -> Path:
    return folder / (PARTIAL + secrets.token_hex(8))


def commit(partial: Path, path: Path) -> None:
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    partial.replace(path)


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends well. Nest them for files that go together."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path.parent)
    try:
        yield partial
        commit(partial, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # Such as a full disk, which names no file.
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)


def discard_staging(folder: Path) -> None:
    """Remove what is left of a replacement, such as one that was killed."""
    shutil.rmtree(folder / STAGING, ignore_errors=True)


def replace_content(
    folder: Path, write: Callable[[Path], None], move_in: Callable[[Path], None], *, resumable: bool = False
) -> None:
    """Have `write` fill a hidden folder within `folder`, and only then `move_in` put that in the old content's place.

    If writing fails, what it made is removed, unless it is `resumable`. Ctrl-C waits for the move to end.
    """
    staging = folder / STAGING
    if not resumable:
        discard_staging(folder)
    staging.mkdir(exist_ok=True)
    try:
        write(staging)
    except BaseException:
        if resumable:
            logging.getLogger("crml").warning(
                "%s is as it was. The same command resumes from %s; delete that folder to give up.", folder, staging
            )
        else:
            discard_staging(folder)
        raise

    def finish() -> None:
        move_in(staging)
        discard_staging(folder)

    with ThreadPoolExecutor(1) as thread:  # Only the main thread is interrupted.
        thread.submit(finish).result()
