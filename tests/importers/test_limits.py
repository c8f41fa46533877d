import io
import json
import tracemalloc
import zipfile

import h5py
import numpy as np
import onnx
import pytest

import hwfault as hw
from hwfault.importers import limits
from tests.support.keras_files import layer, save_keras
from tests.support.onnx_files import dyadic, node, save_graph

WIDE, HUGE = "ap_fixed<28,14>", 1 << 20
W, KERNEL = dyadic(3, 2), "d/d/kernel:0"
DENSE = layer("Dense", "d", W, units=2, use_bias=False)


def assert_refused_cheaply(path, message="and the limit is"):
    tracemalloc.start()
    try:
        with pytest.raises(hw.InputError, match=message):
            hw.load(path, WIDE)
        assert tracemalloc.get_traced_memory()[1] < 1 << 26
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "graph",
    [
        ((HUGE, HUGE), node("Relu")),
        ((1, 4, 4), node("Pad", "_", [0, 0, HUGE, HUGE] * 2)),
        ((1, 4, 4), node("Resize", "_", "", [1.0, 1, HUGE, HUGE])),
        ((1, 4, 4), node("Conv", "_", dyadic(1, 1, 2, 2), pads=[HUGE] * 4)),
        ((1, 4, 4), node("Conv", "_", dyadic(1, 1, 2, 2), dilations=[HUGE] * 2, auto_pad="SAME_UPPER")),
        ((1, 400, 400), node("MaxPool", kernel_shape=[200, 200])),
        ((1, 200, 200), node("Conv", "_", dyadic(2000, 1, 1, 1))),
        ((1, 50_000), node("Transpose", perm=[0, 2, 1]), node("Add", "_", "x")),
        ((3,), node("ConstantOfShape", [HUGE, HUGE])),
        ((3,), node("Expand", 1.0, [HUGE, HUGE])),
        ((3,), node("Tile", W, [HUGE, HUGE])),
        ((3,), node("Range", 0, HUGE * HUGE, 1)),
        ((3,), node("Add", dyadic(20_000, 1), dyadic(20_000))),
    ],
)
def test_small_onnx_files_that_ask_for_much(graph, tmp_path):
    assert_refused_cheaply(save_graph(tmp_path / "m.onnx", *graph))


def test_rearrangements_count_together(tmp_path, monkeypatch):
    monkeypatch.setitem(limits._MOST, "intermediate values", 1000)
    path = save_graph(tmp_path / "m.onnx", (3,), *[node("Pad", "x", [0, 0, 0, 400])] * 3)
    assert_refused_cheaply(path, "node 'y' .* needs 1,209 intermediate values")


@pytest.mark.parametrize(
    "huge",
    [layer("ZeroPadding2D", "z", padding=[[HUGE] * 2] * 2), layer("UpSampling2D", "u", size=[HUGE, HUGE])],
)
def test_small_keras_files_that_ask_for_much(huge, tmp_path):
    assert_refused_cheaply(save_keras(tmp_path / "m.h5", [4, 4, 1], huge))


@pytest.mark.parametrize(
    "declared", [{"shape": (HUGE, HUGE)}, {"shape": (3, 2), "maxshape": (None, None), "chunks": (1 << 14, 1 << 14)}]
)
def test_compressed_keras_weights(declared, tmp_path):
    path = save_keras(tmp_path / "m.json", [3], DENSE)
    with h5py.File(tmp_path / "m_weights.h5", "a") as file:
        del file[KERNEL]
        file.create_dataset(KERNEL, dtype="f4", compression="gzip", **declared)
    assert_refused_cheaply(path)


def test_an_archive_that_unpacks_to_too_much(tmp_path):
    with zipfile.ZipFile(path := save_keras(tmp_path / "m.keras", [3], DENSE), "a") as archive:
        archive.getinfo("model.weights.h5").file_size, archive.comment = 1 << 31, b"rewritten"
    assert_refused_cheaply(path)


