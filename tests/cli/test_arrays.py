"""Matrices and spectra, as NumPy, pandas, spreadsheets and people save them."""

import numpy as np
import pandas as pd
import pytest

from hmmsym.cli import arrays, main
from hmmsym.errors import InputError

SPECTRUM = np.array([0.5, 0.75, 1.25, 1.5] * 10)
F = np.random.default_rng(0).normal(size=(8, 12))
SMALL = [[0.5, -1.25, 1], [-1.5, 0.25, 0.75]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "array.csv"


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize(
    "style",
    [{}, {"sep": "\t"}, {"sep": " "}, {"sep": ";", "decimal": ","}, {"decimal": ","}]
    + [{"quoting": 1}, {"encoding": "utf-8-sig", "lineterminator": "\r\n"}],
    ids=str,
)
@pytest.mark.parametrize(
    "table",
    [
        pd.Series(SPECTRUM),
        pd.Series(SPECTRUM, name="eigenvalue"),
        pd.Series(SPECTRUM).sort_values(),
        pd.Series([0, 0, 2, 2, 0, 2]),
        pd.DataFrame([SPECTRUM]),
        pd.DataFrame(F),
        pd.DataFrame(F[:3, :2]),
        pd.DataFrame(np.sign(F).astype(int)),
        pd.DataFrame(F).rename_axis("row"),
        pd.DataFrame(F).add_prefix("unit ").add_prefix("c", axis=0),
    ],
    ids=lambda table: str(table.shape),
)
def test_whatever_pandas_writes_is_read_back(path, table, style, index, header):
    table.to_csv(path, index=index, header=header, **style)
    np.testing.assert_array_equal(arrays.read(path), table.to_numpy().squeeze())


@pytest.mark.parametrize(
    "values", [F, SPECTRUM, np.array([0, 0, 1.5, 2.5]), np.array([[1, -1]] * 3)]
)
@pytest.mark.parametrize("delimiter", [",", " ", "\t", ", "])
@pytest.mark.parametrize("fmt", ["%.18e", "%.17g", "%25.17g"])
def test_whatever_numpy_writes_is_read_back(path, values, delimiter, fmt):
    np.savetxt(path, values, fmt, delimiter, header="F; d = 8, p = 12\n1 2", footer="end")
    np.testing.assert_array_equal(arrays.read(path), values)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("0.5,-1.25,1,\n,,,\n   \n-1.5,0.25,0.75,\n,,,\n", SMALL),
        ("sep=;\n0,5;-1,25;1\n-1,5;0,25;0,75", SMALL),
        ("Projection, run 3\n\na,b,c\n0.5,−1.25,1\n-1.5,+.25,7.5E-01", SMALL),
        (",,,\n,0.5,-1.25,1\n,-1.5,0.25,0.75", SMALL),
        ("0,5 -1,25 1\n-1,5 0,25 0,75", SMALL),
        ("  0.5\t-1.25   1 # first\n#0 0 0\n-1.5 0.25\t\t0.75", SMALL),
        ("Eigenwert\n0,5\n1\n1,25\n1,25", [0.5, 1, 1.25, 1.25]),
        ("λ of F F^T / p\n0.5\n\n1.5", [0.5, 1.5]),
        ("eigenvalues,0.5,1.5", [0.5, 1.5]),
        ("0\n1.5\n1.5", [0, 1.5, 1.5]),
        ("0,1.5,1.5", [0, 1.5, 1.5]),
        ("1,0.5\n0,1.3", [[1, 0.5], [0, 1.3]]),
        ("1.,-1.\n1.,1.", [[1, -1], [1, 1]]),
        ("k,value\n1,0.5\n2,1.5", [0.5, 1.5]),
    ],
)
def test_files_as_people_save_them(path, text, expected):
    path.write_text(text, "utf-8")
    np.testing.assert_array_equal(arrays.read(path), expected)


