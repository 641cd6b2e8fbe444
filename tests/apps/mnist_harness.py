"""Runs `fracopt mnist` on small generated images, and reads what it wrote."""

import csv
import resource
import signal
import struct
import subprocess
import time

import numpy as np

SMALL = "--layers 8 --batch-size 20 --device cpu"


def idx_bytes(array):
    return struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def image_files(seed=0, test_seed=1):
    """Four overlapping classes of 6 x 6 images, sorted by class, as bytes by file name."""
    # RandomState gives the same numbers in every release, and the fixtures rely on that.
    patterns = np.random.RandomState(seed).uniform(100, 156, (4, 6, 6))
    files = {}
    for part, count, noise_seed in ("train", 400, seed), ("t10k", 200, test_seed):
        labels = np.arange(4, dtype=np.uint8).repeat(count // 4)
        images = np.random.RandomState([1, noise_seed]).normal(patterns[labels], 30)
        files[f"{part}-images-idx3-ubyte"] = idx_bytes(images.clip(0, 255).astype(np.uint8))
        files[f"{part}-labels-idx1-ubyte"] = idx_bytes(labels)
    return files


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    return folder


def read_rows(path):
    """A results file without its timings."""
    with path.open(newline="") as file:
        return [{k: v for k, v in row.items() if k != "seconds"} for row in csv.DictReader(file)]


def read_tables(folder):
    return {path.name: read_rows(path) for path in folder.glob("*.csv")}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def disk_full_after(size):
    """A `preexec_fn` that makes any write past `size` bytes of a file fail."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


def memory_of(size):
    """A `preexec_fn` that makes allocations past `size` bytes fail."""
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "the command ended too soon"
        time.sleep(0.001)


def refusal(result):
    """The one line that a failed command printed after any progress."""
    lines = [line for line in result.stderr.splitlines() if not line.startswith("runs")]
    assert result.returncode == 1, result.stderr
    assert len(lines) == 1 and lines[0].startswith("fracopt: "), result.stderr
    return lines[0]


class Mnist:
    """Flags are one string of words. They override the small defaults."""

    def __init__(self, binary, folder):
        self.binary = binary
        self.folder = folder
        self.data = write_files(folder / "data", image_files())

    def command(self, flags, out="out"):
        words = f"mnist {SMALL} {flags}".split() + (["--out", out] if out else [])
        return [self.binary, words[0], "--data", self.data, *words[1:]]

    def start(self, flags, out="out", **options):
        return subprocess.Popen(self.command(flags, out), cwd=self.folder, **options)

    def attempt(self, flags="", out="out", **options):
        command = self.command(flags, out)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **options)

    def run(self, flags="", out="out", **options):
        result = self.attempt(flags, out, **options)
        assert result.returncode == 0, result.stderr
        return result

    def tables(self, flags="", out="out"):
        self.run(flags, out)
        return read_tables(self.folder / out)

    def refused(self, flags="", out="out", **options):
        return refusal(self.attempt(flags, out, **options))
