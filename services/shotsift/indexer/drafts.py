"""Files that are written outside any transaction, so that new shots do not wait for them."""

from shotsift.index.edit import Edit
from shotsift.index.files import ArrayDict, write_arrays
from shotsift.storage.file_store import FileStore


class Drafts:
    """Closing it deletes those that no edit has taken, as when the write lock cannot be had."""

    def __init__(self, files: FileStore) -> None:
        self._files = files
        self._names: list[str] = []

    def write(self, arrays: ArrayDict) -> str:
        self._names.append(write_arrays(self._files, arrays))
        return self._names[-1]

    def give_to(self, edit: Edit) -> None:
        edit.new_files.extend(self._names)
        self._names.clear()

    def close(self) -> None:
        self._files.delete(self._names)