@pytest.mark.parametrize(
    "text, message",
    [
        ("0.5,1\n#DIV/0!,1\n1,1.5", "line 2 has '#DIV/0!'"),
        ("#DIV/0!,1\n0.5,1\n1,1.5", "line 1 has '#DIV/0!'"),
        ("0.5\n#N/A\n1.5", "line 2 has '#N/A'"),
        ("0,5;1\n#WERT!;1", "line 2 has '#WERT!'"),
        ("0.5 #NAME?\n0.5 1", "line 1 has '#NAME\\?'"),
        ("####,1\n0.5,1", "line 1 has '####'"),
        ("NaN\n0.5\n1.5", "line 1 has 'NaN'"),
        ("0.5x\n0.5\n1.5", "line 1 has '0.5x'"),
        ("0.5\n1.5\ntotal", "line 3 has 'total'"),
        ("oops,0.5\n1.5,0.5", "line 1 has 'oops'"),
        ('0.5\n""\n1.5', "line 2 has an empty cell"),
        ("0.5,,1\n1,1,1.5", "line 1 has an empty cell"),
        ("0.5\t\t1\n\t1\t1.5", "line 1 has an empty cell"),
        ("0.5,1,1\n1,1.5,", "line 2 has 2 values, but line 1 has 3"),
        ("0,1,2\n0.5,1.5,\n1.5,0.5,", "line 2 has fewer values"),
        ("1,250;0.5\n1;1", "one decimal mark"),
        ("0\n0.51\n1.52", "write 0.0 for an eigenvalue, or delete it"),
        ("0,1\n1,-1\n-1,1", "line 1 holds 0, 1, which may be labels or values"),
        ("0,1\n1,0.5\n2,1.5", "line 1 holds 0, 1, which may be labels or values"),
        ("value\nabout 0.5\n1.5", "line 2 has 'about 0.5'"),
        ("a,b,c,d,e\n1,1,1,1,\n1,1,-1,-1,", "line 2 has fewer values"),
        ("0.5,checked\n1.5,checked", "line 1 has 'checked'"),
        ("only a title", "no numbers"),
        ("", "no numbers"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_named(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        arrays.read(path)


def test_a_likely_zero_eigenvalue_is_kept_aloud(path):
    path.write_text("0\n0\n1.9\n2.2")
    with pytest.warns(UserWarning, match="read as an eigenvalue"):
        assert list(arrays.read(path)) == [0, 0, 1.9, 2.2]


def test_other_encodings_are_refused(path):
    path.write_text("0.5\n1.5", "utf-16")
    with pytest.raises(InputError, match="CSV UTF-8"):
        arrays.read(path)


@pytest.mark.parametrize("shape", [(10**6, 10**6), (10**30,), (-1,)])
def test_a_header_that_claims_too_much_is_refused(tmp_path, shape):
    with (tmp_path / "F.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="np.save"):
        arrays.read(tmp_path / "F.npy")


def test_files_have_a_largest_size(path, monkeypatch):
    np.save(path.with_suffix(".npy"), F)
    np.savetxt(path, F)
    np.testing.assert_array_equal(arrays.read(path.with_suffix(".npy")), F)
    monkeypatch.setattr(arrays, "MAX_VALUES", F.size - 1)
    for file in (path, path.with_suffix(".npy")):
        with pytest.raises(InputError, match="96 values"):
            arrays.read(file)
    monkeypatch.setattr(arrays, "MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="MB"):
        arrays.read(path)


def test_the_heading_of_a_series_is_no_eigenvalue(path, capsys):
    pd.Series(SPECTRUM).to_csv(path, index=False)
    point = "solve --activation erf --alpha 2 --gamma 0.5 --lam 0.1 --format text"
    assert main([*point.split(), "--projection", str(path)]) == 0
    fields = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert float(fields["test_error"]) == pytest.approx(0.08061, abs=5e-6)
