"""What the fork server imports: every kernel, so that a worker is replaced in milliseconds."""

import gc
from importlib import import_module

from phistar.app.server.workers.child import load_tasks

load_tasks()
import_module("phistar.app.core.warmup").warm_up()
gc.freeze()  # or each worker's collector would touch, and so copy, every shared page
