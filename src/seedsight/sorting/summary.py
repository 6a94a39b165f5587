"""A snapshot in words."""

from seedsight.sorting.results import Reason
from seedsight.sorting.safety.alarms import Alarm
from seedsight.sorting.tally import Snapshot


def describe_alarm(alarm: Alarm) -> str:
    level, effect = ("ALARM", " Everything goes to reject.") if alarm.rejects else ("Warning", "")
    name = alarm.kind.replace("_", " ")
    return f"{level} at {alarm.time_s:.1f} s, {name}: {alarm.message}.{effect} {alarm.advice}"


def status_line(snapshot: Snapshot) -> str:
    rate = sum(lane.kernels_per_min for lane in snapshot.lanes)
    state = (
        "ALARM"
        if any(alarm.rejects for alarm in snapshot.alarms)
        else "paused"
        if snapshot.paused
        else "sorting"
    )
    return (
        f"{snapshot.time_s:.0f} s, {state}: {snapshot.clean} clean, {snapshot.reject} reject; "
        f"{rate:.0f} a minute at {snapshot.speed_mm_s:.0f} mm/s"
    )


def describe_run(snapshot: Snapshot) -> str:
    total = snapshot.clean + snapshot.reject
    lines = [f"{total} kernels in {snapshot.time_s:.1f} s: {snapshot.clean} clean, {snapshot.reject} reject"]
    by_count = sorted(snapshot.reasons.items(), key=lambda entry: -entry[1])
    kinds = snapshot.calibration.kinds
    names = {Reason.PLAIN: kinds.keep, Reason.WANTED: kinds.keep}
    names |= {Reason.FLUORESCENT: kinds.reject, Reason.UNWANTED: kinds.reject}
    lines += [f"  {names.get(reason, reason.replace('_', ' ')):<14}{count:>9}" for reason, count in by_count]
    for lane in snapshot.lanes:
        feeder = ""
        if lane.median_gap_mm is not None:
            feeder = (
                f"; fed {lane.kernels_per_min:.0f} a minute, {lane.median_gap_mm:.0f} mm apart "
                f"(1 in 20 under {lane.short_gap_mm:.0f} mm)"
            )
        lines.append(f"Lane {lane.lane}: {lane.clean} clean, {lane.reject} reject{feeder}")
    return "\n".join(lines)
