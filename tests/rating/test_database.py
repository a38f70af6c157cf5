import re
from pathlib import Path

import foveal

SOURCE = Path(foveal.__file__).parent


def files_with(pattern):
    paths = (path for path in SOURCE.rglob("*") if path.suffix in (".py", ".sql", ".html", ".js"))
    found = (path for path in paths if re.search(pattern, path.read_text("utf-8")))
    return {path.relative_to(SOURCE).as_posix() for path in found}


def test_only_the_database_and_its_migration_speak_sql():
    sql = r"sqlite3|\._sql\b|\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA|CREATE TABLE)\s(?!SELECT_V2)"
    assert files_with(sql) == {"rating/database.py", "rating/schema.sql", "store/migrate.py"}


def test_nothing_branches_on_a_phases_name():
    assert not files_with(r"""phase(\.name)? (===?|!==?|in) [(\[]?["']""")
