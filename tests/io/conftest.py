import pytest


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "stats.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
