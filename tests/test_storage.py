import pytest

from screen import InputError, storage


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    storage.write_atomically(path := tmp_path / "a" / "file", b"old")
    with pytest.raises(TypeError):
        storage.write_atomically(path, "not bytes")
    assert [p.read_bytes() for p in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@bucket/x", "s3://bucket/x?token=hunter2", "zip::s3://me:hunter2@b/x"]
)
def test_a_url_with_credentials_is_refused_without_repeating_them(url):
    with pytest.raises(InputError, match="through the environment") as refusal:
        storage.locate(url)
    assert "hunter2" not in str(refusal.value)


def test_passing_errors_are_retried_and_lasting_ones_are_not(monkeypatch):
    monkeypatch.setattr(storage, "RETRY_PAUSES", (0, 0))

    def attempts(*errors):
        left = list(errors)

        def action():
            if left:
                raise left.pop(0)
            return "done"

        return storage.retrying(action)

    assert attempts(TimeoutError(), OSError(5, "I/O error")) == "done"
    with pytest.raises(TimeoutError):
        attempts(*[TimeoutError()] * 3)
    with pytest.raises(FileNotFoundError):
        attempts(FileNotFoundError())


def test_a_stores_own_exception_survives_the_way_from_a_worker(client):
    def read():
        import socket

        from botocore.exceptions import EndpointConnectionError

        def fail():
            with socket.socket() as unpicklable:
                raise EndpointConnectionError(endpoint_url="the store", error=unpicklable)

        storage.retrying(fail)

    with pytest.raises(ConnectionError, match=r"EndpointConnectionError.*the store"):
        client.submit(read).result()
