"""What a notebook needs: short text, safe HTML, pickles, help, plots and progress."""

import inspect
import pickle
import sys
import time

import numpy as np
import pytest

import y4s
from y4s import progress
from y4s.fitting.registry import fit_kind

NASTY = "<b onclick=x>$&$\x1b[31m"


@pytest.fixture(scope="module")
def events():
    return y4s.generate("jpsi-ks", 4000, seed=1)


@pytest.fixture(scope="module")
def result(events):
    return y4s.fit("cp", events)


MAKERS = {
    "fit": lambda events, folder: y4s.fit("cp", events, minos=True),
    "background": lambda events, folder: y4s.fit(
        "cp", y4s.generate("jpsi-ks", 4000, seed=1, settings={"background.mode": "jpsi-ks"})
    ),
    "blind": lambda events, folder: y4s.fit("cp", events, blind="owls"),
    "tags": lambda events, folder: y4s.calibrate_tags(events),
    "toys": lambda events, folder: y4s.toys("cp", 2, 300, seed=1, like=events),
    "display": lambda events, folder: y4s.event_display(events),
    "production": lambda events, folder: y4s.produce("jpsi-ks", 10, folder / "a.root", seed=1),
    "info": lambda events, folder: y4s.write(events, folder / "a.root") or y4s.info(folder / "a.root"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_is_short_and_survives_a_pickle(name, events, tmp_path):
    made = MAKERS[name](events, tmp_path)
    copy = pickle.loads(pickle.dumps(made))
    assert (repr(copy), copy._repr_html_()) == (repr(made), made._repr_html_())
    assert "array(" not in repr(made) and "{" not in repr(made) and repr(made).count("\n") < 80


def test_both_forms_of_a_fit_have_its_rounded_numbers(result):
    value, error = result.quoted("S").split(" ± ")
    assert repr(result) == str(result) and result.quoted("S") in repr(result)
    assert f">{value}</td>" in result._repr_html_() and f">{error}</td>" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).plot().axes


def test_a_blind_fit_shows_no_true_value(events, result):
    blind = y4s.fit("cp", events, blind="owls")
    for shown in repr(blind), blind._repr_html_():
        assert "BLIND" in shown and "owls" not in shown and "ln L" not in shown
        assert result.quoted("S").split(" ± ")[0] not in shown


def test_users_text_stays_text(result):
    copy = pickle.loads(pickle.dumps(result))
    copy.reason, copy.notes, copy.left_out = NASTY, [NASTY], {NASTY: 1}
    copy.values[NASTY], copy.errors[NASTY], copy.correlation = 1.0, 0.1, np.eye(3)
    html = copy._repr_html_()
    assert "<b onclick" not in html and html.count("&lt;b onclick=x&gt;$&amp;$?[31m") == 6
    assert "mathjax_ignore" in html and "\x1b" not in repr(copy)


def test_the_help_of_fit_names_every_option():
    calls = y4s.fit, y4s.likelihood, fit_kind("cp").likelihood, fit_kind("angular").likelihood
    options = {name for call in calls for name in inspect.signature(call).parameters} | {"fix", "free"}
    explained = {line.split()[0] for line in y4s.fit.__doc__.splitlines() if line.strip()}
    assert options - explained == {"options"}


def test_the_cp_plot_has_good_tags_pulls_and_flavours(events, result):
    figure = result.plot()
    every, good = (panel.axes for panel in figure.subfigs)
    assert [axes.get_ylabel() for axes in good[1:]] == ["Pull", "Raw asymmetry"]
    assert [text.get_text() for text in good[0].get_legend().get_texts()] == ["$B^0$ tag", r"$\bar{B}^0$ tag"]
    b0 = events[events.selected & (events.q == 1) & (abs(events.dt) < 8)]
    drawn = [axes[0].containers[0][0].get_ydata().sum() for axes in (every, good)]
    assert drawn == [len(b0), np.sum(b0.r > 0.5)]
    pulls = np.concatenate([line.get_ydata() for axes in (every, good) for line in axes[1].lines])
    assert 0.7 < pulls.std() < 1.3
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("arguments", [["--help"], ["tagger", "--help"]])
def test_the_help_cuts_no_summary_short(run_y4s, arguments):
    commands = run_y4s(*arguments)[1].partition("Commands:")[2]
    assert "..." not in commands and commands.rstrip().endswith(".")


@pytest.fixture
def in_jupyter(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(progress, "DELAY", 0.0)
    monkeypatch.setattr(progress, "INTERVAL", 0.001)


def wait_for(text, capsys):
    seen = ""
    for _ in range(3000):
        if text in (seen := seen + capsys.readouterr().err):
            return
        time.sleep(0.01)
    raise AssertionError(f"{text!r} is not in {seen[-200:]!r}")


def test_progress_follows_the_innermost_task(in_jupyter, capsys):
    with progress.task("Outer"):
        progress.step("Generating", 4000)
        progress.advance(1000)
        wait_for("1,000 of 4,000 events", capsys)
        with progress.task("Calibrating"):
            progress.advance(7)
            wait_for("events so far: 7", capsys)
        wait_for("1,000 of 4,000 events", capsys)
    assert capsys.readouterr().err.endswith("\r")


def test_generating_and_fitting_report_their_progress(events, monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    monkeypatch.setattr(progress, "_draw", lambda steps, finished: lines.append(steps))
    y4s.generate("jpsi-ks", 300, seed=1)
    fitted = y4s.fit("cp", events)
    y4s.toys("cp", 2, 300, seed=1, like=events, progress=lambda done: None)
    (generating,), (fitting,) = lines  # a caller's own function replaces the line
    assert (generating.done, generating.total) == (300, 300)
    assert fitting.count() == fitted.likelihood.calls > 0


def test_a_log_file_gets_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0.0)
    y4s.generate("jpsi-ks", 300, seed=1)
    assert capsys.readouterr().err == ""
