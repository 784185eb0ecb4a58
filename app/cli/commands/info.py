"""`y4s info`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from y4s.cli.options import print_cut_flow


def command(
    file: Annotated[Path, typer.Argument(help="A sample, or a folder of shards.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Show how a sample was made, its counts and its cut flow."""
    from y4s.samples.reading import info

    sample = info(file)
    made = sample.description
    if as_json:
        print(
            json.dumps(
                made | {"rows": sample.rows, "columns": sample.columns, "outcomes": sample.outcomes}, indent=1
            )
        )
        return
    last_event = made["first_event"] + made["n_events"] - 1
    models = made["settings"]["gen"].get("models")
    facts = {
        **(_luminosity(made) if "cross_sections" in made else {"decay": made["decay"]}),
        **({"selection": made["selection"]["name"]} if "selection" in made else {}),
        "detector": made["detector"],
        "changed": _listed(made["changed"]) or "no settings",
        "seed": "unknown: the rows come from several runs" if made["seed"] is None else made["seed"],
        "events": f"{made['first_event']:,} to {last_event:,}",
        "rows": f"{sample.rows:,}, of {len(sample.columns)} columns",
        "stage": made["stage"] + "".join(f", with {name}" for name in made["keep"]),
        "generated": _generated(made["generated"]),
        **({"own models": ", ".join(model["name"] for model in models)} if models else {}),
        "tagger": (made["tagger"] or {}).get("kind", "none"),
        **({"replaced": f"{', '.join(made['replaced'])}, by the user"} if "replaced" in made else {}),
        "made by": f"y4s {made['version']}, sample format {made['format']}",
    }
    for label, fact in facts.items():
        print(f"{label:11}{fact}")
    for notice in filter(None, [*made["notices"], made["generated"].get("approximated")]):
        print(f"{'notice':11}{notice}")
    print()
    if sample.outcomes and sum(sample.outcomes.values()) != made["n_events"]:
        print(
            f"The run had {made['n_events']:,} events. This cut flow counts only the rows that were written."
        )
    print_cut_flow(sample.outcomes, made["stage"])
    for title, text in (
        ("Decay file", made["decay_text"]),
        ("Selection", made.get("selection", {}).get("text", "")),
    ):
        if text.strip():  # a comment may hold anything, such as a terminal's escapes
            print(
                f"\n{title}:\n" + "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text.rstrip())
            )


def _luminosity(made: dict[str, Any]) -> dict[str, str]:
    from y4s.gen.mixture import EVENTS_PER_NB

    sections = made["cross_sections"]
    luminosity = made["n_events"] / (EVENTS_PER_NB * sum(sections.values()))
    return {"luminosity": f"{luminosity:.6g} /fb, with the cross-sections {_listed(sections)} nb"}


def _generated(summary: dict[str, Any]) -> str:
    if quarks := summary.get("continuum"):
        signal = f", with the signal {summary['signal']}" if summary["signal"] else ""
        return f"continuum of {', '.join(quarks)} quarks by Pythia {summary['pythia']}{signal}"
    return _listed({key: value for key, value in summary.items() if isinstance(value, float)})


def _listed(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}={f'{value:.5g}' if isinstance(value, float) else json.dumps(value)}"
        for key, value in values.items()
    )
