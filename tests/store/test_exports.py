import pytest

from foveal.errors import FovealError
from foveal.store.exports import write_exports

FIRST, CORRECTED = b"rater,rating\na,1\n", b"rater,rating\na,2\n"


def test_an_export_replaces_only_its_own_untouched_file(tmp_path):
    write_exports({(out := tmp_path / "r.csv"): FIRST}, "study")
    with pytest.raises(FovealError, match="Choose another name"):
        write_exports({out: CORRECTED}, "another study")
    write_exports({out: CORRECTED}, "study")
    out.write_bytes(edited := out.read_bytes() + b"on paper,4\n")
    with pytest.raises(FovealError, match="was edited"):
        write_exports({tmp_path / "key.csv": FIRST, out: CORRECTED}, "study")
    assert out.read_bytes() == edited == CORRECTED + b"on paper,4\n"
    assert not (tmp_path / "key.csv").exists()


def test_a_file_without_a_receipt_is_replaced_if_it_loses_no_line(tmp_path):
    (out := tmp_path / "r.csv").write_bytes(FIRST)
    with pytest.raises(FovealError, match="Choose another name"):
        write_exports({out: CORRECTED}, "study")
    write_exports({out: FIRST + b"b,3\n"}, "study")
    assert out.read_bytes() == FIRST + b"b,3\n"
