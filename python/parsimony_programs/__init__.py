"""Starts the programs. It is apart from `parsimony`, so that no start waits for NumPy."""

import os
import signal
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
EXECUTABLE = os.path.join(FOLDER, "parsimony-programs")


class Program:
    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self) -> None:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
        os.environ.setdefault("FONTCONFIG_FILE", os.path.join(FOLDER, "fonts", "fonts.conf"))
        os.execv(EXECUTABLE, [EXECUTABLE, self.name, *sys.argv[1:]])


autoencoder = Program("autoencoder")
classify = Program("classify")
defects = Program("defects")
group = Program("group")
inspect = Program("inspect")
kmeans = Program("kmeans")
zeroshot = Program("zeroshot")
