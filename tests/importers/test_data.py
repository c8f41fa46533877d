import io
import zipfile

import h5py
import numpy as np
import pytest

import hwfault as hw
from hwfault.importers import arrays
from hwfault.importers.hdf5 import open_hdf5

X = [[1.5, -2.0, 3.0], [0.0, 0.25, 1e-3]]


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", X)
    np.savez(tmp_path / "b.npz", x=X, y=[0.5, 1.5], label=[1, 0])
    np.savez_compressed(tmp_path / "c.npz", x=X, y=[0.5, 1.5])
    found = [hw.load_data(tmp_path / name) for name in ("a.npy", "b.npz", "c.npz")]
    assert all(each.x.tolist() == X for each in found)
    assert [None if each.targets is None else each.targets.tolist() for each in found] == [None, [1, 0], [0.5, 1.5]]


def test_digits():
    x, labels = hw.load_data("digits")
    assert (x.shape, x.min(), x.max(), set(labels)) == ((1797, 64), 0, 1, set(range(10)))


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("1.5,-2,3\n0,.25,1e-3", None),
        ('\ufeff1.5, -2, 3\r\n\r\n,,\r\n0,"0.25",1E-3\r\n', None),
        ("a,Label,b,c\n1.5,1,-2,3\n0,0,.25,1e-3\n", [1, 0]),
        ("x,y,z,label\n1.5,-2,3,1\n0,.25,1e-3,0\n", [1, 0]),
    ],
)
def test_csv(text, targets, tmp_path):
    (tmp_path / "d.CSV").write_bytes(text.encode())
    data = hw.load_data(tmp_path / "d.CSV")
    assert (data.x.tolist(), None if data.targets is None else data.targets.tolist()) == (X, targets)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", b"", "the file is empty"),
        ("d.csv", b"0,1,2\n4,5,6\n", "could be a header or an input"),
        ("d.csv", b",a,b\n0,5,6\n", "column 1 has no name"),
        ("d.csv", b"1,2\n\n3\n", "line 3 has 1 cells but line 1 has 2"),
        ("d.csv", b"1,oops\n3,4\n", "line 1, column 2: 'oops' is not a number"),
        ("d.csv", b"a,b\n3,\n", "line 2, column 2: '' is not a number"),
        ("d.csv", "1,2".encode("utf-16"), "not a UTF-8 CSV file"),
        ("d.npz", b"", "not a complete NumPy file"),
        ("d.npz", b"PK\x03\x04 cut", "not a complete NumPy file"),
        ("d.xlsx", b"1 2", "unknown kind of data"),
    ],
)
def test_bad_files(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hw.InputError, match=message):
        hw.load_data(tmp_path / name)


def test_pickles_missing_arrays_and_missing_files(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([{}], object))
    np.savez(tmp_path / "unnamed.npz", X)
    for name, message in (
        ("objects", "pickled objects are never read"),
        ("unnamed", r"only \['arr_0'\]"),
        ("no", "cannot be read"),
    ):
        with pytest.raises(hw.InputError, match=message):
            hw.load_data(tmp_path / f"{name}.npz")


IMAGES = np.arange(40 * 3 * 5, dtype=np.uint16).reshape(40, 3, 5)
WRITERS = {
    "plain.npy": lambda path: np.save(path, IMAGES),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(IMAGES)),
    "swapped.npy": lambda path: np.save(path, IMAGES.astype(">u2")),
    "plain.npz": lambda path: np.savez(path, other=[1], x=IMAGES),
    "packed.npz": lambda path: np.savez_compressed(path, x=IMAGES),
    "plain.h5": lambda path: write_hdf5(path, data=IMAGES),
    "swapped.h5": lambda path: write_hdf5(path, data=IMAGES.astype(">u2")),
    "packed.h5": lambda path: write_hdf5(path, data=IMAGES, chunks=(3, 2, 5), compression="gzip"),
}


def write_hdf5(path, **dataset):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("x", **dataset)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_arrays_keep_their_shape_and_large_ones_stay_on_disk(name, large, tmp_path, monkeypatch):
    if large:
        monkeypatch.setattr(arrays, "STREAMED_BYTES", 200)
    WRITERS[name](tmp_path / name)
    x, scaled = hw.load_data(tmp_path / name).x, hw.load_data(tmp_path / name, input_scale="1/255", input_offset=-1).x
    kind = arrays.StreamedArray if "swapped" in name or name == "packed.h5" else np.memmap
    assert type(x) is (kind if large and name != "packed.npz" else np.ndarray)
    assert type(scaled) is (arrays.StreamedArray if large else np.ndarray)
    assert (x.shape, x.dtype, scaled.shape, scaled.dtype) == (IMAGES.shape, np.uint16, IMAGES.shape, np.float64)
    for rows in (slice(None), slice(5, 19), slice(1, 99, 7), slice(7, 7), slice(None, None, -2), -1, [4, 2]):
        assert x[rows].tolist() == IMAGES[rows].tolist()
        assert scaled[rows].tolist() == (IMAGES[rows] / 255 - 1).tolist()


def test_a_mapped_array_can_be_changed_but_its_file_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "STREAMED_BYTES", 200)
    np.save(tmp_path / "d.npy", IMAGES)
    hw.load_data(tmp_path / "d.npy").x[:] = 0
    assert np.load(tmp_path / "d.npy").tolist() == IMAGES.tolist()


