from functools import partial

import pytest

from maxmargin._backends.dask.spools import Spools

pytestmark = pytest.mark.xdist_group("cluster")


def test_each_file_is_read_once_however_many_passes_there_are(client, tmp_path):
    def read(item):
        with (tmp_path / "log").open("a") as log:
            log.write(item)
        yield from (item * 2, item * 3)

    def upper(blocks):
        return map(str.upper, blocks)

    spools = Spools(read, "abcde")
    with spools.cluster as cluster:
        assert spools.gather(iter, len) == [2, 3] * 5
        assert spools.gather(upper, str, merge="".join) == [letter * 5 for letter in "ABCDE"]
        spools.convert(upper, lambda block, _: block, None)
        assert cluster.complete(partial(cluster.sum, str.count, "C")) == 5
    assert sorted((tmp_path / "log").read_text()) == list("abcde")
