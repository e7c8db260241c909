import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replaykit.wire.compression import compress, decompress
from replaykit.wire.errors import ProtocolError

ENCODINGS = ["gzip", "deflate", "br", "zstd"]


@given(st.binary(), st.sampled_from([*ENCODINGS, "", "identity", "X-GZip", "zstd, br,gzip"]))
def test_round_trip(data, encoding):
    assert decompress(compress(data, encoding), encoding) == data


def test_layers_are_listed_in_the_order_applied():
    assert decompress(compress(compress(b"x", "br"), "gzip"), "br, gzip") == b"x"


def test_gzip_holds_no_time():
    assert compress(b"x", "gzip")[4:8] == bytes(4)


def test_deflate_without_its_wrapper():
    assert decompress(zlib.compress(b"bare", wbits=-15), "deflate") == b"bare"


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_several_members(encoding):
    assert decompress(compress(b"a", encoding) + compress(b"b", encoding), encoding) == b"ab"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_truncation_is_refused(encoding):
    wire = compress(b"some text " * 50, encoding)
    for cut in range(1, len(wire)):
        with pytest.raises(ProtocolError):
            decompress(wire[:cut], encoding)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_limit_bounds_memory(encoding):
    assert len(decompress(compress(bytes(3 << 20), encoding), encoding, 3 << 20)) == 3 << 20
    wire = compress(bytes(48 << 20), encoding)
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError, match="more than"):
            decompress(wire, encoding, limit=1 << 20)
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


def test_unknown_encoding():
    with pytest.raises(ProtocolError, match="not gzip"):
        decompress(b"x", "lzma")
