"""The A/B guide's SQL and commands, on a real PostgreSQL."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg

import gapweight

GUIDE = (Path(__file__).parents[2] / "docs/guides/ab_test.md").read_text(encoding="utf-8")

# Every tenth visitor of each arm orders twice: in blue after an hour, and in control after 5 days.
# Every hundredth orders too late to count. All come back an hour later, and see another arm.
EVENTS = """
    CREATE TABLE people AS
    SELECT concat(arm, age, '/', i) AS visitor, i, arm, age, now() - age * interval '1 day' AS at
    FROM unnest(ARRAY['blue', 'control']) AS arm, unnest(ARRAY[20, 8, 2]) AS age,
         generate_series(1, 2000) AS i;
    INSERT INTO exposures SELECT visitor, 'green', 'x', at + interval '1 hour' FROM people;
    INSERT INTO exposures SELECT visitor, arm, 'split ' || age, at FROM people;
    INSERT INTO orders
    SELECT visitor, amount, at + CASE arm WHEN 'blue' THEN interval '1 hour' ELSE '5 days' END
    FROM people, unnest(ARRAY[1, 2.5]) AS amount WHERE i % 10 = 0;
    INSERT INTO orders SELECT visitor, 9, at + interval '7.5 days' FROM people WHERE i % 100 = 1;
    DELETE FROM orders WHERE ordered_at > now()"""


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE))


def test_an_arm_that_only_brings_orders_forward_does_not_win(postgres, tmp_path):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute(blocks("sql") + EVENTS)
        revenue = connection.execute("SELECT total, squares FROM revenue_results WHERE settled")
        assert revenue.fetchall() == [(200 * 3.5, 200 * 3.5**2)] * 4
    output = subprocess.check_output(
        ["sh", "-e", "-c", blocks("sh").replace("psql", f"psql {url}")],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        text=True,
    ).splitlines()
    split = json.loads(output[0])
    assert split["ids"] == ["control", "blue", "green"]
    assert min(split["probabilities"]) > 0
    assert [line.split()[:3] for line in output[3:5]] == [
        ["control", "4,000", "0.1"],
        ["blue", "4,000", "0.1"],
    ]
    assert output[-1].startswith("On settled conversions, no arm leads")

    unsettled = gapweight.Experiment.from_table(tmp_path / "results.csv", settled="")
    assert gapweight.report(unsettled).winner == "blue"
