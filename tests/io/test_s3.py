"""Object storage, against a server of our own on loopback, with made-up keys."""

import gzip
import logging
import os
import pickle
import secrets
import traceback
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pyarrow as pa
import pytest

import fastmix
from fastmix.base.errors import InputError
from fastmix.base.workers import Workers
from fastmix.cli.main import run
from fastmix.io import open_source, write_table
from fastmix.io.paths.markers import record_of
from fastmix.io.sinks import writer
from tests.io.helpers import batches, copy, numbers, table, twice

moto = pytest.importorskip("moto.server")

RULES = {}  # By bucket: a function from a request to the status that refuses it, or None.


def guarded(app):
    def answer(request, start_response):
        bucket, _, key = request["PATH_INFO"][1:].partition("/")
        if bucket in RULES and (
            status := RULES[bucket](key, parse_qs(request["QUERY_STRING"], True))
        ):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            start_response(status, [("Content-Length", "0")])
            return []
        return app(request, start_response)

    return answer


@pytest.fixture(scope="module")
def endpoint():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        server._server.app = guarded(server._server.app)
        yield "{}:{}".format(*server._server.server_address)
        server.stop()


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.name, self.endpoint = f"test-{secrets.token_hex(4)}", endpoint
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{endpoint}",
            aws_access_key_id="madeup",
            aws_secret_access_key="hush",
        )
        self.client.create_bucket(Bucket=self.name)

    def uri(self, key):
        options = f"endpoint_override={self.endpoint}&scheme=http&region=us-east-1"
        return f"s3://madeup:hush@{self.name}/{key}?{options}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def files(self, prefix=""):
        found = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return [item["Key"] for item in found if not item["Key"].endswith("/")]


@pytest.fixture
def bucket(endpoint):
    bucket = Bucket(endpoint)
    for number in (10, 2):
        bucket.put(f"in/chr={number}/a.gz", gzip.compress(f"z\n{number}\n".encode()))
    return bucket


@pytest.mark.parametrize("key", ["in", "in/", "in/chr=*/*.gz", "**/a.gz"])
def test_listing(bucket, key):
    source = pickle.loads(pickle.dumps(open_source(bucket.uri(key), ["z"])))
    assert table(source) == {"z": ["2", "10"], "chr": [2, 10]}


def test_a_file_is_replaced_whole_or_not_at_all(bucket, monkeypatch):
    output = bucket.uri("out.parquet")
    copy(bucket.uri("in"), output, workers=Workers(2))
    monkeypatch.setattr(writer, "MAX_S3_BYTES", -1)
    with pytest.raises(InputError, match=r"limit of .* one file in S3"):
        copy(bucket.uri("in"), output)
    assert numbers(output, "twice").tolist() == [4, 20]
    assert bucket.files() == ["in/chr=10/a.gz", "in/chr=2/a.gz", "out.parquet"]


def test_a_folder_resumes_and_replaces_an_older_one(bucket):
    def interrupted(batch):
        if batch.numbers("z")[0] == 10:
            raise KeyboardInterrupt
        return twice(batch)

    data, output = bucket.uri("in"), bucket.uri("out/")
    with pytest.raises(KeyboardInterrupt):
        copy(data, output, interrupted)
    assert bucket.files("out") == []
    seen = []
    copy(data, output, lambda batch: seen.extend(batch.numbers("z")) or twice(batch))
    assert seen == [10] and numbers(output, "twice").tolist() == [4, 20]
    copy(bucket.uri("in/chr=2/a.gz"), output)
    assert bucket.files("out") == ["out/_SUCCESS", f"out/{record_of('a.parquet')}", "out/a.parquet"]
    assert bucket.files(".") == []
    bucket.put("mine/notes.txt", b"")
    with pytest.raises(InputError, match="fastmix did not write"):
        copy(data, bucket.uri("mine/"))


def test_a_change_within_the_same_second_is_noticed(bucket):
    write_table({"z": np.array([1.0])}, bucket.uri("a.parquet"))
    source = open_source(bucket.uri("a.parquet"))
    write_table({"z": np.array([2.0])}, bucket.uri("a.parquet"))
    with pytest.raises(InputError, match="changed"):
        batches(source)