def test_damage_to_a_mapped_archive_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "STREAMED_BYTES", 200)
    np.savez(path := tmp_path / "d.npz", x=np.zeros(100_000))
    content = bytearray(path.read_bytes())
    content[400_000] = 1
    path.write_bytes(content)
    with pytest.raises(hw.InputError, match="Bad CRC"):
        hw.load_data(path)


def test_arrays_and_columns_are_chosen(tmp_path):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.update({"test/jets": X, "a": [1, 0], "b": [0, 1], "y": [5, 6], "x": h5py.SoftLink("/test/jets")})
    np.save(tmp_path / "d.npy", X)
    for name, options, x, targets in (
        ("d.hdf5", {}, X, [5, 6]),
        ("d.hdf5", {"features": "/test/jets", "label": ["a", "b"]}, X, [[1, 0], [0, 1]]),
        ("d.npy", {"label": "first"}, [row[1:] for row in X], [1.5, 0]),
    ):
        data = hw.load_data(tmp_path / name, **options)
        assert (data.x.tolist(), data.targets.tolist()) == (x, targets)


def test_label_files(tmp_path):
    np.savez(tmp_path / "d.npz", x=X, label=[7, 7])
    np.save(tmp_path / "l.npy", [1, 0])
    np.savez(tmp_path / "l.npz", [1, 0])
    (tmp_path / "l.txt").write_text("1\n0\n")
    (tmp_path / "l.dat").write_text("0.0 1.0 \n1.0 0.0 \n")
    (tmp_path / "l.csv").write_text("id,label\nA,1\nB,0\n")
    (tmp_path / "short.csv").write_text("label\n1\n")

    def targets(name):
        return hw.load_data(tmp_path / "d.npz", label_file=tmp_path / name).targets.tolist()

    assert [targets(name) for name in ("l.npy", "l.npz", "l.txt", "l.dat")] == [[1, 0]] * 3 + [[[0, 1], [1, 0]]]
    with pytest.warns(hw.DataNote, match="only its column 'label' was read"):
        assert targets("l.csv") == [1, 0]
    with pytest.raises(hw.InputError, match=r"has 2 inputs but .* has 1 rows"):
        targets("short.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_scale": "1/0"}, "a finite number or a ratio such as 1/255, not '1/0'"),
        ({"input_scale": 0}, "must not be 0"),
        ({"input_offset": "nan"}, "the input offset must be a finite number"),
        ({"header": False}, "--header is for tables in text"),
        ({"label": "last"}, "has no columns to choose"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(hw.InputError, match=message):
        hw.load_data("digits", **options)


def test_declared_sizes_are_checked_before_memory_is_taken(tmp_path, monkeypatch):
    for name, shape in (("huge", (1 << 40,)), ("cut", (1 << 31,))):
        with zipfile.ZipFile(tmp_path / f"{name}.npz", "w") as archive, archive.open("x.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    write_hdf5(tmp_path / "huge.h5", shape=(1 << 20, 1 << 20), dtype="f4", compression="gzip")
    write_hdf5(tmp_path / "unwritten.h5", shape=(1 << 15, 1 << 15), dtype="f4", compression="gzip")
    np.savez_compressed(tmp_path / "packed.npz", x=np.zeros(1000))
    (tmp_path / "long.csv").write_text("1,2\n" * 500)
    monkeypatch.setattr(arrays, "MOST_BYTES", 7999)
    for name, message in {
        "huge.npz": "the limit is 4,294,967,296 values",
        "huge.h5": "the limit is 4,294,967,296 values",
        "cut.npz": "needs 17,179,869,184 bytes, but it has 0",
        "unwritten.h5": "not all of it was ever written",
        "packed.npz": "needs 8,000 bytes of memory at once, and the limit is 7,999",
        "long.csv": "needs 8,000 bytes of memory at once",
    }.items():
        with pytest.raises(hw.InputError, match=message):
            hw.load_data(tmp_path / name)


@pytest.mark.parametrize("kind", ["an external link", "a virtual dataset", "a dataset with external storage"])
def test_hdf5_never_leads_to_another_file(kind, tmp_path):
    write_hdf5(other := str(tmp_path / "other.h5"), data=np.ones(4))
    with h5py.File(path := tmp_path / "d.h5", "w") as file:
        group, file["x"] = file.create_group("deep"), h5py.SoftLink("/deep/away")
        if "link" in kind:
            group["away"] = h5py.ExternalLink(other, "x")
        elif "virtual" in kind:
            layout = h5py.VirtualLayout((4,), "f8")
            layout[:] = h5py.VirtualSource(other, "x", (4,))
            group.create_virtual_dataset("away", layout)
        else:
            group.create_dataset("away", (4,), "f8", external=[(other, 0, 32)])
    with pytest.raises(hw.InputError, match=f"d.h5: 'deep/away' is {kind}, and other files are never read"):
        hw.load_data(path)
    with pytest.raises(hw.InputError, match=f"^'deep/away' is {kind}"), open_hdf5(io.BytesIO(path.read_bytes())):
        pass


def test_damaged_and_missing_hdf5_files(tmp_path):
    write_hdf5(path := tmp_path / "d.h5", data=IMAGES)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(hw.InputError, match="not a complete HDF5 file"):
        hw.load_data(path)
    with pytest.raises(hw.InputError, match="cannot be read: No such file"):
        hw.load_data(tmp_path / "no.h5")
