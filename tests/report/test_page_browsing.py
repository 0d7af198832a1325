"""The page in Chromium: moving about in it."""

import pytest
from playwright.sync_api import expect

from tests.support.handmade import START, Log

pytestmark = pytest.mark.slow

RESIZED = "0/0: tensor 'x' size mismatch at index 0. expected 4, actual 5"


def chosen(page, list_id):
    return page.locator(f"#{list_id} [aria-selected=true]")


def test_links_lead_from_a_cause_to_a_recompile_its_backward_and_back(show, scenario):
    page = show(scenario("ddp").capture)
    expect(page.locator("#differences")).to_contain_text("rank 1: 2 recompiles")
    expect(page.locator(".lanes span")).to_have_text(["rank 0", "rank 1"])
    page.locator("#expected > summary").click()
    page.locator("#causes").get_by_role("link", name="Net.forward 0/2, rank 1", exact=True).click()
    expect(chosen(page, "compile-list")).to_contain_text("0/2, rank 1recompile: shape")
    expect(page.locator("#span-details")).to_contain_text("size mismatch")
    links = page.locator("#compile-links")
    links.get_by_role("link", name="Net.forward 0/1, rank 1", exact=True).click()
    links.get_by_role("link", name="backward Net.forward 0/1, rank 1").click()
    expect(page.locator("#compile-title")).to_have_text("backward Net.forward")
    expect(links).to_contain_text("Forward:Net.forward 0/1, rank 1")
    page.go_back()
    expect(page.locator("#compile-title")).to_have_text("Net.forward")


@pytest.mark.thorough
def test_the_hottest_function_is_shown(show, scenario):
    page = show(scenario("stall").capture)
    expect(page.locator("#graph")).to_contain_text("sleepy_backend")


def test_every_span_of_a_compile_has_a_row(show, scenario):
    recording = scenario("graph_breaks")
    page = show(recording.capture)
    expect(page.locator("#graph-breaks tbody tr")).to_have_count(4)
    page.get_by_role("option").filter(has_text="helper").first.click()
    page.get_by_role("button", name="Expand all").click()
    spans = recording.telemetry.tree(recording.telemetry.roots()[1])
    expect(page.locator("#waterfall .clip")).to_have_text(
        [s.name for s in sorted(spans, key=lambda s: s.start)]
    )


def two_compiles(tmp_path):
    log = Log().compile("0/0", 2, code=("first", "/job/train.py", 1))
    with log.compiling("1/0", code=("second", "/job/train.py", 5)):
        log.timed("bytecode_tracing", 6)
        with log.phase("inductor_compile", 1):
            log.event("i", "fx_graph_cache_miss", key="the-key")
            log.timed("compile_file", 1)
    return log.save(tmp_path / "job.log")


def share_of_track(page, name):
    row = page.get_by_role("treeitem").filter(has_text=name)
    return (
        row.locator(".bar").bounding_box()["width"] / row.locator(".track").bounding_box()["width"]
    )


def test_the_keyboard_alone_opens_a_compile_and_zooms_to_a_phase(show, tmp_path):
    page = show(two_compiles(tmp_path))
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.tagName") == "CANVAS":
            break
    for key, title in (("ArrowLeft", "first"), ("ArrowRight", "second")):
        page.keyboard.press(key)
        page.keyboard.press("Enter")
        expect(page.locator("#compile-title")).to_have_text(title)
        expect(page.locator("#waterfall")).to_be_focused()
        if title == "first":
            page.locator("canvas").focus()
    assert share_of_track(page, "inductor_compile") == pytest.approx(2 / 8, abs=0.01)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#span-details")).to_contain_text("pt2.cache.keythe-key")
    assert share_of_track(page, "inductor_compile") > 0.95
    page.keyboard.press("0")
    assert share_of_track(page, "inductor_compile") == pytest.approx(2 / 8, abs=0.01)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("treeitem")).to_have_count(3)


def test_the_mouse_opens_zooms_and_pans_the_timeline(show, tmp_path):
    page = show(two_compiles(tmp_path))
    canvas, first_tick = page.locator("canvas"), page.locator("#timeline .axis span").first
    box = canvas.bounding_box()
    page.get_by_role("button", name="Zoom in the timeline").click()
    expect(first_tick).not_to_have_text("0.0 s")
    page.mouse.move(box["x"] + 10, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 10, box["y"] + 20, steps=3)
    page.mouse.up()
    expect(first_tick).to_have_text("0.0 s")
    expect(page.locator("#compile-title")).to_have_text("second")  # a drag is no click
    canvas.click(position={"x": box["width"] * 0.3, "y": 20})
    expect(page.locator("#compile-title")).to_have_text("first")


