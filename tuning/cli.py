"""The workstation's commands. `softarm` finds them by entry points, so imports here stay light."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from controller.config import load_rig, load_setup
from controller.errors import UserError
from controller.options import JsonOption, RigOption, SetupOption
from controller.rig import Rig
from controller.terminal import note, print_json, wrap

PAPER_SAMPLES = 11_358
Seed = Annotated[int, Option(min=0, max=2**31, help="The same seed gives the same result.")]
Trials = Annotated[int, Option(min=1, max=100_000, help="How many controllers to try.")]
Arm = Annotated[str, Option(help="Which simulated arm. A wrong name lists them.")]
Samples = Annotated[int, Option(min=2, max=10_000_000, help="Rows to record.")]


def simulate(
    output: Annotated[Path, Option("--output", "-o", help="A folder for the CSV files.")],
    samples: Samples = PAPER_SAMPLES,
    rig: RigOption = None,
    arm: Arm = "builtin",
    seed: Seed = 0,
) -> None:
    """Record motor babbling on the simulated arm."""
    from tuning.sim.catalogue import named_arm
    from tuning.sim.record import record_babbling

    files = record_babbling(output, named_arm(arm, load_rig(rig)), samples, seed)
    print(wrap(f"Wrote {samples} simulated samples, in {len(files)} file(s), to {output}"))


def inspect(
    paths: Annotated[list[Path], Argument(help="CSV files, folders of them, or one bundle.")],
    rig: RigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe recordings or a bundle."""
    from controller.bundle import is_bundle

    if any(path.suffix == ".bundle" or is_bundle(path) for path in paths):
        from tuning.report.bundle import describe_bundle

        if len(paths) > 1:
            raise UserError("inspect takes one bundle at a time, and no recordings beside it.")
        facts, text = describe_bundle(paths[0], load_rig(rig) if rig else None)
    else:
        from tuning.report.recordings import describe_recordings

        facts, text = describe_recordings(paths, load_rig(rig))
    print_json(facts) if as_json else print(text)


def tune(
    paths: Annotated[list[Path], Argument(help="CSV files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="The bundle to write.")],
    rig: RigOption = None,
    recipe: Annotated[
        Literal["default", "paper"], Option(help="Ours, or the paper's.")
    ] = "default",
    valves: Annotated[
        Literal["pulse", "binary"] | None,
        Option(help="Timed pulses (the default recipe's way) or whole periods (the paper's)."),
    ] = None,
    aggregate: Annotated[
        str, Option(help="Over the tasks: mean, median, worst, or a percentile such as p90.")
    ] = "mean",
    trials: Trials = 200,
    seed: Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with an earlier search.")] = False,
    ray_address: Annotated[str | None, Option(help="HOST:PORT of a Ray cluster's head.")] = None,
) -> None:
    """Tune a controller on recordings, and write its bundle."""
    from tuning.data.recordings import load_recordings
    from tuning.report.recordings import cautions

    arm = load_rig(rig)
    recordings = load_recordings(paths, arm)
    for caution in cautions(recordings, arm):
        note(caution)
    from tuning.search import tuner

    options = tuner.Options(recipe, valves, aggregate, trials, seed, resume, ray_address)
    scores = tuner.tune(recordings, arm, options, output).provenance.scores
    print(wrap(f"Wrote {output}: the best of {trials} trials, score {min(scores):.2f}"))


def models(
    paths: Annotated[list[Path], Argument(help="CSV files, or folders of them.")],
    plot: Annotated[Path, Option(help="Draw the error by horizon here.")] = Path("models.svg"),
    rig: RigOption = None,
    trials: Annotated[int, Option(min=1, max=10_000, help="How many of each family to try.")] = 10,
    seed: Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Tune and compare the model families by 10 s prediction error."""
    from tuning.data.recordings import all_runs, load_recordings

    if plot.suffix.lower() != ".svg":
        raise UserError(f"--plot is '{plot}'. Name an .svg file.")
    arm = load_rig(rig)
    runs = all_runs(load_recordings(paths, arm))
    from tuning.models.families import compare_families
    from tuning.report.models import describe_families, write_plot

    ranking = compare_families(runs, arm, trials, seed)
    facts, text = describe_families(ranking, arm)
    print_json(facts) if as_json else print(text)
    write_plot(ranking, arm, plot)
    note(f"Wrote {plot}")


def evaluate(
    bundles: Annotated[list[Path], Argument(help="The bundles to compare.")],
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    rig: Annotated[Path | None, Option(help="A rig.toml. The default is the bundles' own.")] = None,
    arm: Arm = "builtin",
    seed: Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Run the paper's experiments on the simulated arm."""
    from tuning.evaluate import evaluate_bundles
    from tuning.report.table import as_facts, as_text

    if report and any(report.resolve() == bundle.resolve() for bundle in bundles):
        raise UserError("--report names one of the bundles. Choose another file.")
    evaluations = evaluate_bundles(bundles, load_rig(rig) if rig else None, arm, seed)
    print_json(as_facts(evaluations)) if as_json else print(as_text(evaluations))
    if report:
        from tuning.report.html import write_report

        write_report(evaluations, report)
        note(f"Wrote {report}")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="A folder for the results.")] = Path(
        "demo"
    ),
    trials: Trials = 100,
    samples: Samples = PAPER_SAMPLES,
    seed: Seed = 0,
) -> None:
    """Record, tune and evaluate, all on the simulated arm."""
    from tuning.sim.arm import SimulatedArm
    from tuning.sim.record import record_babbling

    files = record_babbling(output / "recordings", SimulatedArm(Rig()), samples, seed)
    tune(files, output / "demo.bundle", trials=trials, seed=seed)
    evaluate([output / "demo.bundle"], output / "report.html", seed=seed)


def virtual_rig(
    port_link: Annotated[Path, Option(help="Where the serial port is to appear.")],
    emulate: Annotated[
        bool, Option("--emulate", help="Run the image that users flash, in simavr.")
    ] = False,
    inject: Annotated[
        list[str] | None, Option(help="SECONDS:FAULT, as in '5:dead M1-PL'. May be repeated.")
    ] = None,
    rig: SetupOption = None,
    seed: Seed = 0,
) -> None:
    """Run the simulated arm behind the real firmware."""
    from tuning.virtual.rig import VirtualRig
    from tuning.virtual.serve import serve

    serve(VirtualRig(load_setup(rig), emulate, seed), port_link, inject or [])
