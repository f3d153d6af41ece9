"""What the commands tell a person, in plain lines."""

from typing import Any

from pipeline.jobs.job import Job
from pipeline.promotion.decisions import Promotion
from pipeline.registry.models import Decision, latest
from pipeline.reporting import health_log


def decided(name: str, decision: Decision) -> str:
    subject = f" version {decision.version}" if decision.version else ""
    champion = f"version {decision.champion}" if decision.champion else "none"
    return f"{name}{subject}: {decision.outcome}. {decision.reason} Champion: {champion}."


def scores(summary: dict[str, Any]) -> str:
    lines = [f"{'On ' + summary['rows'] + ' rows':<20}{'MAE':>8}{'MSE':>8}{'in band':>9}"]
    for name, score in summary["scores"].items():
        coverage = f"{score['coverage']:.0%}" if "coverage" in score else "-"
        mark = "  <- challenger" if name == summary["method"] else ""
        lines.append(f"  {name:<18}{score['mae']:>8.4f}{score['mse']:>8.4f}{coverage:>9}{mark}")
    return "\n".join(lines + summary["flags"])


def realised(overall: dict[str, float]) -> str:
    if not overall:
        return "Realised error: no actuals yet for the issued forecasts."
    inside = f", {overall['coverage']:.0%} inside the band" if "coverage" in overall else ""
    return (
        f"Realised error: {overall['ratio']:.2f} times seasonal naive's{inside}, on "
        f"{overall['points']:,} points."
    )


def status(job: Job) -> dict[str, Any]:
    registry = job.registry
    with Promotion(registry).locked() as log:
        state = latest(log)
        champion = registry.version(state.champion) if state.champion else None
    health = health_log.latest(job)
    return {
        "model": registry.name,
        "champion": champion and champion.number,
        "versions": len(registry.versions()),
        "challenger": registry.alias("challenger"),
        "method": champion and champion.tags["method"],
        "seen_until": champion and champion.tags["seen_until"],
        "held": state.held,
        "decisions": [vars(decision) for decision in log[-10:]],
        "realised": health.overall if health else {},
        "alerts": health.alerts if health else [],
    }


def status_lines(facts: dict[str, Any]) -> str:
    champion = f"version {facts['champion']} ({facts['method']}), trained to {facts['seen_until']}"
    lines = [
        f"{facts['model']}. Versions: {facts['versions']}. Champion: "
        f"{champion if facts['champion'] else 'none'}."
    ]
    if facts["held"]:
        lines.append("Automatic promotion is held; `informer release` resumes it.")
    lines.append(realised(facts["realised"]))
    lines += [f"Alert: {alert}" for alert in facts["alerts"]]
    for entry in facts["decisions"][-5:]:
        version = f" version {entry['version']}" if entry["version"] else ""
        lines.append(f"  {entry['last_row']}  {entry['outcome']}{version}: {entry['reason']}")
    return "\n".join(lines)
