"""The sentences and number formats that the terminal and the pages share."""

from statistics import fmean
from typing import Any


def scoring_sentences(summary: dict[str, Any]) -> list[str]:
    """Which model was scored."""
    if scores_withheld(summary):
        return ["Scores and numbers of clips stay at the sites. Each site's own report has its figures."]
    tested = [row for row in summary["clients"] if row["test_clips"]]
    sentences = []
    if any(row["train_clips"] for row in tested):
        sentences.append(f"Each client is scored with {summary['scored_with']}.")
    if scores_summed(summary):
        sentences.append("Scores are known only as a sum over the sites. Each site's report has its own.")
    if not all(row["train_clips"] for row in tested):
        sentences.append(f"Clients that never trained are scored with {summary['unseen_scored_with']}.")
    return sentences


def data_caveats(summary: dict[str, Any]) -> list[str]:
    """Which clips were scored, and the limits that follow from that."""
    held_out = "validation clips, taken from the training side" if summary["validation"] else "test clips"
    sentences = [f"Figures are from the latest round, on the {held_out} (split: {summary['split']})."]
    sentences = [] if scores_withheld(summary) else sentences
    # A random split shares subjects even if they have no ids. Validation clips are held out by subject.
    if summary["shared_subjects"] or (summary["split"] == "random" and not summary["validation"]):
        sentences.append("This split puts the same subjects in training and test, which overstates accuracy.")
    if summary.get("undertrained"):
        sentences.append(
            "The run ended undertrained: its model does not yet fit its own training clips. "
            "Start a new run with more --rounds."
        )
    if summary["own_classes"]:
        sentences.append("Each client chose only among the classes that it trains on.")
    if summary["synthetic"]:
        sentences.append("The data is synthetic, so these figures say nothing about real recordings.")
    return sentences


def class_sentences(summary: dict[str, Any]) -> list[str]:
    """Balanced accuracy, macro-F1 and AUC over all clips, which a summary of release 0.1.0 lacks."""
    if summary.get("macro_f1") is None:
        return []
    auc = "" if summary["auc"] is None else f" and AUC is {percent(summary['auc'])}"
    balanced = fmean(row["recall"] for row in summary["by_class"] if row["recall"] is not None)
    return [
        f"Over all scored clips, balanced accuracy is {percent(balanced)}{',' if auc else ' and'} "
        f"macro-F1 is {percent(summary['macro_f1'])}{auc}."
    ]


def duplicate_sentences(summary: dict[str, Any]) -> list[str]:
    """How many scored clips were also trained on, and the accuracy on the others."""
    if not (count := summary.get("duplicates_across_split")):
        return []
    others = summary["accuracy_without_duplicates"]
    rest = "No other clip was scored" if others is None else f"Accuracy on the others is {percent(others)}"
    return [f"The training clips hold an exact copy of {counted(count, 'held-out clip')}. {rest}."]


def headline(summary: dict[str, Any], rounds: int) -> str:
    """The result in a sentence. `rounds` is the round that was scored last."""
    data = f"{'the synthetic ' if summary['synthetic'] else 'the '}{summary['dataset']} data"
    opening = f"After {counted(rounds, 'round')} on {data}, {summary['method']}"
    scored = [row for row in summary["clients"] if row["accuracy"] is not None]
    if scores_withheld(summary):
        return f"{opening} is trained. Its scores stay at the sites."
    if scores_summed(summary):
        held_out = counted(sum(row["clips"] for row in summary["by_class"]), "held-out clip")
        return f"{opening} labels {percent(summary['accuracy']['weighted'])} of {held_out} correctly."
    if not scored:
        return f"{opening} has scored no client."
    accuracy, clips = summary["accuracy"], sum(row["test_clips"] for row in scored)
    return (
        f"{opening} labels {percent(accuracy['weighted'])} of {counted(clips, 'held-out clip')} correctly; "
        f"the mean over {counted(len(scored), 'client')} is {percent(accuracy['mean'])}, "
        f"and the worst has {percent(accuracy['worst'])}."
    )


def scores_withheld(summary: dict[str, Any]) -> bool:
    """Whether this is a coordinator's run under differential privacy."""
    return any(row["test_clips"] is None for row in summary["clients"])


def scores_summed(summary: dict[str, Any]) -> bool:
    """Whether this is a coordinator's run under secure aggregation, with scores."""
    return summary["accuracy"]["mean"] is None and summary["accuracy"]["weighted"] is not None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def target_percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.1f}"


def clock(seconds: float, decimals: int = 1) -> str:
    """A time as a video player shows it, such as 1:05.2."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    start = f"{minutes // 60:.0f}:{minutes % 60:02.0f}" if minutes >= 60 else f"{minutes:.0f}"
    return f"{start}:{rest:0{3 + decimals if decimals else 2}.{decimals}f}"


def duration(frames: int, fps: float | None) -> str:
    if fps is None:
        return counted(frames, "frame")
    minutes, seconds = divmod(round(frames / fps), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{frames / fps:.1f} s"


def first_frame_sentence(first: int, fps: float | None) -> str:
    """How a recording's times differ from its video's. Empty if they hardly do."""
    if not fps or first < fps / 2:
        return ""
    return (
        f"Times count from the file's first frame, number {first}. "
        f"In a video that begins at frame 0, add {first / fps:.1f} s."
    )
