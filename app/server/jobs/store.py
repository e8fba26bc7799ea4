"""Jobs in one SQLite file. Later versions must open it; docs/deployment.md has the format."""

import fcntl
import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from phistar import __version__
from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.spool import BULKY, CHUNK, Payload, Spool, chunks
from phistar.solvers.errors import InputError

_APPLICATION_ID = int.from_bytes(b"phi*")
_JOURNAL_BYTES = 4_000_000  # enough to delete the largest job, or for one step of shrinking
_SHRINK_PAGES = 256
_BUSY_SECONDS = 5  # to wait for another program that has the file locked
_INCREMENTAL = 2  # of auto_vacuum

# Entry n takes a file from schema version n to n + 1. Append; never edit a released entry.
_MIGRATIONS = (
    """
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        idempotency_key TEXT,
        fingerprint TEXT NOT NULL,
        kind TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'queued',
        attempts INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        started_at REAL,
        finished_at REAL,
        expires_at REAL,
        error BLOB,
        UNIQUE (owner, idempotency_key)
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE INDEX jobs_by_expiry ON jobs (expires_at);
    CREATE TABLE documents (
        job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
        name TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (job, name)
    );
    CREATE TABLE pieces (
        job TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (job, number)
    );
    """,
)
SCHEMA_VERSION = len(_MIGRATIONS)


@dataclass(frozen=True)
class Submission:
    owner: str
    idempotency_key: str | None
    fingerprint: str  # of the body


@dataclass(frozen=True)
class Record:
    id: str
    kind: str
    state: str
    attempts: int
    created_at: float
    started_at: float | None
    finished_at: float | None
    expires_at: float | None
    error: bytes | None


_RECORD = ", ".join(field.name for field in fields(Record))


