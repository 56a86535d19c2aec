"""The window's long work, without another process."""

import pickle
import threading

from labapp.gui.jobs.process import Worker


class WorkerHere:
    """It stands in for the child process. Only work that has a `should_stop` can be stopped."""

    def __init__(self, module, died):
        self._worker = Worker(interrupt=lambda: None)
        threading.Thread(target=self._worker.run, daemon=True).start()

    def call(self, name, *arguments):
        result = getattr(self._worker, name)(*pickle.loads(pickle.dumps(arguments)))
        return pickle.loads(pickle.dumps(result))

    def close(self, **_):
        pass
