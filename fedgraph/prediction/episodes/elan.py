"""Writes a recording's episodes as an ELAN annotation file (EAF 3.0)."""

import re
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

from fedgraph.data.uncut import ASSUMED_FPS
from fedgraph.prediction.episodes.record import Record

# ELAN drops comments when it saves a file.
_UNEDITED = " Written by fedgraph, which may replace this file for as long as it has this comment. "
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def elan_text(record: Record) -> str:
    """The tier `activity` has the episodes, and `not labelled` the stretches that could not be judged."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="fedgraph", DATE=date, FORMAT="3.0", VERSION="3.0")
    root.append(Comment(_UNEDITED))
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    slots = SubElement(root, "TIME_ORDER")
    tiers = {
        name: SubElement(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
        for name in ("activity", "not labelled")
    }
    annotations = [
        *(("activity", each.label, each) for each in record.episodes),
        *(("not labelled", "unknown movement", each) for each in record.unknown),
        *(("not labelled", "nobody in view", each) for each in record.nobody),
    ]
    for number, (tier, text, stretch) in enumerate(sorted(annotations, key=lambda each: each[2].start), 1):
        aligned = SubElement(
            SubElement(tiers[tier], "ANNOTATION"), "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{number}"
        )
        for side, frame in enumerate((stretch.start, stretch.end), 1):
            milliseconds = round(1000 * (frame - record.whole.start) / (record.fps or ASSUMED_FPS))
            slot = f"ts{len(slots) + 1}"
            SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(milliseconds))
            aligned.set(f"TIME_SLOT_REF{side}", slot)
        SubElement(aligned, "ANNOTATION_VALUE").text = _NOT_IN_XML.sub(" ", text)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(annotations))
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID="default-lt",
        TIME_ALIGNABLE="true",
    )
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def was_edited(path: Path) -> bool:
    """Whether there is a file that holds someone's own annotations."""
    return path.exists() and _UNEDITED.encode() not in path.read_bytes()
