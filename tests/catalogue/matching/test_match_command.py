import csv
import io

import pytest

from tests.support.products import add

OFFERS = "sku;name;price\n007;bosch wan 28281 gb;399\n008;;1\n009;balloons;2\n"


def test_each_row_gets_its_matches(cli, database, sql):
    assert "load products" in cli("match", "-", stdin=OFFERS, check=False).stderr
    add(database, [("=w", "Bosch WAN28281GB", ()), ("d", "Bosch SMS46IW02G", ())])
    result = cli("match", "-", "--top", "2", "--keep", "price", stdin=OFFERS)
    first, *others = csv.DictReader(io.StringIO(result.stdout))
    expected = sql("SELECT probability FROM streamer.same_product('bosch wan 28281 gb')")
    assert [float(first.pop(f"probability_{rank}")) for rank in (1, 2)] == pytest.approx(
        [probability for (probability,) in expected], abs=1e-6
    )
    assert first == {
        "id": "007",
        "title": "bosch wan 28281 gb",
        "price": "399",
        "product_id_1": "'=w",
        "title_1": "Bosch WAN28281GB",
        "product_id_2": "d",
        "title_2": "Bosch SMS46IW02G",
    }
    assert [(row["id"], row["product_id_1"]) for row in others] == [("008", ""), ("009", "")]
    assert "1 left without a match, from line 3 on" in result.stderr