def test_dark_follows_the_system_and_the_button(show, tmp_path):
    page = show(two_compiles(tmp_path))

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour[4:].partition(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Light").click()
    assert not is_dark()
    show(two_compiles(tmp_path))  # the next report
    assert not is_dark()


def with_a_backward(tmp_path):
    log = Log().compile("0/0", 5, code=("slow", "/job/train.py", 1))
    log.compile("1/0", 1, code=("quick", "/job/train.py", 5), breaks_at=("/job/train.py", 6))
    log.compile("1/1", 2, code=("quick", "/job/train.py", 5), reason=RESIZED.replace("0/0", "1/0"))
    log.compile("2/0", 1, code=("broken", "/job/train.py", 9), fail_type="E", fail_reason="no")
    log.stamp = "0/0"
    log.timed("entire_backward_compile", 1)
    log.record("bwd_compilation_metrics", {})
    return log.save(tmp_path / "logs" / "job.log")


def test_back_returns_to_the_fresh_page(show, tmp_path):
    page = show(with_a_backward(tmp_path))
    page.locator("#compile-links").get_by_role("link", name="backward").click()
    expect(page.locator("#compile-title")).to_have_text("backward slow")
    page.go_back()
    expect(page.locator("#compile-title")).to_have_text("slow")
    page.go_forward()
    expect(page.locator("#compile-title")).to_have_text("backward slow")


def test_an_address_copied_after_the_menu_keeps_run_compile_phase_and_section(show, tmp_path):
    Log(pid=1, start=START + 999).compile("0/0", 1).save(tmp_path / "logs" / "later.log")
    page = show(with_a_backward(tmp_path).parent)
    page.get_by_label("Run", exact=True).select_option(index=0)
    page.get_by_role("option").filter(has_text="broken").click()
    page.get_by_role("treeitem").last.click()
    page.get_by_role("navigation").get_by_role("link", name="Recompiles").click()
    expect(page.locator("#recompiles")).to_be_focused()
    copied = page.url
    page.goto("about:blank")
    page.goto(copied)
    expect(page.locator("#compile-title")).to_have_text("broken")
    expect(chosen(page, "waterfall")).to_contain_text("compile_attempt_0")
    expect(page.locator("#recompiles")).to_be_in_viewport()


def test_the_counts_in_the_heading_lead_to_what_they_count(show, tmp_path):
    page = show(with_a_backward(tmp_path))

    def follow(name):
        page.locator(f".figures dt:text-is('{name}') + dd a").click()

    for name, part in (("Recompiles", "recompiles"), ("Graph breaks", "graph-breaks")):
        follow(name)
        expect(page.locator(f"#{part}")).to_be_in_viewport()
    follow("Errors")
    expect(page.locator("#compile-list .clip")).to_have_text(["broken"])
    expect(page.locator("#compile-title")).to_have_text("broken")
    page.locator("#recompiles").get_by_role("link").click()  # a compile that the filter hid
    expect(chosen(page, "compile-list")).to_contain_text("1/1")


def test_the_phase_with_the_most_self_time_is_one_click_away(show, tmp_path):
    log = Log()
    with log.compiling("0/0", code=("longest", "/job/train.py", 1)):
        for number in range(15):
            log.timed(f"even{number}", 1)
        with log.phase("collapsed"):
            log.timed("hidden", 1.5)
    log.compile("1/0", 3).save(tmp_path / "job.log")
    page = show(tmp_path / "job.log")
    expect(page.get_by_role("treeitem").filter(has_text="hidden")).to_have_count(0)
    page.get_by_role("button", name="Most self time").click()
    expect(chosen(page, "waterfall")).to_contain_text("hidden")
    page.locator("#most-self-time").get_by_role("link").click()  # of the whole run
    expect(chosen(page, "waterfall")).to_contain_text("compile_attempt_03.0 s")
    expect(chosen(page, "waterfall")).to_be_in_viewport()


def test_the_filter_finds_all_that_a_row_shows(show, tmp_path):
    log = Log().compile("0/0", 7)
    log.compile("1/0", 1, code=("torch_dynamo_resume_in_step_at_12", "/job/train.py", 12))
    with log.compiling("2/0"):
        log.event("i", "fx_graph_cache_hit", key="k")
    page = show(log.save(tmp_path / "job.log"))
    for text, found in (("7.0 s", "0/0"), ("from line 12", "1/0"), ("Cached", "2/0")):
        page.get_by_label("Filter compiles").fill(text)
        expect(page.locator("#compile-list .row")).to_contain_text([found])
        expect(page.locator("#compile-list .row")).to_have_count(1)


def test_links_to_different_compiles_look_different(show, tmp_path):
    log = Log()
    for name in ("first", "second", "second"):  # as after torch._dynamo.reset()
        log.compile("0/0", 1, code=(name, "/job/train.py", 1), breaks_at=("/job/shared.py", 6))
    page = show(log.save(tmp_path / "job.log"))
    expect(page.locator("#graph-breaks a")).to_have_text(
        ["first 0/0", "second 0/0 #1", "second 0/0 #2"]
    )


def test_focus_goes_to_the_first_new_row_after_show_more(show, tmp_path):
    log = Log()
    for number in range(12):
        log.compile(f"{number}/0", 1, breaks_at=("/job/train.py", 100 + number))
    page = show(log.save(tmp_path / "job.log"))
    page.locator("#graph-breaks").get_by_role("button", name="Show more").press("Enter")
    expect(page.locator("#graph-breaks tbody tr").nth(10)).to_be_focused()


def test_a_run_from_a_log_has_a_name_and_shows_its_file(show, tmp_path, monkeypatch):
    log = Log()
    log.stamp = "0/0"
    log.timed("dynamo", 1)  # no stack names a script
    page = show(log.save(tmp_path / "night.log"))
    expect(page.locator("h1")).to_have_text("night.log")
    expect(page.locator(".headline")).to_contain_text(str(tmp_path / "night.log"))
    monkeypatch.setenv("OTEL_PT2_REDACT", "all")
    assert "night.log" not in show(tmp_path / "night.log").content()


def test_a_phone_shows_the_menu_the_phases_and_the_reasons_whole(show, tmp_path):
    phases = ["GraphLowering.compile_to_fn", "GraphLowering.compile_to_module"]
    log = Log().compile("0/0", 1, breaks_at=("/job/a/long/way/down/train.py", 6))
    with (
        log.compiling("0/1", reason=RESIZED),
        log.phase("backend_compile"),
        log.phase("inductor_compile"),
        log.phase(phases[0]),
    ):
        log.event("i", "fx_graph_cache_miss", key="k")
        log.timed(phases[1], 9)
    page = show(log.save(tmp_path / "job.log"))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    for link in page.get_by_role("navigation").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)
    for name in phases:
        label = page.locator("#waterfall .clip").filter(has_text=name)
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
    for part in ("recompiles", "graph-breaks"):
        assert page.locator(f"#{part} .reason").bounding_box()["width"] > 300


