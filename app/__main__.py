"""The process of `y4s` and `python -m y4s`: how it starts and stops."""

import gc
import os
import signal
import sys
import threading

INTERRUPTED = 130  # also what Typer returns
_START_SECONDS = 1.5


def _put_off_collecting() -> None:
    """The libraries leave little garbage as they load, and looking for it takes an eighth of a short run."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(_START_SECONDS, resume)
    timer.daemon = True
    timer.start()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's stop cleans up like Ctrl-C
    # OpenBLAS would start a thread for each core of the machine, whatever the job was given.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _put_off_collecting()
    try:
        from y4s.cli import (
            main as command_line,  # here, so that Ctrl-C while the libraries load is caught too
        )

        command_line.prepare_output()
        status = command_line.run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(status)  # without waiting for threads that are still computing or compiling
    gc.freeze()  # collecting the libraries' objects on the way out takes a sixth of a short run
    sys.exit(status)


if __name__ == "__main__":
    main()
