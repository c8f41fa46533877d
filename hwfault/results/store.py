"""A campaign's SQLite file. Every write is one transaction, so a kill at any moment loses only unsaved work."""

import json
import sqlite3
import time
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fpga_models.errors import InputError

STORE = "campaign.sqlite"
FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 1.0

_APPLICATION_ID = int.from_bytes(b"hwfa")
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE IF NOT EXISTS chunks (
        part INTEGER, start INTEGER, count INTEGER, checksum INTEGER, data BLOB, PRIMARY KEY (part, start)
    );
    COMMIT;
"""
_DESCRIPTION = -1  # the part that holds it


class Chunk(NamedTuple):
    """`count` finished items of one part of a campaign, from number `start`."""

    part: int
    start: int
    count: int  # type: ignore[assignment]
    data: bytes

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.data, zlib.crc32(repr(tuple(self[:3])).encode()))


class Store:
    """The description of one campaign, and its finished work."""

    def __init__(self, path: Path | None, *, create: bool = False) -> None:
        """Opens the file at `path`, or with None, one that goes when this object does."""
        self.path, self._unsaved, self._saved_at, self._save_seconds = path, list[Chunk](), time.monotonic(), 0.0
        with self._guard():
            uri = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}" if path else ""
            self._db = sqlite3.connect(uri, timeout=30, check_same_thread=False, uri=True)
            weakref.finalize(self, self._db.close)
            if not self._db.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                self._db.executescript(_SCHEMA)
            owner, version = (
                self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if owner == _APPLICATION_ID and version > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, from a newer hwfault; upgrade to read it")
            if owner != _APPLICATION_ID or self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is not a sound campaign store")

    def description(self) -> dict[str, Any] | None:
        """What `describe` was last given."""
        return next((json.loads(chunk.data) for chunk in self.chunks(_DESCRIPTION)), None)

    def describe(self, description: dict[str, Any]) -> None:
        """Saves what the campaign is, unless another has taken the store first."""
        with self._guard():
            self._db.execute("BEGIN IMMEDIATE")
        stored, text = self.description(), json.dumps(description)
        if stored and stored["key"] != description["key"]:
            self._db.rollback()
            raise InputError(f"a different campaign has just started in {self.path}; choose another folder")
        if json.dumps(stored) != text:  # Damage may yet be found, and such a store should stay as it is.
            self.add(Chunk(_DESCRIPTION, 0, 1, text.encode()))
        self.save()

    def chunks(self, part: int) -> Iterator[Chunk]:
        """A part's saved chunks, in order."""
        query, start = (
            "SELECT start, count, checksum, data FROM chunks WHERE part = ? AND start > ? ORDER BY start LIMIT 64",
            -1,
        )
        with self._guard():
            # Short queries, so that a slow reader never locks a running campaign out.
            while rows := self._db.execute(query, (part, start)).fetchall():
                for start, count, checksum, data in rows:
                    if not isinstance(data, bytes) or (chunk := Chunk(part, start, count, data)).checksum != checksum:
                        raise sqlite3.DatabaseError("a checksum does not match")
                    yield chunk

    def results(self, part: int, count: int) -> list[Any]:
        """The first `count` chunks of a part whose chunks each hold one job's JSON."""
        found = [json.loads(chunk.data) for chunk in self.chunks(part) if chunk.start < count]
        if len(found) < count:
            raise InputError(f"the work in {self.path} is unfinished; run the same command again to finish it")
        return found

    @property
    def due(self) -> bool:
        """Whether it is time to save. Saving never takes more than about 2% of a run."""
        return time.monotonic() - self._saved_at > max(SECONDS_BETWEEN_SAVES, 50 * self._save_seconds)

    def add(self, chunk: Chunk) -> None:
        """Keeps a chunk for the next `save`. It replaces any with the same part and start."""
        self._unsaved.append(chunk)

    def save(self) -> None:
        """Writes the chunks that were added."""
        began, rows = time.monotonic(), [(*each[:3], each.checksum, each.data) for each in self._unsaved]
        self._unsaved = []
        with self._guard(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", rows)
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - began

    @contextmanager
    def _guard(self) -> Iterator[None]:
        name = self.path or "the temporary store"
        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                problem = f"cannot be written; is the disk full ({error})? Saved work is kept: free some space,"
            elif kind.startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                problem = f"cannot be opened ({error}). Check its permissions and that nothing else is using it,"
            else:
                problem = f"is damaged ({error}), and was left as it is. Restore it from a copy, or move it away,"
            raise InputError(f"{name} {problem} and run the same command again") from None
