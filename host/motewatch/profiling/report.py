"""A profile as JSON and as text."""

from typing import Any

from motewatch.profiling import Profile


def profile_json(profile: Profile) -> dict[str, Any]:
    counts, time = profile.runs.instructions, profile.microseconds
    return {
        "board": profile.board.name,
        "ran_on": profile.ran_on,
        "build": profile.description,
        "inputs": profile.inputs,
        "rows": len(counts),
        "instructions": round(float(counts.mean()), 1),
        "worst_instructions": int(counts.max()),
        "worst_row": int(counts.argmax()) + 1,
        "layers": [{"name": name, "instructions": round(cost, 1)} for name, cost in profile.layers],
        "code_bytes": profile.code_bytes,
        "heap_bytes": profile.loaded.heap_bytes,
        "peak_heap_bytes": profile.loaded.peak_heap_bytes,
        "allocated_bytes_per_inference": profile.runs.allocated_bytes,
        "estimated_cycles": round(profile.cycles),
        "estimated_microseconds": time and round(time, 1),
        "outputs": profile.runs.outputs.tolist(),
    }


def profile_text(profile: Profile) -> str:
    facts, board = profile_json(profile), profile.board
    time = f", or {profile.microseconds:,.1f} us at {board.clock_mhz} MHz" if board.clock_mhz else ""
    lines = [
        f"{board.title}: {profile.description}",
        f"Ran {facts['rows']:,} rows ({profile.inputs}) on {profile.ran_on}. Every output equals the host's.",
        "",
        f"Instructions  {facts['instructions']:,.0f} an inference, the call included; "
        f"the worst, row {facts['worst_row']}, takes {facts['worst_instructions']:,}",
        f"Estimate      {facts['estimated_cycles']:,} cycles{time} (not measured)",
        f"Code          {profile.code_bytes:,} B",
        f"Heap          {facts['heap_bytes']:,} B, and at most {facts['peak_heap_bytes']:,} B while loading; "
        f"{profile.runs.allocated_bytes} B allocated an inference",
        *(
            ["              An ESP32 keeps native code outside the heap."]
            if board.arch == "xtensawin"
            else []
        ),
    ]
    # The steps of a recurrent layer share a name, and so a line.
    costs: dict[str, list[float]] = {}
    for name, cost in profile.layers:
        costs.setdefault(name, []).append(cost)
    lines += [""] * bool(costs)
    for name, each in costs.items():
        times = f" ({len(each)} times)" if len(each) > 1 else ""
        lines.append(f"{sum(each):>12,.0f}  {sum(each) / facts['instructions']:4.0%}  {name}{times}")
    return "\n".join(lines)
