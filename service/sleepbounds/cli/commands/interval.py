"""`sleepbounds interval`."""

import click

from sleepbounds import api
from sleepbounds.analysis.values import rate_of
from sleepbounds.cli.options import format_option, interval_options
from sleepbounds.cli.render.output import paragraph, print_json
from sleepbounds.cli.render.result_table import index_table
from sleepbounds.result.wording import method_remark
from sleepbounds.stats import Method


@click.command()
@click.option("--events", type=click.IntRange(0, 10**9), required=True)
@click.option("--hours", type=float, required=True, help="Of sleep.")
@click.option("--child", is_flag=True, help="Use a child's thresholds and grades.")
@interval_options
@format_option("table", "json")
def interval(
    events: int, hours: float, child: bool, method: str, confidence: float, sides: str, output_format: str
) -> None:
    """The rate per hour with its interval, from a count of events."""
    result = api.interval(events, hours, method=method, confidence=confidence, sides=sides, child=child)
    rate = rate_of(result)
    if output_format == "json":
        print_json(rate)
        return
    used = result.estimate.method
    remark = method_remark(used, Method(method), confidence).strip() or f"The method is {used}."
    click.echo(index_table({"Rate": rate}, confidence))
    click.echo("\n" + paragraph(f"{remark} P is the probability that a retest reaches that threshold."))