def test_the_jobs_text_stays_text(show, tmp_path):
    text = "</script><!--<img src=x onerror=alert(1)>$data"
    log = Log()
    with log.compiling("0/0", code=(text, f"/{text}.py", 1), fail_type="E", fail_reason=text):
        log.graph_break(f"/{text}.py", 2, text)
        log.timed(text, 1)
    page = show(log.save(tmp_path / "job.log"))
    for part in ("causes", "compile-list", "waterfall", "span-details", "graph-breaks"):
        expect(page.locator(f"#{part}")).to_contain_text(text)
    expect(page.locator("img")).to_have_count(0)


def test_several_runs_and_none(show, tmp_path):
    for number in range(2):
        log = Log(pid=number, start=START + 99 * number)
        log.compile("0/0", 1, code=(f"run{number}", "/job/train.py", 1)).save(
            tmp_path / "logs" / str(number)
        )
    page = show(tmp_path / "logs")
    expect(page.locator("#compile-title")).to_have_text("run1")
    page.get_by_label("Run", exact=True).select_option(index=0)
    expect(page.locator("#compile-title")).to_have_text("run0")
    empty = Log()
    empty.artifact("torch_version", "{}")
    expect(show(empty.save(tmp_path / "empty")).locator("h1")).to_have_text("No compile was found")


