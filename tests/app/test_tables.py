"""Text tables as people save them: they read right, or the message names the cause."""

import numpy as np
import pytest

from y4s import InputError
from y4s.tables import open_table


def read(folder, text):
    (path := folder / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return np.array(open_table(path, None).read(["q", "dt"]))


@pytest.mark.parametrize(
    "text",
    [
        *(f"dt{d}q\n0.5{d}1\n-2e0{d}nan\n" for d in ",;\t| "),
        "\ufeffdt;q\r\n0.5;TRUE\r\n;\r\n−2;#N/A\r\n\r\n",
        "# dt q\n  0.5   1\n  -2   NA",
        ',"dt","name","q"\n0,0.5,"a, ""b""",1\n1,-2,c,\n',
        "dt, q\n0.5, 1,\n-2, ,\n",
    ],
)
def test_an_ordinary_file_reads_right(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text), [[1, np.nan], [0.5, -2]])


def test_a_first_row_without_measurements(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, "dt,q\nnan,NaN\n1,2\n"), [[np.nan, 2], [np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "first line must name the columns"),
        ("Run 7, tagged\ndt,q\n0.5,1\n", "line 2 has no numbers"),
        ("dt;q\n0,5;1\n", "line 2: '0,5' in the column 'dt'.*decimal points"),
        ("dt,q\n0,5,1\n", "line 2 has 3 values"),
        ("dt q w\n0.5 1 0.1\n0.7 0.1\n", "line 3 has 2 values"),
        ("dt,q,q\n1,1,1\n", "several columns called 'q'"),
        ("dt,q\n1,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_any_other_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
