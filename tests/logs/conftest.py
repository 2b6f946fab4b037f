import pytest

from playtell.errors import InputError
from playtell.logs import Reading, read_logs


class Folder:
    """A folder of logs, and shorthands to fill it and read it."""

    def __init__(self, path):
        self.path = path

    def put(self, name, content):
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return target

    def read(self, **options):
        return read_logs([self.path], Reading(**options))

    def rows(self, table="chat", **options):
        source = self.read(**options).tables[table]
        rows = source.frame.collect()
        assert len(rows) == source.height
        return rows

    def refusal(self, **options):
        with pytest.raises(InputError) as refused:
            self.read(**options)
        assert "\n" not in str(refused.value)
        return str(refused.value)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return Folder(tmp_path / "logs")
