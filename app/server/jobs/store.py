"""Jobs in one SQLite file. Later versions must open it; docs/deployment.md has the format."""

import fcntl
import secrets
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from weakref import WeakValueDictionary

from phistar.app.schema.problem import Cause, Problem
from phistar.app.server.workers.spool import BULKY, CHUNK, Payload, Shelf, Spool, chunks
from phistar.solvers.errors import InputError

_APPLICATION_ID = int.from_bytes(b"phi*")
_JOURNAL_BYTES = 4_000_000  # enough to delete the largest job, or for one step of shrinking
_SHRINK_PAGES = 256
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
            self._db = sqlite3.connect(path, check_same_thread=False)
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
            with suppress(sqlite3.Error):
                self.counts()  # only the next read undoes a half-done write, and frees its room
            raise Problem(
                Cause.STORAGE,
                f"The server's disk is full or failing ({error}). Nothing was changed; delete "
                "jobs, or make space under PHISTAR_DATA_DIR, and try again.",
            ) from error

    def _select(self, condition: str, *values: object) -> Record | None:
        row = self._db.execute(
            f"SELECT {_RECORD} FROM jobs WHERE {condition} LIMIT 1", values
        ).fetchone()
        return Record(*row) if row else None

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
        query = "SELECT rowid FROM documents WHERE job = ? AND name = 'result'"
        if not (row := self._db.execute(query, (job,)).fetchone()):
            return None
        with self._db.blobopen("documents", "data", row[0], readonly=True) as blob:
            if len(blob) <= BULKY:
                return blob.read()
            parts = iter(lambda: blob.read(CHUNK), b"")
            return self._spools.setdefault(
                job, self._spools.get(job) or Shelf(self.folder).put(parts)
            )

    def work(self, job: str, shelf: Shelf) -> tuple[bytes, bytes, dict[int, Payload]]:
        """An unfinished job's request, plan and finished pieces."""
        documents = dict(self._db.execute("SELECT name, data FROM documents WHERE job = ?", (job,)))
        rows = self._db.execute("SELECT number, data FROM pieces WHERE job = ?", (job,))
        pieces: dict[int, Payload] = {number: shelf.put([data]) for number, data in rows}
        return documents["request"], documents["plan"], pieces

    def counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT state, count(*) FROM jobs GROUP BY state"))

    def earlier(self, submission: Submission, most_unfinished: int) -> str | None:
        """The job that this submission repeats. If it is new, there must be room for it."""
        self.expire()
        row = self._db.execute(
            "SELECT id, fingerprint FROM jobs WHERE owner = ? AND idempotency_key = ?",
            (submission.owner, submission.idempotency_key),
        ).fetchone()
        if row and row[1] != submission.fingerprint:
            raise Problem(
                Cause.INVALID_INPUT,
                "This Idempotency-Key was used with another body. Use a new key for a new job.",
            )
        if row:
            return str(row[0])
        query = "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')"
        (unfinished,) = self._db.execute(query).fetchone()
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
        with self._transaction() as db:
            db.execute(
                "UPDATE jobs SET state = 'running', attempts = attempts + 1, "
                "started_at = coalesce(started_at, ?) WHERE id = ?",
                (time.time(), job),
            )

    def requeue(self, refund: bool) -> None:
        """Puts running jobs back. After a clean stop, the attempt doesn't count."""
        with self._transaction() as db:
            db.execute(
                "UPDATE jobs SET state = 'queued', attempts = attempts - ? WHERE state = 'running'",
                (refund,),
            )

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
        with self._transaction() as db:
            db.execute("DELETE FROM jobs WHERE id = ?", (job,))

    def expire(self) -> None:
        """One job at a time, so that the journal need not grow."""
        while record := self._select("expires_at <= ?", time.time()):
            self.delete(record.id)

    def shrink(self) -> bool:
        """Gives some free pages back to the disk. False if there were none."""
        (free,) = self._db.execute("PRAGMA freelist_count").fetchone()
        if free:
            with self._transaction() as db:
                db.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
        return bool(self._db.execute("PRAGMA freelist_count").fetchone()[0] < free)


def _reserve_journal(path: Path) -> None:
    journal = path.with_name(f"{path.name}-journal")
    with suppress(OSError):  # the disk is full already
        journal.touch(mode=0o600)
        with journal.open("ab") as file:
            file.write(bytes(max(0, _JOURNAL_BYTES - file.tell())))
