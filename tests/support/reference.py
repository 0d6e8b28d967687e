"""The join's rules in plain Python, for input that comes on time. It shares no code with the join.

Times and windows are whole seconds.
"""


def first_assignments(assignments):
    first = {}
    for assignment in sorted(assignments, key=lambda a: a["time"]):
        first.setdefault((assignment["experiment"], str(assignment["unit"])), assignment)
    return first


def distinct(outcomes):
    """In order of time, with only the earliest copy of each id."""
    seen = set()
    for outcome in sorted(outcomes, key=lambda o: (o["time"], o.get("value", 0))):
        identity = str(outcome["unit"]), outcome["event"], str(outcome.get("id"))
        if "id" not in outcome or identity not in seen:
            yield outcome
        seen.add(identity)


def window(metric):
    return int(metric["window"].removesuffix("s"))


def counts_in(outcome, assignment, metric):
    in_window = 0 <= outcome["time"] - assignment["time"] < window(metric)
    same_unit = str(outcome["unit"]) == str(assignment["unit"])
    return same_unit and in_window and outcome["event"] == metric["event"]


def y_of(assignment, outcomes, metric):
    values = [o.get("value", 0) for o in distinct(outcomes) if counts_in(o, assignment, metric)]
    y = {
        "any": min(len(values), 1),
        "count": len(values),
        "sum": sum(values),
        "mean": sum(values) / len(values) if values else None,
        "last": values[-1] if values else None,
    }[metric["aggregate"]]
    return None if y is None else min(y, metric.get("cap", y))


def row(assignment, outcomes, metric):
    features = {name: v for name, v in assignment.get("features", {}).items() if v is not None}
    return assignment["time"], features, assignment["arm"], y_of(assignment, outcomes, metric)


def rows(assignments, outcomes, metrics, until):
    """``(time, x, w, y)`` by ``(experiment, metric, unit)``."""
    by_unit = {}
    for outcome in outcomes:
        by_unit.setdefault(str(outcome["unit"]), []).append(outcome)
    return {
        (experiment, name, unit): row(assignment, by_unit.get(unit, []), metric)
        for (experiment, unit), assignment in first_assignments(assignments).items()
        for name, metric in metrics.items()
        if assignment["time"] + window(metric) <= until
    }
