import pytest

from lineal.support.row_cache import RowCache


@pytest.mark.parametrize("memory", [1, 10**6])
def test_each_key_gets_its_own_pieces_in_order(memory):
    with RowCache(memory) as cache:
        for number in range(30):
            cache.add([number] * number, key=number % 3)
        assert list(cache.pieces(1)) == [[number] * number for number in range(1, 30, 3)]
        assert list(cache.pieces("absent")) == []
