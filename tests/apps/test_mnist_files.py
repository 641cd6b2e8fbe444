import gzip
import struct

import numpy as np
import pytest
from apps.mnist_harness import Mnist, idx_bytes, image_files, write_files

IMAGES = "train-images-idx3-ubyte"
LABELS = "train-labels-idx1-ubyte"
CLEAN = image_files()


def emnist(split):
    return {f"emnist-{split}-{name.replace('t10k', 'test')}": v for name, v in CLEAN.items()}


@pytest.fixture(scope="module")
def clean_results(fracopt_bin, tmp_path_factory):
    return Mnist(fracopt_bin, tmp_path_factory.mktemp("clean")).tables("--steps 5")


@pytest.mark.parametrize(
    ("subfolder", "files"),
    [
        ("mnist", {f"{name}.gz": gzip.compress(v) for name, v in CLEAN.items()}),
        ("", {name.replace("-idx", ".idx"): v for name, v in CLEAN.items()}),
        ("MNIST/raw", {f"{name}.gz": v for name, v in CLEAN.items()}),  # unpacked by a browser
        ("KMNIST/raw", CLEAN),
        ("gzip", emnist("letters")),
    ],
)
def test_usual_layouts_give_the_same_result(mnist, clean_results, subfolder, files):
    write_files(mnist.folder / "root" / subfolder, files)
    assert mnist.tables("--steps 5 --data root") == clean_results


def test_several_data_sets_need_a_choice(mnist, clean_results):
    write_files(mnist.folder / "root", emnist("digits") | {f"emnist-letters-{IMAGES}": b""})
    assert "root/emnist-digits-*, root/emnist-letters-*" in mnist.refused("--data root")
    assert mnist.tables("--steps 5 --data root --emnist-split digits") == clean_results


def test_missing_files_are_named(mnist):
    message = mnist.refused("--data nowhere")
    assert all(word in message for word in ("nowhere", "MNIST/raw", f"{IMAGES}.gz"))
    (mnist.data / LABELS).unlink()
    assert f"has none of {LABELS}," in mnist.refused()


def header(*shape):
    return struct.pack(">4I", 0x803, *shape)


BAD_FILES = {
    "but more follow": (IMAGES, CLEAN[IMAGES] + b"\0"),
    "cut short: its header claims 14400 bytes": (IMAGES, CLEAN[IMAGES][:-1]),
    "cut short inside its header": (LABELS, b""),
    "gzip data is cut short": (IMAGES, gzip.compress(CLEAN[IMAGES])[:-4]),
    "gzip data is damaged": (IMAGES, gzip.compress(CLEAN[IMAGES])[:-8] + bytes(8)),
    "and the limit is": (IMAGES, header(2**32 - 1, 2**32 - 1, 28)),
    "cut short: its header claims 2000000000": (IMAGES, gzip.compress(header(2000, 1000, 1000))),
    "claims 0 bytes": (IMAGES, header(400, 0, 6)),
    "not an idx3 file": (IMAGES, CLEAN[LABELS]),
    "has 399 labels": (LABELS, idx_bytes(np.zeros(399, np.uint8))),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named(mnist, cause):
    name, contents = BAD_FILES[cause]
    write_files(mnist.data, {name: contents})
    message = mnist.refused()
    assert name in message and cause in message


@pytest.mark.parametrize(
    ("shape", "message"),
    [((400, 6, 6), "all the same"), ((400, 4, 9), "the test images have the shape [6, 6]")],
)
def test_unusable_images_are_refused(mnist, shape, message):
    images = np.full(shape, 7, np.uint8)
    images[0, 0, 6:] = 9
    write_files(mnist.data, {IMAGES: idx_bytes(images)})
    assert message in mnist.refused()
