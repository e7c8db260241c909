import gzip
import stat

import pytest

from replaykit.bulk.spill import SpillMap, spilling
from replaykit.errors import InputError
from replaykit.importers import ordering
from replaykit.traffic.exchange import Exchange
from replaykit.traffic.rows import Rows


def test_the_folder_is_private_and_gone_after_an_error():
    with pytest.raises(ZeroDivisionError), spilling() as spill:
        assert stat.S_IMODE(spill.folder.stat().st_mode) == 0o700
        raise ZeroDivisionError
    assert not spill.folder.exists()


def test_a_map_holds_more_than_fits_in_memory():
    with spilling() as spill:
        table = SpillMap(spill, in_memory=3)
        for number in [*range(10), 1, 8]:
            table.put(f"key \udcff{number}", (number, table.get(f"key \udcff{number}") is None))
        found = [table.get(f"key \udcff{number}") for number in range(11)]
    assert found == [*((number, number not in (1, 8)) for number in range(10)), None]


def test_sorting_on_disk_is_stable_across_runs(monkeypatch):
    monkeypatch.setattr(ordering, "_BUFFER_BYTES", 4000)
    exchanges = [Exchange(n * 7919 % 50, n, 0, "", "", "GET", "/", (), 200) for n in range(500)]
    with spilling() as spill:
        batches = (Rows.of(exchanges[start : start + 7]) for start in range(0, 500, 7))
        stored = ordering.in_order(batches, spill)
        assert [each for rows in map(spill.get_object, stored) for each in rows] == sorted(
            exchanges
        )


def test_an_error_names_the_file_that_really_failed(tmp_path):
    with pytest.raises(InputError, match="stopped: No such file") as raised, spilling():
        (tmp_path / "absent").read_bytes()
    assert "absent" in str(raised.value) and "temporary files" not in str(raised.value)


def test_an_error_inside_the_temporary_folder_is_reported_as_one():
    with pytest.raises(InputError, match="temporary files: No such file"), spilling() as spill:
        (spill.folder / "absent").read_bytes()


def test_a_message_that_may_quote_the_capture_is_withheld():
    with pytest.raises(InputError, match="stopped: BadGzipFile") as raised, spilling():
        gzip.decompress(b"qz and more")
    assert "qz" not in str(raised.value)
