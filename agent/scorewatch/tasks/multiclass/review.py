"""A multiclass model up close: each class, and what it is taken for."""

from scorewatch.review.document import Cell, Chapter, DataTable
from scorewatch.review.evidence import Evidence
from scorewatch.tasks.multiclass.reading import MulticlassReading

_CLASSES_SHOWN = 100
_CONFUSIONS_SHOWN = 10


def classes_section(evidence: Evidence, now: MulticlassReading) -> Chapter:
    names = evidence.history.state.classes
    before = evidence.before.by_class(names)
    classes = now.by_class(names)
    rows: list[list[Cell]] = [
        [
            name,
            found["support"].value,
            found.get("precision"),
            found.get("recall"),
            found["f1"],
            before.get(name, {}).get("f1"),
        ]
        for name, found in sorted(classes.items(), key=lambda item: item[1]["f1"].value)[:_CLASSES_SHOWN]
    ]
    confusions: list[list[Cell]] = [
        [
            names[label - 1],
            names[predicted - 1] if predicted else "(other)",
            count,
            count / classes[names[label - 1]]["support"].value,
        ]
        for label, predicted, count in now.errors()[:_CONFUSIONS_SHOWN]
    ]
    tables = [
        DataTable("Classes, worst first", ["Class", "Support", "Precision", "Recall", "F1", "F1 before"], rows),
        DataTable("Worst confusions", ["Label", "Predicted as", "Rows", "Share of the class"], confusions),
    ]
    return Chapter("Classes", tables=[table for table in tables if table.rows])