def with_external_weights(folder, location=None):
    folder.mkdir()
    model = onnx.load(path := save_graph(folder / "m.onnx", (3,), node("MatMul", "_", W)))
    onnx.save(model, path, save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    if location:
        del model.graph.initializer[0].external_data[:]
        model.graph.initializer[0].external_data.add(key="location", value=location)
        path.write_bytes(model.SerializeToString())
    return path


def test_external_data_is_read_from_the_models_folder_only(tmp_path, monkeypatch):
    path = with_external_weights(tmp_path / "a")
    assert np.array_equal(hw.load(path, WIDE).run(np.eye(3)).real, W)
    outside = (tmp_path / "a" / "m.onnx.data").rename(tmp_path / "m.onnx.data")
    assert_refused_cheaply(path, "'m.onnx.data', which is not a file in its folder")
    (inside := path.with_name(outside.name)).touch()
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        assert_refused_cheaply(path, "not a complete ONNX model")
    inside.unlink()
    inside.symlink_to(outside)
    relative, absolute = with_external_weights(tmp_path / "b", "../m.onnx.data"), tmp_path / "c"
    for each in path, relative, with_external_weights(absolute, str(outside)):
        assert_refused_cheaply(each, "outside its folder")


def test_keras_weights_are_read_from_the_models_folder_only(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path, weights = save_keras(folder / "m.json", [3], DENSE), folder / "m_weights.h5"
    (outside := tmp_path / "outside.h5").write_bytes(weights.read_bytes())
    with h5py.File(weights, "a") as file:
        del file[KERNEL]
        file[KERNEL] = h5py.ExternalLink(outside, KERNEL)
    assert_refused_cheaply(path, "is an external link")
    weights.unlink()
    weights.symlink_to(outside)
    assert_refused_cheaply(path, "outside its folder")
    assert np.array_equal(hw.load(path, WIDE, weights=outside).run(np.eye(3)).real, W)


@pytest.fixture
def saved_cnn(tmp_path):
    nodes = node("Conv", "_", dyadic(2, 2, 2), dyadic(2)), node("Clip", "_", 0.0), node("MaxPool", kernel_shape=[2])
    hw.save(hw.load(save_graph(tmp_path / "m.onnx", (2, 5), *nodes), WIDE), tmp_path / "m.hwf")
    return tmp_path / "m.hwf"


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: header["layers"][0]["structure"].update(axes=[0, 7, 1]),
        lambda header, arrays: header["layers"][0]["structure"].update(colour=1),
        lambda header, arrays: header["layers"][0]["structure"].update(shape=[2, HUGE * HUGE]),
        lambda header, arrays: header["layers"][1]["structure"].update(low="none"),
        lambda header, arrays: header["layers"][0].update(reals=[]),
        lambda header, arrays: header["layers"][1].update(sources=[]),
        lambda header, arrays: header["layers"][2].update(tables=[]),
        lambda header, arrays: header.update(input_layout=[[3, 3], True]),
        lambda header, arrays: arrays.update({"0.reads": arrays["0.reads"] + 1}),
        lambda header, arrays: arrays.update({"2.reads": arrays["2.reads"] / 2}),
        lambda header, arrays: arrays.update({"0.weight": np.array("text")}),
    ],
)
def test_a_damaged_hwf_is_refused_by_name(damage, saved_cnn):
    arrays = dict(np.load(saved_cnn))
    damage(header := json.loads(arrays["header"].item()), arrays)
    with open(saved_cnn, "wb") as file:
        np.savez(file, **arrays | {"header": json.dumps(header)})
    assert_refused_cheaply(saved_cnn, r"m\.hwf: ")


@pytest.mark.parametrize("offset", [6, 8, 10], ids=["version", "encryption", "compression"])
def test_an_hwf_with_a_damaged_directory(offset, saved_cnn):
    content = bytearray(saved_cnn.read_bytes())
    content[content.rindex(b"PK\1\2") + offset] = 0x81
    saved_cnn.write_bytes(content)
    assert_refused_cheaply(saved_cnn, "not a complete .hwf file")


@pytest.mark.parametrize("member", ["header.npy", "0.weight.npy"])
def test_an_hwf_array_that_declares_more_than_it_holds(member, saved_cnn):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"shape": (HUGE, HUGE), "fortran_order": False, "descr": "<f8"})
    with zipfile.ZipFile(saved_cnn) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {member: header.getvalue()}
    with zipfile.ZipFile(saved_cnn, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert_refused_cheaply(saved_cnn, "not a complete .hwf file")
