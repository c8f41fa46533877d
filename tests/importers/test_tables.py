import numpy as np
import pytest

import hwfault as hw

pytestmark = pytest.mark.filterwarnings("error::hwfault.DataNote")
CLEAN = [[1.5, -2], [0.25, 1000]], [1, 0]


@pytest.fixture
def read(tmp_path):
    def run(text, name="d.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        x, targets = hw.load_data(tmp_path / name, **options)
        return x.tolist(), None if targets is None else targets.tolist()

    return run


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa;b;label\r\n1,5;-2;1\r\n;;\r\n0,25;1,0E+03;0\r\n",
        "a;b;label\n1.5;-2;1\n0.25;1000;0",
        "a\tb, in mm\tlabel\r1,5\t-2\t1\r0,25\t1000\t0\r",
        '"a","b; c","label"\n"1,5","-2","1"\n"0,25","1000","0"\n',
        "\n,a,b,label,,\n,1.5,\N{MINUS SIGN}2,1,,\n,.25,1e3,0\n",
        "# label,a,b\n1,1.5,-2\n0,.25,1e3\n",
        "0,1,label\n1.5,-2,1\n.25,1e3,0\n",
    ],
)
def test_spreadsheets_read_like_a_clean_file(text, read):
    assert read(text) == CLEAN


@pytest.mark.parametrize("title", ["Run 7; March", "Run 7,,", '"Jets, test set"', "# a, b", "sep=,"])
def test_a_title_is_left_out_with_a_note(title, read):
    with pytest.warns(hw.DataNote, match="line 1, .* was taken as a title"):
        assert read(f"{title}\n\na,b,label\n1.5,-2,1\n.25,1e3,0\n") == CLEAN


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.5,-2,1\n.25,1e3,0\n", {"label": "last"}, CLEAN),
        ("Run,7\na,b,y\n1.5,-2,1\n.25,1e3,0\n", {"skip_rows": 1}, CLEAN),
        (",b,a,name,y\n0,-2,1.5,g,1\n1,1e3,.25,q,0\n", {"features": ["A", "b"]}, CLEAN),
        ("a,y,label\n1.5,-2,1\n.25,1e3,0\n", {"features": "a..y"}, CLEAN),
        ("a,g,q,t\n5,0,1,0\n", {"label": "g..t"}, ([[5]], [[0, 1, 0]])),
        ("y,a,y\n1,2,3\n", {"label": "y"}, ([[2]], [[1, 3]])),
        ("y,a,label\n1,2,3\n", {"label": ["label", 1]}, ([[2]], [[3, 1]])),
        ("0,1,2\n3,4,5\n", {"header": True}, ([[3, 4, 5]], None)),
        ("0,1,2\n3,4,5\n", {"header": False}, ([[0, 1, 2], [3, 4, 5]], None)),
        ("a\n1,5\n2\n", {"decimal": ","}, ([[1.5], [2]], None)),
        ("1,250\t2\n", {"decimal": ","}, ([[1.25, 2]], None)),
    ],
)
def test_options(text, options, expected, read):
    assert read(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,y,label\n1,2,3\n", {}, r"column 3 \('label'\) and column 2 \('y'\) could each be the target"),
        ("y,a,y\n1,2,3\n", {}, r"column 1 \('y'\) and column 3 \('y'\) could each be the target"),
        ("a,y,label\n1,2,3\n", {"label": "y"}, r"column 3 \('label'\) is named like a target"),
        ("a,y\n1,2\n", {"label_file": "other.npy"}, r"column 2 \('y'\) is named like a target"),
        ("a,b\n1,2\n", {"label": 0}, "no column 0; give a number from 1 to 2, 'first' or 'last', or one of 'a', 'b'"),
        ("a,b\n1,2\n", {"label": "b", "features": "1..2"}, "column 2 is chosen by both"),
        ("label\n1\n", {}, "no column left for the inputs"),
        ("a,b\n", {}, "no numbers follow"),
        ("1,250\t2\n", {}, "could mark decimals or thousands; give --decimal ','"),
        ("1.250;2\n", {}, "could mark decimals or thousands; give --decimal '.'"),
        ('0.5,1\n"1,250",2\n', {}, "line 2 has '1,250', but line 1 has '0.5'"),
        ("1.250,5;2\n3;4\n", {}, "'1.250,5' is not a number"),
        ("volts\n1,5\n2,5\n", {}, "could be one column with decimal commas"),
        ("NA,NA\n1,2\n", {}, "line 1, column 1: 'NA' is not a number"),
        ("a,b\nmm,kg\n1,2\n", {}, "line 2, column 1: 'mm' is not a number"),
        ("a,label\n1,cat\n", {}, "number any classes from 0"),
        ("1,2\n3,4,5\n", {}, "line 2 has 3 cells but line 1 has 2"),
        ("1,2,\n3,4,5\n", {}, "line 2 has 3 cells but line 1 has 2 that are not blank"),
        ("1,2\n1_0,2\n", {}, "'1_0' is not a number"),
        ("1 2\n3 4\n", {}, "name the file .txt"),
    ],
)
def test_doubt_is_refused(text, options, message, read):
    with pytest.raises(hw.InputError, match=message):
        read(text, **options)


def test_dat_files_are_read_into_floats_as_the_test_bench_reads_them(read):
    values = (np.arange(1024) / 1024).astype(np.float32).reshape(-1, 4)
    text = "".join("".join(str(each) + " " for each in row) + "\n" for row in values)
    assert read(text, "d.dat") == (values.tolist(), None)
    assert (np.floor(np.array(read(text, "d.txt")[0]) * 1024) != values * 1024).any()  # doubles would cast otherwise