@pytest.mark.thorough
def test_50000_spans_need_few_elements(show, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_PT2_MAX_REPEATS", "1000000")
    log = Log()
    with log.compiling("0/0", code=("huge", "/job/train.py", 1)):
        for _ in range(45_999):
            log.timed("tiny", 0.001)
        log.timed("the_last", 1)
    for number in range(1, 2001):
        log.compile(f"{number}/0", 0.01, code=(f"small{number}", "/job/train.py", number))
    page = show(log.save(tmp_path / "job.log"))
    page.locator("#waterfall").press("End")
    expect(chosen(page, "waterfall")).to_contain_text("the_last")
    expect(chosen(page, "waterfall")).to_be_in_viewport()
    page.get_by_label("Filter compiles").fill("small1999")
    expect(page.locator("#compile-list .row")).to_have_count(1)
    assert page.evaluate("document.querySelectorAll('*').length") < 2000


def test_a_double_click_zooms_to_its_phase_at_the_foot_of_a_tall_window(show, scenario):
    page = show(scenario("stall").capture)
    page.set_viewport_size({"width": 1920, "height": 950})
    page.evaluate("window.scrollTo(0, document.body.scrollHeight)")
    box = page.get_by_role("treeitem").filter(has_text="backend_compile").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 12)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
    expect(chosen(page, "waterfall")).to_contain_text("backend_compile")
    assert share_of_track(page, "backend_compile") == pytest.approx(1 / 1.04, abs=0.005)


def many_versions(start=START):
    log = Log(pid=start, start=start).compile("0/0", 1)
    for version in range(1, 21):
        log.compile(f"0/{version}", version, reason=RESIZED)
    return log


def test_and_n_more_opens(show, tmp_path):
    page = show(many_versions().save(tmp_path / "job.log"))
    page.locator("#recompiles").get_by_role("button", name="and 16 more").click()
    expect(page.locator("#recompiles a")).to_have_count(20)
    expect(page.locator("#recompiles a").nth(4)).to_be_focused()


def test_another_run_opens_at_its_top(show, tmp_path):
    for number in range(2):
        many_versions(START + 9000 * number).save(tmp_path / "runs" / f"{number}.log")
    page = show(tmp_path / "runs")
    page.evaluate("window.scrollTo(0, 600)")
    assert page.evaluate("window.scrollY") > 0
    page.locator("#run").select_option("0")
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)


def test_the_order_outlasts_a_reload(show, tmp_path):
    page = show(many_versions().save(tmp_path / "job.log"))
    page.get_by_label("Order of compiles").select_option("seconds")
    page.reload()
    expect(page.get_by_label("Order of compiles")).to_have_value("seconds")
    expect(page.locator("#compile-list-0")).to_contain_text("0/20")


def test_a_phone_shows_self_time(show, tmp_path):
    page = show(two_compiles(tmp_path))
    page.set_viewport_size({"width": 400, "height": 800})
    row = page.get_by_role("treeitem").filter(has_text="inductor_compile")
    expect(row.locator(".self")).to_be_visible()
    expect(row.locator(".figure")).to_have_text(["2.0 s", "1.0 s"])


def test_no_label_repeats_its_kind(show, cli, tmp_path):
    log = Log().compile("0/0", 1, code=("forward", "/job/train.py", 3))
    log.stamp = "0/0"
    log.timed("entire_backward_compile", 2)
    log.stamp = None
    log.timed("compile_fx_aot", 3)
    page = show(path := log.save(tmp_path / "job.log"))
    expect(page.locator("#most-self-time")).to_have_text(
        "Most self time: compile_fx_aot, 3.0 s in aoti"
    )
    expect(page.locator("#compile-list .clip")).to_have_text(
        ["forward", "backward of forward()", "aoti"]
    )
    assert "backward of forward() [0/0]" in cli("report", path).stdout


def test_back_after_choosing_a_compile_stays_in_the_report(show, tmp_path):
    page = show(many_versions().save(tmp_path / "job.log"))
    first = chosen(page, "compile-list").inner_text()
    page.locator("#compile-list-3").click()
    page.go_back()
    expect(chosen(page, "compile-list")).to_have_text(first, use_inner_text=True)


def test_a_miss_links_to_its_compile(show, tmp_path):
    log = Log().compile("0/0", 5)
    with log.compiling("1/0", code=("missing", "/job/train.py", 3)):
        log.event("i", "fx_graph_cache_miss", key="k")
    page = show(log.save(tmp_path / "job.log"))
    page.locator("#caches").get_by_role("link", name="missing").click()
    expect(page.locator("#compile-title")).to_have_text("missing")


def test_on_a_phone_the_waterfalls_figures_do_not_touch(show, tmp_path):
    page = show(Log().compile("0/0", 0.888).save(tmp_path / "job.log"))
    page.set_viewport_size({"width": 400, "height": 800})
    edges = """figures => figures.map(figure => {
        const text = document.createRange();
        text.selectNodeContents(figure);
        return text.getBoundingClientRect();
    })"""
    total, own = page.get_by_role("treeitem").last.locator(".figure").evaluate_all(edges)
    assert own["left"] - total["right"] >= 6
