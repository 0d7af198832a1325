"""A large run gives a page under the cap, which keeps what matters and says what it lacks."""

import pytest
from playwright.sync_api import expect

from otel_pt2.desk.page import data
from tests.support.handmade import START, Log

pytestmark = pytest.mark.slow

CAP = 8_000_000  # as docs/reports.md states it
RESIZED = "0/0: tensor 'x' size mismatch at index 0. expected 4, actual 5"


@pytest.mark.thorough
def test_512_ranks_keep_the_odd_one_and_the_slowest(show, tmp_path):
    for rank in range(512):
        log = Log(pid=rank, rank=rank).compile("0/0", {300: 30, 400: 0.1}.get(rank, 1))
        if rank == 400:  # it is the fastest, even so
            log.compile("0/1", 0.1, reason=RESIZED)
        log.save(tmp_path / "logs" / f"{rank}.log")
    page = show(tmp_path / "logs")
    expect(page.locator("#left-out")).to_contain_text(
        "448 of 513 compiles; the lanes of 448 of 512 ranks"
    )
    assert {"rank 0", "rank 300", "rank 400"} < set(page.locator(".lanes span").all_inner_texts())
    expect(page.locator(".figures dd")).to_contain_text(["30.0 s", "513"])
    page.locator("#causes").get_by_role("link", name="0/1, rank 400").click()
    expect(page.locator("#span-details")).to_contain_text("size mismatch")


@pytest.mark.thorough
def test_many_compiles_keep_the_failed_one_and_the_slowest(show, tmp_path):
    log = Log()
    for number in range(3500):
        with log.compiling(f"{number}/0", code=(f"f{number}", "/job/train.py", number + 1)):
            log.event("B", "work", note=f"{number:04}" * 500)  # 7 MB in all
            log.wait(9 if number == 3400 else 0.1)
            log.event("E", "work", note=f"{number:04}" * 500)
    log.compile("3500/0", 0.001, code=("broken", "/job/a.py", 1), fail_type="E", fail_reason="why")
    page = show(log.save(tmp_path / "job.log"))
    assert (tmp_path / "page.html").stat().st_size < CAP
    expect(page.locator("#left-out")).to_contain_text("501 of 3,501 compiles; phases of")
    expect(page.locator("#compile-title")).to_have_text("f3400")
    expect(page.get_by_role("treeitem")).to_have_count(2)
    page.locator("#causes").get_by_role("link", name="broken").click()
    expect(page.locator("#span-details")).to_contain_text("why")
    page.get_by_label("Filter compiles").fill("f2990")
    page.get_by_role("option", name="f2990").click()
    expect(page.locator("#compile-links")).to_contain_text("1 phase left out")


def test_one_huge_compile_keeps_its_longest_phases(show, tmp_path, monkeypatch):
    monkeypatch.setattr(data, "MAX_SPAN_BYTES", 2000)
    log = Log()
    with log.compiling("0/0"):
        for number in range(100):
            log.timed(f"phase{number}", 1 + number / 100)
    names = show(log.save(tmp_path / "job.log")).locator("#waterfall .clip").all_inner_texts()
    assert 1 < len(names) < 40
    assert names[1:] == [f"phase{number}" for number in range(101 - len(names), 100)]


def test_a_folder_of_many_runs_keeps_the_latest(show, tmp_path):
    for number in range(22):
        log = Log(pid=number, start=START + 99 * number)
        log.compile("0/0", 1, code=(f"run{number}", "/job/a.py", 1))
        log.save(tmp_path / "logs" / str(number))
    page = show(tmp_path / "logs")
    expect(page.locator("main")).to_contain_text("the latest 20 of 22 runs")
    expect(page.locator("#compile-title")).to_have_text("run21")
    expect(page.locator("#left-out")).to_have_count(0)
