import pandas as pd
from described import undescribed_columns

from foveal.store.columns import integer, number, text
from foveal.store.described import describe_columns
from foveal.store.tables import Table

EYES = Table("listed", "eye", text("eye", "Its side"), number("p_<class>", "share", "How likely"))
SCANS = Table("listed", "scan", integer("depth", "pixels", "How deep"))


def test_tables_of_one_name_are_told_apart_and_users_files_and_names_stay_out(tmp_path):
    for place in ("tables", "maps/secret/1", "maps/secret/2", "mine", "earlier/1"):
        (tmp_path / place).mkdir(parents=True)
    EYES.write([{"eye": "left", "p_secret": 0.5}], tmp_path / "tables")
    for place in ("maps/secret/1", "maps/secret/2", "earlier/1"):
        SCANS.write([{"depth": 3}], tmp_path / place)
    (tmp_path / "mine/listed.csv").write_bytes(b"gr\xf6\xdfe\n1\n")
    describe_columns(tmp_path)
    rows = pd.read_csv(tmp_path / "columns.csv", keep_default_na=False)
    assert rows.query("file != 'columns.csv'").to_numpy().tolist() == [
        ["tables/listed.csv", "eye", "eye", "text", "", "Its side", False],
        ["tables/listed.csv", "eye", "p_<class>", "number", "share", "How likely", False],
        ["maps/*/*/listed.csv", "scan", "depth", "integer", "pixels", "How deep", False],
    ]
    (tmp_path / "mine/listed.csv").unlink()
    assert undescribed_columns(tmp_path) == [(tmp_path / "earlier/1/listed.csv", "depth")]
