"""One call in a new process, which can be ended at any moment and never outlives this one.

multiprocessing would import the user's script again, and refuses to start from a worker.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

_Result = TypeVar("_Result")

# The child leaves on Ctrl-C, and when its input ends, as it does when this process dies.
_PROGRAM = """
import os, pickle, signal, sys, threading
signal.signal(signal.SIGINT, signal.SIG_DFL)
asked, answer = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = pickle.load(asked)
function, arguments = pickle.load(asked)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
pickle.dump(function(*arguments), answer)
answer.close()
"""


class Child(Generic[_Result]):
    """Begins `function(*arguments)`. Leaving its context ends it."""

    def __init__(self, function: Callable[..., _Result], *arguments: Any) -> None:
        self.result: _Result | None = None  # None too if the process failed or was ended
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._talk = threading.Thread(target=self._ask, args=[(function, arguments)], daemon=True)
        self._talk.start()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended."""
        self._talk.join(seconds)
        return not self._talk.is_alive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self.wait()

    def _ask(self, call: object) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._process as process:
            assert process.stdin and process.stdout
            for message in sys.path, call:
                pickle.dump(message, process.stdin)
            process.stdin.flush()
            self.result = pickle.load(process.stdout)