def test_messages_show_no_keys(bucket):
    with pytest.raises(InputError, match=f"^s3://{bucket.name}/absent does not exist$"):
        open_source(bucket.uri("absent"))
    with pytest.raises(InputError, match=r"the bucket absent-.* does not exist") as caught:
        write_table({"z": [1]}, bucket.uri("a.csv").replace("test-", "absent-"))
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("secret", ["hush/more+hush", "h%2F hush@hush"])
def test_no_secret_is_shown_or_stored(bucket, secret, tmp_path, capsys):
    def uri(key):
        return bucket.uri(key).replace(":hush@", f":{secret}@")

    fastmix.simulate(300, rng=0).write(uri("z.csv"))
    report, flags = tmp_path / "report.html", ["--column=z", "--null=normal", "--by=file"]
    extra = ["--report", str(report)] if "/" in secret else []
    assert run(["score", uri("z.csv"), "-o", uri("out/"), *flags, *extra]) == 0
    assert run(["fit", uri("out/"), "--json", *flags]) == 0
    for mistake in (
        ["fit", uri("absent"), *flags],
        ["fit", uri("z.csv") + "&colour=hush", *flags],
        ["fit", uri("z.csv").replace("s3:", "s4:"), *flags],
        ["score", uri("z.csv"), "-o", uri("z.csv"), *flags],
        ["fit", uri("z.csv"), *flags, uri("stray")],
        ["fit", uri("z.csv"), "--threads", uri("stray")],
        [uri("z.csv")],
    ):
        assert run(mistake) == 2
    shown = "".join(capsys.readouterr()) + (report.read_text() if extra else "")
    assert f"Wrote s3://{bucket.name}/out/\n" in shown
    for path in (uri("absent"), Path(uri("absent")), uri("z.csv") + "&colour=1"):
        with pytest.raises(InputError) as caught:
            fastmix.fit(path, null="normal")
        shown += "".join(traceback.format_exception(caught.value))
    for key in bucket.files("out"):
        shown += key + repr(bucket.client.get_object(Bucket=bucket.name, Key=key)["Body"].read())
    assert "hush" not in shown and "madeup" not in shown


@pytest.mark.parametrize("key", ["team/out.parquet", "team/"])
def test_keys_may_be_limited_to_a_prefix(bucket, key):
    def only_team(key, query):
        # Deleting many objects is one request to the bucket, which is judged object by object.
        allowed = (key or query.get("prefix", [""])[0]).startswith("team/") or "delete" in query
        return None if allowed else "403 Forbidden"

    RULES[bucket.name] = only_team
    for value in (1, 2):
        copy(pa.table({"z": [value]}), bucket.uri(key))
        assert numbers(bucket.uri(key), "twice").tolist() == [2 * value]
    with pytest.raises(InputError, match=r"cannot write .*ACCESS_DENIED"):
        copy(pa.table({"z": [1]}), bucket.uri("other/out.parquet"))
    del RULES[bucket.name]
    assert not [name for name in bucket.files() if ".fastmix" in name]


def test_a_busy_server_is_tried_again(bucket):
    refusals = ["503 Slow Down"] * 4
    RULES[bucket.name] = lambda key, query: refusals and refusals.pop()
    assert numbers(bucket.uri("in"), "z").tolist() == [2, 10] and not refusals


def test_a_saved_fit_holds_no_keys(bucket):
    for name in "a", "b":
        write_table({"z": fastmix.simulate(200, rng=0).z}, bucket.uri(f"z/{name}.parquet"))
    data, path = bucket.uri("z"), bucket.uri("fit.npz")
    fits = fastmix.fit(data, column="z", by="file", control=data, alternative="greater")
    for _ in range(2):
        fits.save(path)
    assert fastmix.load(path).to_dict() == fits.to_dict()
    content = bucket.client.get_object(Bucket=bucket.name, Key="fit.npz")["Body"].read()
    assert bucket.name.encode() in content
    assert not any(secret.encode() in content for secret in ("madeup", "hush", bucket.endpoint))
