"""Other threads run during a call, and Ctrl-C ends it."""

import signal
import threading
import time
from pathlib import Path

import pytest

import fedsa


@pytest.mark.parametrize("verb", ["simulate", "run", "sweep"])
def test_a_python_thread_can_interrupt_an_endless_call(verb, garnets):
    def interrupt():
        while not any(Path("out").glob("*")):
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        getattr(fedsa, verb)(garnets | {"rounds": 10**11}, out="out")
    for thread in threading.enumerate():
        if thread.name == "fedsa":
            thread.join()
    assert verb == "sweep" or '"interrupted"' in Path("out/result.json").read_text()