class Store:
    """Blocking, and for one thread at a time. One process at a time may open a file."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self._spools: WeakValueDictionary[str, Spool] = WeakValueDictionary()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its side files the same mode
            self._lock = path.with_suffix(".lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._db = sqlite3.connect(path, _BUSY_SECONDS, check_same_thread=False)
            self._migrate(path)
            _reserve_journal(path)
        except BlockingIOError:
            raise InputError(
                f"Another phistar is using {path}. Stop it, or set another PHISTAR_DATA_DIR."
            ) from None
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot open {path}: {error}. Check PHISTAR_DATA_DIR.") from None

    def _migrate(self, path: Path) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{path} has schema version {version}, and this phistar reads up to "
                f"{SCHEMA_VERSION}. Upgrade phistar, or set another PHISTAR_DATA_DIR."
            )
        # A rollback journal is safe on NFS, where a write-ahead log is not. It keeps its room on
        # the disk, and a deletion neither moves nor wipes pages, so a full disk can be emptied.
        with suppress(sqlite3.OperationalError):  # to leave a write-ahead log takes room
            self._db.execute("PRAGMA journal_mode = PERSIST")
            if self._db.execute("PRAGMA auto_vacuum").fetchone() != (_INCREMENTAL,):
                self._db.execute(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
        self._db.executescript(
            f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}; PRAGMA secure_delete = FAST;"
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
        )
        for reached, script in enumerate(_MIGRATIONS[version:], version + 1):
            self._db.executescript(
                f"BEGIN; {script}; PRAGMA application_id = {_APPLICATION_ID};"
                f"PRAGMA user_version = {reached}; COMMIT;"
            )

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db:
                yield self._db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                detail = "Another program, such as a backup, has locked the job store. Try again."
                raise Problem(Cause.NOT_READY, detail) from error
            with suppress(sqlite3.Error):
                # Only the next read undoes a half-done write, and frees its room.
                self._db.execute("SELECT count(*) FROM jobs").fetchone()
            raise Problem(
                Cause.STORAGE,
                f"The server's disk is full or failing ({error}). Nothing was changed; delete "
                "jobs, or make space under PHISTAR_DATA_DIR, and try again.",
            ) from error

    def _rows(self, statement: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(statement, values).fetchall()

    def _select(self, condition: str, *values: object) -> Record | None:
        rows = self._rows(f"SELECT {_RECORD} FROM jobs WHERE {condition} LIMIT 1", *values)
        return Record(*rows[0]) if rows else None

    def find(self, job: str, owner: str) -> Record:
        record = self._select(
            "id = ? AND owner = ? AND (expires_at IS NULL OR expires_at > ?)",
            *(job, owner, time.time()),
        )
        if record is None:
            raise Problem(Cause.NOT_FOUND, "There is no such job. It may have expired.")
        return record

    def result(self, job: str) -> Payload | None:
        """A large one is copied to a spool, which its readers share."""
        rows = self._rows("SELECT rowid FROM documents WHERE job = ? AND name = 'result'", job)
        if not rows:
            return None
        with (
            self._transaction() as db,
            db.blobopen("documents", "data", *rows[0], readonly=True) as blob,
        ):
            if len(blob) <= BULKY:
                return blob.read()
            parts = iter(lambda: blob.read(CHUNK), b"")
            return self._spools.setdefault(job, self._spools.get(job) or Spool(self.folder, parts))

    def work(self, job: str) -> tuple[bytes, bytes, dict[int, int]]:
        """An unfinished job's request and plan, and the sizes of its finished pieces."""
        documents = dict(self._rows("SELECT name, data FROM documents WHERE job = ?", job))
        sizes = dict(self._rows("SELECT number, length(data) FROM pieces WHERE job = ?", job))
        return documents["request"], documents["plan"], sizes

    def pieces(self, job: str, unsaved: Mapping[int, Payload]) -> Spool:
        """A line for each piece, stored or not, with its number and its JSON."""
        with self._transaction() as db:
            stored = db.execute("SELECT number, data FROM pieces WHERE job = ?", (job,))
            lines = (chunks(b"%d " % n, data, b"\n") for n, data in chain(stored, unsaved.items()))
            return Spool(self.folder, chain.from_iterable(lines))

    def counts(self) -> dict[str, int]:
        return dict(self._rows("SELECT state, count(*) FROM jobs GROUP BY state"))

    def earlier(self, submission: Submission, most_unfinished: int) -> str | None:
        """The job that this submission repeats. If it is new, there must be room for it."""
        self.expire()
        query = "SELECT id, fingerprint FROM jobs WHERE owner = ? AND idempotency_key = ?"
        for job, fingerprint in self._rows(query, submission.owner, submission.idempotency_key):
            if fingerprint == submission.fingerprint:
                return str(job)
            raise Problem(
                Cause.INVALID_INPUT,
                "This Idempotency-Key was used with another body. Use a new key for a new job.",
            )
        [(unfinished,)] = self._rows(
            "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')"
        )
        if unfinished >= most_unfinished:
            raise Problem(Cause.BUSY, f"{unfinished} jobs are unfinished. Try again later.")
        return None

    def add(
        self, submission: Submission, kind: str, request: bytes, plan: bytes, most_unfinished: int
    ) -> str:
        if job := self.earlier(submission, most_unfinished):
            return job
        job = secrets.token_hex(16)
        with self._transaction() as db:
            db.execute(
                "INSERT INTO jobs (id, owner, idempotency_key, fingerprint, kind, created_at) "
                "VALUES (:id, :owner, :idempotency_key, :fingerprint, :kind, :now)",
                {**vars(submission), "id": job, "kind": kind, "now": time.time()},
            )
            db.executemany(
                "INSERT INTO documents VALUES (?, ?, ?)",
                [(job, "request", request), (job, "plan", plan)],
            )
        return job

    def next_queued(self, taken: list[str]) -> Record | None:
        marks = ", ".join("?" * len(taken))
        return self._select(f"state = 'queued' AND id NOT IN ({marks}) ORDER BY rowid", *taken)

    def start(self, job: str) -> None:
        """Keeps only this version's pieces, as another's numbers may have another meaning."""
        with self._transaction() as db:
            db.execute(
                "UPDATE jobs SET state = 'running', attempts = attempts + 1, "
                "started_at = coalesce(started_at, ?) WHERE id = ?",
                (time.time(), job),
            )
            db.execute(
                "DELETE FROM pieces WHERE job = ? AND ? IS NOT coalesce("
                "json_extract(CAST(data AS TEXT), '$.result.version'), "
                "json_extract(CAST(data AS TEXT), '$.version'))",
                (job, __version__),
            )

    def requeue(self, refund: bool) -> None:
        """Puts running jobs back. After a clean stop, the attempt doesn't count."""
        update = "UPDATE jobs SET state = 'queued', attempts = attempts - ? WHERE state = 'running'"
        self._rows(update, refund)

    def add_pieces(self, job: str, pieces: Mapping[int, Payload]) -> None:
        with self._transaction() as db:
            rows = ((job, number, bytes(data)) for number, data in pieces.items())
            db.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?)", rows)

    def finish(
        self, job: str, state: str, result: Payload | None, error: bytes | None, lifetime: float
    ) -> None:
        now = time.time()
        with self._transaction() as db:
            db.execute(
                "UPDATE jobs SET state = ?, error = ?, finished_at = ?, expires_at = ? "
                "WHERE id = ?",
                (state, error, now, now + lifetime, job),
            )
            db.execute("DELETE FROM documents WHERE job = ?", (job,))
            db.execute("DELETE FROM pieces WHERE job = ?", (job,))
            if result is not None:
                insert = "INSERT INTO documents VALUES (?, 'result', zeroblob(?))"
                row = db.execute(insert, (job, len(result))).lastrowid
                with db.blobopen("documents", "data", row or 0) as blob:
                    for chunk in chunks(result):
                        blob.write(chunk)

    def delete(self, job: str) -> None:
        self._rows("DELETE FROM jobs WHERE id = ?", job)

    def expire(self) -> None:
        """One job at a time, so that the journal need not grow."""
        while record := self._select("expires_at <= ?", time.time()):
            self.delete(record.id)

    def shrink(self) -> bool:
        """Gives some free pages back to the disk. False if there were none."""
        [(free,)] = self._rows("PRAGMA freelist_count")
        if free:
            with self._transaction() as db:
                db.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
        return bool(self._rows("PRAGMA freelist_count")[0][0] < free)


def _reserve_journal(path: Path) -> None:
    journal = path.with_name(f"{path.name}-journal")
    with suppress(OSError):  # the disk is full already
        journal.touch(mode=0o600)
        with journal.open("ab") as file:
            file.write(bytes(max(0, _JOURNAL_BYTES - file.tell())))
