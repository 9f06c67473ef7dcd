"""The table that the regret benchmarks print."""

from benchmarks.regret.report import OURS, Result, Target, report


def test_the_report_shows_losses_and_misses(capsys):
    results = [
        Result("easy", {OURS: [1, 3], "peer": [8, 24]}),
        Result("hard", {OURS: [4, 4], "peer": [2, 2]}),
    ]
    assert not report("Title", results, [Target("peer", 0.4)])
    printed = capsys.readouterr().out
    assert "| easy | Gapweight | 2 | 2 ± 1 | 2.9 |" in printed
    assert "| peer | 0.50 ± 0.18 | ≤ 0.4: MISSED | 0.50 |  | hard (2.00) |" in printed
