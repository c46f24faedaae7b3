import json
import shlex

import pytest

from fastmix.cli.main import run


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder; give its output, or with `fails` its one error."""
    monkeypatch.chdir(tmp_path)

    def call(line, fails=False):
        status = run(shlex.split(line))
        out, err = capsys.readouterr()
        if fails:
            assert (status, out, err.count("\n")) == (2, "", 1)
            return err
        assert status == 0, err
        return json.loads(out) if "--json" in line else out

    return call
